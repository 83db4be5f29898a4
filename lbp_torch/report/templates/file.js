"use strict";
const { rate } = JSON.parse(document.getElementById("data").textContent);
// Each video stream has its own timeline.
const timelines = [...document.querySelectorAll(".lanes")];
const bounds = (timeline) => ["min", "max"].map((end) => Number(timeline.getAttribute(`aria-value${end}`)));

function clock(seconds) {
  const milliseconds = Math.round(seconds * 1000);
  const rest = new Date(milliseconds).toISOString().slice(14, 23);
  return `${Math.floor(milliseconds / 3600000)}:${rest}`;
}

function placeCursor(timeline, frame) {
  const [first, last] = bounds(timeline);
  const cursor = timeline.querySelector(".cursor");
  cursor.hidden = false;
  cursor.style.left = `${(100 * (frame - first + 0.5)) / (last + 1 - first)}%`;
  timeline.setAttribute("aria-valuenow", frame);
}

// A clip holds chosen frames at a steady rate; `frames` gives each one's number, time and source.
function makePlayer(figure) {
  const part = (selector) => figure.querySelector(selector);
  part(".toggle").addEventListener("change", (event) => {
    figure.classList.toggle("overlay", event.target.checked);
  });
  const video = part("video");
  if (!video) return [];
  const timeline = timelines.find((one) => one.dataset.stream === figure.dataset.stream);
  const frames = JSON.parse(figure.dataset.frames);
  const within = (index) => Math.max(0, Math.min(frames.length - 1, index));
  const current = () => within(Math.floor(video.currentTime * rate + 0.01));

  // A number is shown only once the video says that it has that picture.
  function describe(index) {
    const [frame, seconds, source] = frames[index];
    const beside = source === null ? "" : `, beside frame ${source}`;
    part("output").textContent = `Frame ${frame}, ${clock(seconds)}${beside}`;
    part("[type=range]").value = index;
    return frame;
  }
  const key = frames.findIndex(([frame]) => frame === Number(figure.dataset.key));
  let wanted = key;
  function show(index) {
    if (!video.isConnected) return false;
    wanted = within(index);
    video.pause();
    if (video.readyState) video.currentTime = (wanted + 0.5) / rate;
    return true;
  }
  function giveUp() {
    if (figure.contains(document.activeElement)) part(".toggle").focus();
    video.remove();
    describe(key);
    part("output").append(". This browser cannot play or seek the clip, so only this frame is shown.");
    for (const control of figure.querySelectorAll("button, [type=range]")) control.disabled = true;
  }
  function follow() {
    if (video.paused || !video.isConnected) return;
    if (!video.seeking) placeCursor(timeline, describe((wanted = current())));
    requestAnimationFrame(follow);
  }
  const move = (index) => show(index) && placeCursor(timeline, frames[wanted][0]);

  video.addEventListener("seeked", () => {
    if (!video.paused) return;
    if (current() !== wanted) return giveUp();
    video.classList.add("ready");
    describe(wanted);
  });
  video.addEventListener("play", () => {
    part(".play").textContent = "Pause";
    follow();
  });
  video.addEventListener("pause", () => {
    part(".play").textContent = "Play";
    if (!video.seeking) show(current()); // so that the number is surely that of the picture
  });
  video.addEventListener("error", giveUp);
  video.addEventListener("loadedmetadata", () => show(wanted));
  part(".play").addEventListener("click", () => {
    if (!video.paused) return video.pause();
    if (!video.classList.contains("ready")) return;
    if (current() === frames.length - 1) video.currentTime = 0;
    video.play().catch(() => {}); // a pause that comes first cancels it, which is no fault
  });
  part(".back").addEventListener("click", () => move(wanted - 1));
  part(".forward").addEventListener("click", () => move(wanted + 1));
  part("[type=range]").addEventListener("input", (event) => move(Number(event.target.value)));
  describe(key);
  if (video.error) giveUp(); // before this script ran
  else show(key);
  return frames.map(([frame, , source], index) => ({ figure, video, timeline, frame, source, show: () => show(index) }));
}

const moments = [...document.querySelectorAll(".player")].flatMap(makePlayer);

const captionOf = (timeline) => timeline.closest("section").querySelector(".moment");

function goTo(timeline, frame) {
  placeCursor(timeline, frame);
  const told = captionOf(timeline);
  if (document.getElementById("stage")) {
    told.textContent = "";
    return document.dispatchEvent(new CustomEvent("moment", { detail: { frame, stream: timeline.dataset.stream } }));
  }
  // A source is shown beside its copy, so it counts too, but a frame of the clip's own comes first.
  const distance = (moment) =>
    Math.min(Math.abs(moment.frame - frame), Math.abs((moment.source ?? Infinity) - frame) + 0.5);
  const own = moments.filter((moment) => moment.timeline === timeline && moment.video.isConnected);
  const nearest = own.reduce((a, b) => (distance(b) < distance(a) ? b : a), own[0]);
  if (!nearest) {
    told.textContent = `Frame ${frame}. This page has no clip of this video; lbp-torch review shows any frame.`;
    return;
  }
  nearest.show();
  told.textContent =
    distance(nearest) < 1
      ? `Frame ${frame} is shown below.`
      : `Frame ${frame} is in no clip. The nearest moment that is, is shown below.`;
  nearest.figure.scrollIntoView({ block: "nearest" });
}

for (const timeline of timelines) {
  const [first, last] = bounds(timeline);
  const frameCount = last + 1 - first;
  const clamp = (frame) => Math.max(first, Math.min(last, frame));
  timeline.addEventListener("click", (event) => {
    const { left, width } = timeline.getBoundingClientRect();
    goTo(timeline, clamp(first + Math.floor(((event.clientX - left) / width) * frameCount)));
  });
  timeline.addEventListener("keydown", (event) => {
    const now = Number(timeline.getAttribute("aria-valuenow"));
    const leap = Math.ceil(frameCount / 20);
    const steps = { ArrowLeft: -1, ArrowRight: 1, PageDown: -leap, PageUp: leap, Home: -now, End: frameCount };
    if (event.key === "Enter") goTo(timeline, now);
    else if (event.key in steps) {
      const frame = clamp(now + steps[event.key]);
      placeCursor(timeline, frame);
      captionOf(timeline).textContent = `Frame ${frame}. Enter goes there.`;
    } else return;
    event.preventDefault();
  });
}

// The way back to the overview keeps its filter.
document.getElementById("all").hash = sessionStorage.getItem("lbp-torch filter") ?? "";
