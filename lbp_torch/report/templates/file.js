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

  function describe(index) {
    const [frame, seconds, source] = frames[index];
    const beside = source === null ? "" : `, beside frame ${source}`;
    part("output").textContent = `Frame ${frame}, ${clock(seconds)}${beside}`;
    part("[type=range]").value = index;
    return frame;
  }
  function show(index) {
    video.pause();
    video.currentTime = (within(index) + 0.5) / rate;
    return describe(within(index));
  }
  function follow() {
    placeCursor(timeline, describe(current()));
    if (!video.paused) requestAnimationFrame(follow);
  }
  const move = (index) => placeCursor(timeline, show(index));

  video.addEventListener("play", () => {
    part(".play").textContent = "Pause";
    follow();
  });
  video.addEventListener("pause", () => {
    part(".play").textContent = "Play";
    show(current()); // so that the number is surely that of the picture
  });
  // A browser that cannot play the clip is left with the still.
  video.addEventListener("error", () => video.remove());
  part(".play").addEventListener("click", () => {
    if (!video.paused) return video.pause();
    if (current() === frames.length - 1) video.currentTime = 0;
    video.play().catch(() => {}); // a pause that comes first cancels it, which is no fault
  });
  part(".back").addEventListener("click", () => move(current() - 1));
  part(".forward").addEventListener("click", () => move(current() + 1));
  part("[type=range]").addEventListener("input", (event) => move(Number(event.target.value)));
  show(frames.findIndex(([frame]) => frame === Number(figure.dataset.key)));
  return frames.map(([frame, , source], index) => ({ figure, timeline, frame, source, show: () => show(index) }));
}

const moments = [...document.querySelectorAll(".player")].flatMap(makePlayer);

const captionOf = (timeline) => timeline.closest("section").querySelector(".moment");

function goTo(timeline, frame) {
  placeCursor(timeline, frame);
  const told = captionOf(timeline);
  // A source is shown beside its copy, so it counts too, but a frame of the clip's own comes first.
  const distance = (moment) =>
    Math.min(Math.abs(moment.frame - frame), Math.abs((moment.source ?? Infinity) - frame) + 0.5);
  const own = moments.filter((moment) => moment.timeline === timeline);
  const nearest = own.reduce((a, b) => (distance(b) < distance(a) ? b : a), own[0]);
  if (!nearest) {
    told.textContent = `Frame ${frame}. This page has no clip of this video; open the file itself to see it.`;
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
