"use strict";
const { rate, frames: frameCount } = JSON.parse(document.getElementById("data").textContent);
const timeline = document.getElementById("timeline");

function clock(seconds) {
  const milliseconds = Math.round(seconds * 1000);
  const rest = new Date(milliseconds).toISOString().slice(14, 23);
  return `${Math.floor(milliseconds / 3600000)}:${rest}`;
}

function placeCursor(frame) {
  const cursor = document.getElementById("cursor");
  cursor.hidden = false;
  cursor.style.left = `${(100 * (frame + 0.5)) / frameCount}%`;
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
    placeCursor(describe(current()));
    if (!video.paused) requestAnimationFrame(follow);
  }
  const move = (index) => placeCursor(show(index));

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
  return frames.map(([frame, , source], index) => ({ figure, frame, source, show: () => show(index) }));
}

const moments = [...document.querySelectorAll(".player")].flatMap(makePlayer);

function goTo(frame) {
  placeCursor(frame);
  const told = document.getElementById("moment");
  // A source is shown beside its copy, so it counts too, but a frame of the clip's own comes first.
  const distance = (moment) =>
    Math.min(Math.abs(moment.frame - frame), Math.abs((moment.source ?? Infinity) - frame) + 0.5);
  const nearest = moments.reduce((a, b) => (distance(b) < distance(a) ? b : a), moments[0]);
  if (!nearest) {
    told.textContent = `Frame ${frame}. This page has no clip; open the file itself to see it.`;
    return;
  }
  nearest.show();
  told.textContent =
    distance(nearest) < 1
      ? `Frame ${frame} is shown below.`
      : `Frame ${frame} is in no clip. The nearest moment that is, is shown below.`;
  nearest.figure.scrollIntoView({ block: "nearest" });
}

if (timeline) {
  const clamp = (frame) => Math.max(0, Math.min(frameCount - 1, frame));
  timeline.addEventListener("click", (event) => {
    const { left, width } = timeline.getBoundingClientRect();
    goTo(clamp(Math.floor(((event.clientX - left) / width) * frameCount)));
  });
  timeline.addEventListener("keydown", (event) => {
    const now = Number(timeline.getAttribute("aria-valuenow"));
    const leap = Math.ceil(frameCount / 20);
    const steps = { ArrowLeft: -1, ArrowRight: 1, PageDown: -leap, PageUp: leap, Home: -now, End: frameCount };
    if (event.key === "Enter") goTo(now);
    else if (event.key in steps) {
      const frame = clamp(now + steps[event.key]);
      placeCursor(frame);
      document.getElementById("moment").textContent = `Frame ${frame}. Enter goes there.`;
    } else return;
    event.preventDefault();
  });
}
