"use strict";
// What an examiner sends to the review server: marks, a part to examine again, a mask, the case.
{
  const page = JSON.parse(document.getElementById("data").textContent);
  const field = (id) => document.getElementById(id);

  function tell(form, text, isFault = false) {
    const said = form.querySelector(".said");
    said.textContent = text;
    said.classList.toggle("warning", isFault);
  }

  async function ask(address, body) {
    const options = { method: "POST", headers: { "Content-Type": "application/json" } };
    const response = await fetch(address, body && { ...options, body: JSON.stringify(body) }).catch(() => {
      throw new Error("The review server does not answer, so nothing was saved.");
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  async function attempt(form, work) {
    if (form.ariaBusy === "true" || !form.reportValidity()) return;
    form.ariaBusy = "true";
    try {
      tell(form, await work());
    } catch (fault) {
      tell(form, fault.message, true);
    }
    form.ariaBusy = "false";
  }

  function onSubmit(id, work) {
    field(id)?.addEventListener("submit", (event) => {
      event.preventDefault();
      attempt(event.target, () => work(event.target));
    });
  }

  // The server draws what is kept, so the page never shows a mark that was not saved.
  async function redraw() {
    const text = await (await fetch(location.href)).text();
    const fresh = new DOMParser().parseFromString(text, "text/html");
    for (const part of document.querySelectorAll("[data-kept]")) {
      const same = fresh.getElementById(part.id);
      if (same) part.replaceChildren(...same.childNodes);
    }
  }

  const send = (what, body) => ask(`${page.address}/${what}`, { result: page.result, ...body });
  const boxes = () => field("drawn").value.split(";").filter((own) => own.trim()).map((own) => own.trim().split(/[\s,]+/));

  // Marks wait their turn, each with what was on the page when its key was pressed.
  let queue = Promise.resolve();
  function mark(decision) {
    const form = field("mark");
    if (!form.reportValidity()) return;
    const [finding, examiner, comment] = ["subject", "examiner", "comment"].map((id) => field(id).value);
    const what = finding ? `Finding ${Number(finding) + 1}` : "The file";
    field("comment").value = "";
    localStorage.setItem("lbp-torch examiner", examiner);
    queue = queue.then(async () => {
      try {
        const { said } = await send("marks", { finding: finding || null, decision, examiner, comment });
        tell(form, `${what}: ${said.toLowerCase()}`);
        await redraw().catch(() => tell(form, `${what}: ${said.toLowerCase()} Reload the page to see it.`));
      } catch (fault) {
        if (field("subject").value === finding) field("comment").value ||= comment;
        else drafts[finding] = comment;
        tell(form, `${what} was not marked. ${fault.message}`, true);
      }
    });
  }

  // A comment that was not sent stays with what it was about.
  const drafts = {};
  let drafted = field("subject")?.value;
  field("subject")?.addEventListener("change", ({ target }) => {
    drafts[drafted] = field("comment").value;
    field("comment").value = drafts[(drafted = target.value)] ?? "";
  });

  if (field("mark")) {
    field("examiner").value = localStorage.getItem("lbp-torch examiner") || field("examiner").value;
    field("mark").addEventListener("submit", (event) => event.preventDefault());
    for (const button of field("mark").querySelectorAll("button[value]")) {
      button.addEventListener("click", () => mark(button.value));
    }
    document.addEventListener("keydown", (event) => {
      if (event.key === "Escape") return (field("stage") ?? field("subject")).focus();
      if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target.matches("textarea, input:not([type=range], [type=checkbox])")) return;
      const key = event.key.toLowerCase();
      const decision = { c: "confirmed", d: "dismissed", u: "unsure" }[key];
      const subject = field("subject");
      if (decision) mark(decision);
      else if (key === "m") field("comment").focus();
      else if (key === "j" || key === "k") {
        subject.selectedIndex = (subject.selectedIndex + (key === "j" ? 1 : subject.length - 1)) % subject.length;
        subject.dispatchEvent(new Event("change"));
      } else return;
      event.preventDefault();
    });
    document.addEventListener("click", ({ target }) => {
      if (!target.matches("[data-subject]")) return;
      field("subject").value = target.dataset.subject;
      field("subject").dispatchEvent(new Event("change"));
      field("viewer").scrollIntoView();
      (field("stage") ?? field("subject")).focus({ preventScroll: true });
    });
  }

  onSubmit("again", async (form) => {
    const { said } = await send("examination", { boxes: boxes(), first: field("first").value, last: field("last").value });
    tell(form, said);
    while ((await ask(`${page.address}/examination`)).running) await new Promise((done) => setTimeout(done, 500));
    await redraw();
    return "Done. The result is below, under Examined again.";
  });
  onSubmit("ignore", async () => (await send("ignore-mask", { boxes: boxes(), camera: field("camera").value })).said);
  onSubmit("case", async (form) => {
    tell(form, "Writing…");
    const { said } = await ask("case", { case: field("case-name").value, examiner: field("case-examiner").value });
    await redraw();
    return said;
  });
}
