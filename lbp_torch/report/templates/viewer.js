"use strict";
// Frames come from the server as pictures, each with its own number. The browser decodes no video.
if (document.getElementById("stage")) {
  const page = JSON.parse(document.getElementById("data").textContent);
  const part = (id) => document.getElementById(id);
  const [stage, canvas, view, subject] = ["stage", "canvas", "view", "subject"].map(part);
  const stream = () => page.streams[part("stream").value];
  const finding = () => page.findings[subject.value];
  const MAX_ZOOM = 32;
  let [wanted, zoom, isLoading, isStale, pointed] = [stream().first, 1, false, false, null];

  async function fetchFrame() {
    const asked = { result: page.result, stream: stream().index ?? "", frame: wanted, view: view.value, finding: subject.value };
    const response = await fetch(`${page.address}/frame?${new URLSearchParams(asked)}`).catch(() => {
      throw new Error("The review server does not answer.");
    });
    if (!response.ok) throw new Error(await response.text());
    const facts = JSON.parse(response.headers.get("Frame"));
    const picture = Object.assign(part("frame").cloneNode(), { hidden: false, alt: `Frame ${facts.frame}` });
    picture.src = URL.createObjectURL(await response.blob());
    await picture.decode();
    // The picture and its number change together.
    URL.revokeObjectURL(part("frame").src);
    part("frame").replaceWith(picture);
    const when = stream().last ? `Frame ${facts.frame}, ${clock(facts.seconds)}. ` : "";
    part("readout").textContent = when + facts.caption;
    if (!isStale) part("number").value = part("place").value = wanted = facts.frame;
    const timeline = timelines.find((one) => one.dataset.stream === String(stream().index ?? "None"));
    if (timeline) placeCursor(timeline, facts.frame);
  }

  // A key that is held down asks only for the latest frame.
  async function load() {
    isStale = true;
    if (isLoading) return;
    stage.ariaBusy = isLoading = true;
    while (isStale) {
      isStale = false;
      await fetchFrame().catch((fault) => {
        part("frame").hidden = true;
        part("readout").textContent = `No frame is shown. ${fault.message}`;
      });
    }
    stage.ariaBusy = isLoading = false;
  }

  function go(frame, index = stream().index) {
    part("stream").value = Math.max(0, page.streams.findIndex((own) => String(own.index) === String(index)));
    const { first, last } = stream();
    for (const id of ["number", "place"]) Object.assign(part(id), { min: first, max: last });
    wanted = Math.max(first, Math.min(last, Math.round(frame) || 0));
    layOut();
    load();
  }

  // A map is of one frame, so to move is to leave it.
  function move(frame, index) {
    if (view.value === "cue") view.value = finding()?.source_box ? "source" : "mask";
    go(frame, index);
  }

  function layOut() {
    const { width, height } = stream();
    const fit = Math.min(stage.offsetWidth / width, stage.offsetHeight / height);
    Object.assign(canvas.style, { width: `${Math.floor(width * fit * zoom)}px`, height: `${Math.floor(height * fit * zoom)}px` });
    canvas.classList.toggle("enlarged", fit * zoom >= 2);
    part("zoom").textContent = `${Math.round(100 * fit * zoom)}%`;
    part("boxes").setAttribute("viewBox", `0 0 ${width} ${height}`);
    const drawn = stream() === page.streams[0] ? part("drawn").value.split(";") : [];
    part("boxes").replaceChildren(
      ...[...drawn, pointed ?? ""].map((text) => text.trim().split(/[\s,]+/).map(Number)).filter((box) => box.length === 4 && box.every((n) => n >= 0)).map((box) => {
        const rect = document.createElementNS("http://www.w3.org/2000/svg", "rect");
        ["x", "y", "width", "height"].forEach((name, i) => rect.setAttribute(name, box[i]));
        return rect;
      }),
    );
  }

  // The first step in goes to the finding, and later ones keep the middle.
  function zoomBy(factor) {
    const box = zoom === 1 && finding()?.box;
    const x = box ? (box[0] + box[2] / 2) / stream().width : (stage.scrollLeft + stage.clientWidth / 2) / stage.scrollWidth;
    const y = box ? (box[1] + box[3] / 2) / stream().height : (stage.scrollTop + stage.clientHeight / 2) / stage.scrollHeight;
    zoom = Math.max(1, Math.min(MAX_ZOOM, zoom * factor));
    layOut();
    stage.scrollTo(x * stage.scrollWidth - stage.clientWidth / 2, y * stage.scrollHeight - stage.clientHeight / 2);
  }

  function toEnd(end) {
    if (finding()) move(finding()[end], finding().stream);
  }

  function choose() {
    pointed = null;
    const [source, cue] = ["source", "cue"].map((name) => view.querySelector(`[value=${name}]`));
    source.disabled = !finding()?.source_box;
    cue.disabled = !finding();
    if (view.selectedOptions[0].disabled) view.value = "mask";
    go(finding()?.start_frame ?? wanted, finding()?.stream);
  }

  function pixelAt(event) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const scale = (value, side) => Math.max(0, Math.min(side, Math.round(value * side)));
    return [scale((event.clientX - left) / width, stream().width), scale((event.clientY - top) / height, stream().height)];
  }

  canvas.addEventListener("pointerdown", (down) => {
    const isDrawing = part("draw").open && stream() === page.streams[0];
    const [[x, y], before] = [pixelAt(down), part("drawn").value.trim()];
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      if (!isDrawing) return stage.scrollBy(-event.movementX, -event.movementY);
      const [u, v] = pixelAt(event);
      const box = [Math.min(x, u), Math.min(y, v), Math.abs(u - x), Math.abs(v - y)];
      part("drawn").value = [before, Math.min(box[2], box[3]) < 4 ? "" : box.join(",")].filter(Boolean).join("; ");
      layOut();
    };
  });
  canvas.addEventListener("lostpointercapture", () => (canvas.onpointermove = null));
  part("draw").addEventListener("toggle", () => canvas.classList.toggle("drawing", part("draw").open));
  part("drawn").addEventListener("input", layOut);
  window.addEventListener("resize", layOut);
  subject.addEventListener("change", choose);
  view.addEventListener("change", load);
  // After a pick with the pointer, the arrow keys should step again, and not pick another.
  for (const menu of [view, subject, part("stream")]) {
    let byPointer = false;
    menu.addEventListener("pointerdown", () => (byPointer = true));
    menu.addEventListener("keydown", () => (byPointer = false));
    menu.addEventListener("change", () => byPointer && stage.focus({ preventScroll: true }));
  }
  part("stream").addEventListener("change", () => move(wanted));
  part("number").addEventListener("change", (event) => move(Number(event.target.value)));
  part("place").addEventListener("input", (event) => move(Number(event.target.value)));
  document.addEventListener("moment", ({ detail }) => {
    move(detail.frame, detail.stream);
    stage.scrollIntoView({ block: "nearest" });
  });
  document.addEventListener("click", ({ target: { dataset } }) => {
    if (dataset.step) move(wanted + Number(dataset.step));
    if (dataset.zoom) zoomBy(Number(dataset.zoom));
    if (dataset.end) toEnd(dataset.end);
    if (dataset.here) part(dataset.here).value = wanted;
    if (dataset.go) {
      pointed = dataset.box;
      move(Number(dataset.go), dataset.stream);
      stage.focus();
    }
  });
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("textarea, input:not([type=range], [type=checkbox])");
    if (isTyping || event.defaultPrevented || event.metaKey || event.ctrlKey !== event.altKey) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const option = view.options[Number(event.key) - 1];
    if (step && !event.target.matches("select, input")) move(wanted + step * (event.shiftKey ? 10 : 1));
    else if (event.key === "[" || event.key === "]") toEnd(event.key === "[" ? "start_frame" : "end_frame");
    else if (["+", "=", "-"].includes(event.key)) zoomBy(event.key === "-" ? 0.5 : 2);
    else if (option && !option.disabled) {
      view.value = option.value;
      load();
    } else return;
    event.preventDefault();
  });
  choose();
}
