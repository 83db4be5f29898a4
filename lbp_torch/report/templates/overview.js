"use strict";
// Only a page of rows is ever in the document, so that a list of any length opens at once.
const PAGE = 100;
const [PATH, GROUP, SCORE, STATUS, KINDS, DETAIL, LINK, PICTURES] = [0, 1, 2, 3, 4, 5, 6, 7];
const byId = (id) => document.getElementById(id);
const { rows, details, groups } = JSON.parse(byId("data").textContent);
const counts = [...document.querySelectorAll(".count")];
// The rows come in path order, and sorting is stable.
const orders = {
  score: (a, b) => (b[GROUP] === 0) - (a[GROUP] === 0) || b[SCORE] - a[SCORE] || a[GROUP] - b[GROUP],
  result: (a, b) => a[GROUP] - b[GROUP] || b[SCORE] - a[SCORE],
  path: () => 0,
};
let matching = [];

function add(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function addRow(row) {
  const line = add(byId("rows"), "tr");
  const name = add(line, "td", { className: "path" });
  if (row[LINK]) add(name, "a", { href: `files/${row[LINK]}.html`, textContent: row[PATH] });
  else name.textContent = row[PATH];
  const [group, label] = groups[row[GROUP]];
  const result = add(line, "td");
  add(result, "span", { className: `badge ${group}`, textContent: label });
  if (row[STATUS]) add(result, "small", { textContent: row[STATUS] });
  const score = group === "not_examined" ? "" : row[SCORE].toFixed(2);
  add(line, "td", { className: "number", textContent: score });
  add(line, "td", { className: "detail", textContent: details[row[DETAIL]] });
  const picture = add(line, "td", { className: "thumbnail" });
  if (row[PICTURES]) {
    const src = `pictures/${row[PICTURES]}/thumbnail.jpg`;
    add(picture, "img", { loading: "lazy", alt: "The strongest finding, outlined", src });
  }
}

function showMore() {
  const before = byId("rows").children.length;
  matching.slice(before, before + PAGE).forEach(addRow);
  const shown = byId("rows").children.length;
  byId("shown").textContent = matching.length
    ? `Showing ${shown.toLocaleString("en")} of ${matching.length.toLocaleString("en")}`
    : "No file matches.";
  byId("more").hidden = shown === matching.length;
}

function refresh() {
  const fold = (text) => text.normalize().toLowerCase();
  const chosen = counts.map((button) => button.getAttribute("aria-pressed") === "true");
  const everyGroup = !chosen.includes(true);
  const words = fold(byId("search").value.trim());
  const inDetail = words ? details.map((text) => fold(text).includes(words)) : [];
  const kind = byId("kind").value;
  matching = rows
    .filter((row) => (everyGroup || chosen[row[GROUP]]) && row[KINDS].includes(kind))
    .filter((row) => !words || inDetail[row[DETAIL]] || fold(row[PATH]).includes(words))
    .sort(orders[byId("order").value]);
  byId("rows").replaceChildren();
  showMore();
}

for (const button of counts) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    refresh();
  });
}
for (const id of ["search", "kind", "order"]) byId(id).addEventListener("input", refresh);
byId("more").addEventListener("click", showMore);
// After Back, the browser restores the controls only once the page is shown.
window.addEventListener("pageshow", (event) => event.persisted || refresh());
