"use strict";
// Only a page of rows is ever in the document, so that a list of any length opens at once.
const PAGE = 100;
const [PATH, GROUP, SCORE, STATUS, KINDS, DETAIL, REVIEW, LINK, PICTURES] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
const byId = (id) => document.getElementById(id);
const { rows, details, groups, reviews } = JSON.parse(byId("data").textContent);
const counts = [...document.querySelectorAll(".count")];
// The rows come in path order, and sorting is stable.
const orders = {
  score: (a, b) => (b[GROUP] === 0) - (a[GROUP] === 0) || b[SCORE] - a[SCORE] || a[GROUP] - b[GROUP],
  result: (a, b) => a[GROUP] - b[GROUP] || b[SCORE] - a[SCORE],
  path: () => 0,
};
const CONTROLS = ["search", "kind", "review", "order"];
let [matching, searched] = [[], null];

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addRow(row) {
  const line = add(byId("rows"), "tr", { tabIndex: -1 });
  const name = add(line, "td", { className: "path" });
  if (row[LINK]) add(name, "a", { href: `files/${row[LINK]}.html`, textContent: row[PATH] });
  else name.textContent = row[PATH];
  const [group, label] = groups[row[GROUP]];
  const result = add(line, "td");
  add(result, "span", { className: `badge ${group}`, textContent: label });
  if (row[STATUS]) add(result, "small", { textContent: row[STATUS] });
  if (row[REVIEW]) add(add(result, "small"), "span", { className: `badge ${row[REVIEW]}`, textContent: reviews[row[REVIEW]] });
  const score = group === "not_examined" ? "" : row[SCORE].toFixed(2);
  add(line, "td", { className: "number", textContent: score }).dataset.label = "Score";
  add(line, "td", { className: "detail", textContent: details[row[DETAIL]] });
  const picture = add(line, "td", { className: "thumbnail" });
  if (row[PICTURES]) {
    const src = `pictures/${row[PICTURES]}/thumbnail.jpg`;
    add(picture, "img", { loading: "lazy", alt: group === "suspect" ? "The strongest finding, outlined" : "A picture from the file", src });
  }
}

function showUpTo(count) {
  const lines = byId("rows").children;
  while (lines.length > count) byId("rows").lastChild.remove();
  matching.slice(lines.length, count).forEach(addRow);
  byId("shown").textContent = matching.length
    ? `Showing ${lines.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")}.`
    : "No file matches.";
  byId("more").hidden = lines.length === matching.length;
}

// Some letters are not a base and an accent, so Unicode cannot take them apart.
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", đ: "d", ð: "d", þ: "th", ł: "l", ı: "i", _: " " };
const fold = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[ßæœøđðþłı_]/g, (own) => PLAIN[own]);

function rowsWith(words) {
  if (!words.length) return rows;
  searched ??= {
    details: details.map(fold),
    rows: rows.map((row) => fold([row[PATH], groups[row[GROUP]][1], row[STATUS], row[KINDS], reviews[row[REVIEW]]].join("\n"))),
  };
  return rows.filter((row, i) => words.every((word) => searched.rows[i].includes(word) || searched.details[row[DETAIL]].includes(word)));
}

function refresh(count = PAGE) {
  const chosen = counts.map((button) => button.getAttribute("aria-pressed") === "true");
  const everyGroup = !chosen.includes(true);
  const [search, kind, review, order] = CONTROLS.map((id) => byId(id).value);
  const states = review === "undecided" ? ["", "begun", "lapsed"] : [review];
  matching = rowsWith(fold(search).split(/\s+/).filter(Boolean))
    .filter((row) => (everyGroup || chosen[row[GROUP]]) && row[KINDS].includes(kind) && (!review || states.includes(row[REVIEW])))
    .sort(orders[order]);
  byId("rows").replaceChildren();
  showUpTo(count);
  const label = (id) => byId(id).selectedOptions[0].text.toLowerCase();
  const filters = [
    groups.filter((_, i) => chosen[i]).map(([, name]) => name.toLowerCase()).join(" or "),
    search.trim() && `the words “${search.trim()}”`,
    kind && `a ${kind} finding`,
    review && label("review"),
  ].filter(Boolean);
  byId("filters").textContent = `${filters.length ? `Of ${rows.length.toLocaleString("en")} files, only: ${filters.join("; ")}. ` : ""}Order: ${label("order")}.`;
}

// The filter lives in the address, so that Back, a reload and a bookmark all keep it.
function remember() {
  const pressed = counts.filter((button) => button.getAttribute("aria-pressed") === "true");
  const state = new URLSearchParams(CONTROLS.map((id) => [id, byId(id).value]).filter(([, value]) => value));
  if (pressed.length) state.set("groups", pressed.map((button) => button.dataset.group).join(""));
  if (byId("rows").children.length > PAGE) state.set("rows", byId("rows").children.length);
  history.replaceState(history.state, "", `#${state}`);
  sessionStorage.setItem("lbp-torch filter", state);
}

function recall() {
  const state = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS) {
    byId(id).value = state.get(id) ?? "";
    if (byId(id).selectedIndex < 0) byId(id).selectedIndex = 0;
  }
  for (const button of counts) button.setAttribute("aria-pressed", (state.get("groups") ?? "").includes(button.dataset.group));
  refresh(Math.max(Number(state.get("rows")) || 0, PAGE));
  byId("rows").children[history.state?.row]?.querySelector("a")?.focus();
}

function change() {
  history.replaceState(null, "");
  refresh();
  remember();
}

for (const button of counts) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    change();
  });
}
for (const id of CONTROLS) byId(id).addEventListener("input", change);
byId("more").addEventListener("click", () => {
  const before = byId("rows").children.length;
  showUpTo(before + PAGE);
  remember();
  byId("rows").children[before].focus(); // the button may just have gone
});
byId("rows").addEventListener("click", ({ target }) => {
  if (target.matches("a")) history.replaceState({ row: target.closest("tr").sectionRowIndex }, "");
  remember();
});
// Paper has no button for more.
window.addEventListener("beforeprint", () => {
  const [before, shut] = [byId("rows").children.length, document.querySelector("#earlier:not([open])")];
  showUpTo(matching.length);
  shut?.toggleAttribute("open");
  const restore = () => {
    showUpTo(before);
    shut?.toggleAttribute("open");
  };
  window.addEventListener("afterprint", restore, { once: true });
});
window.addEventListener("hashchange", recall);
recall();
