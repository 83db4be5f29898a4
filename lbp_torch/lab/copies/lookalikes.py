"""Innocent things that repeat, hold or break a video. None of them may make a finding."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from lbp_torch.lab.video import Encoding, to_bytes, write_clip

Generator = np.random.Generator


def write_lookalike(
    name: str, path: Path, frames: np.ndarray, encoding: Encoding, rate: Fraction, rng: Generator
) -> None:
    ticks = None
    if name == "variable-rate":
        ticks = rng.choice([1, 1, 1, 2, 3, 8], len(frames)).cumsum().tolist()
    elif name == "key-frames":
        rhythm = {"g": str(rng.choice([6, 10, 12, 15, 25])), "sc_threshold": "0"}
        encoding = replace(encoding, options=rhythm)
    elif name != "damage":
        frames = _PICTURES[name](frames, rng)
    write_clip(path, frames, encoding, rate, ticks)
    if name == "damage":
        _damage(path, rng)


def _higher_rate(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Repeat frames, or blend neighbours, as frame-rate converters do."""
    times = np.arange(len(frames)) * rng.choice([0.2, 0.4, 0.5, 0.8, 25 / 30])
    before = times.astype(int)
    if rng.random() < 0.7:
        return np.asarray(frames[before])
    pairs = zip(frames[before], frames[before + 1], times % 1, strict=True)
    return np.array([cv2.addWeighted(a, 1 - share, b, share, 0) for a, b, share in pairs])


def _telecine(frames: np.ndarray, _: Generator) -> np.ndarray:
    """Spread each four frames over ten fields."""
    fields = np.repeat(np.arange(len(frames)), np.resize([2, 3], len(frames)))
    woven: np.ndarray = frames[fields[0::2][: len(frames)]]
    woven[:, 1::2] = frames[fields[1::2][: len(frames)], 1::2]
    return woven


def _title_cards(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Open and close on the same card, which fades in and out."""
    height, width = frames.shape[1:3]
    card = np.full_like(frames[0], rng.integers(0, 90, 3))
    for row, text in enumerate(("CAMERA 4", "North gate", "Export 0217"), 2):
        corner, size = (width // 6, row * height // 6), height / 260
        cv2.putText(card, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, [235] * 3, 2, cv2.LINE_AA)
    ramp = np.linspace(0, 1, rng.choice([1, 8, 15]), endpoint=False)
    fades = [cv2.convertScaleAbs(card, alpha=gain) for gain in (*ramp, *[1] * 20, *ramp[::-1])]
    return np.concatenate([fades, frames[: len(frames) // 2], fades])


def _still_scene(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Nothing moves, and the encoder skips the faint noise."""
    depth = rng.uniform(0.3, 1.5)
    size = (*frames.shape[1:3], 1)
    return np.array(
        [to_bytes(frames[0] + depth * rng.standard_normal(size, np.float32)) for _ in frames]
    )


def _shot_cuts(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Switch back and forth to another view."""
    other = np.arange(len(frames)) // rng.integers(20, 36) % 2 == 1
    return np.where(other[:, None, None, None], frames[:, ::-1, ::-1], frames)


def _blinking_light(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """A lamp that switches or pulses, and lights up what is near it."""
    height, width = frames.shape[1:3]
    y, x = np.ogrid[:height, :width]
    centre, reach = rng.uniform(0.15, 0.85, 2) * (height, width), rng.uniform(0.03, 0.2) * height
    glow = np.exp(-((y - centre[0]) ** 2 + (x - centre[1]) ** 2) / (2 * reach**2))
    wave = np.sin(2 * np.pi * (np.arange(len(frames)) + 0.25) / rng.integers(6, 41))
    levels = (wave > 0) * 1.0 if rng.random() < 0.5 else (wave + 1) / 2
    light = (glow * rng.uniform(0.3, 1.2)).astype(np.float32)[..., None]
    pairs = zip(frames, levels.tolist(), strict=True)
    return np.array([to_bytes(frame + level * light * (frame + 40.0)) for frame, level in pairs])


def _fan(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Blades that turn, or swing to and fro, with a period of a whole number of frames."""
    height, width = frames.shape[1:3]
    centre, radius = rng.uniform(0.25, 0.75, 2) * (width, height), rng.uniform(0.1, 0.25) * height
    blades, period, swings = int(rng.integers(1, 6)), int(rng.integers(8, 45)), rng.random() < 0.3
    colour, shown = rng.integers(0, 256, 3).tolist(), frames.copy()
    for t, frame in enumerate(shown):
        turn = 40 * np.sin(2 * np.pi * t / period) if swings else 360 * t / period / blades
        for angle in turn + 360 * np.arange(blades) / blades:
            along = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
            blade = (centre + along * radius / 2).tolist(), (radius, radius / 3.5), float(angle)
            cv2.ellipse(frame, blade, colour, -1, cv2.LINE_AA)
    return shown


def _clock(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """A burnt-in time code, which counts frames too."""
    height, width = frames.shape[1:3]
    size, rate = rng.uniform(0.8, 2) * height / 480, int(rng.choice([10, 25, 30]))
    has_panel, shown = rng.random() < 0.6, frames.copy()
    x, y, weight = width // 30, int(40 * size), max(1, round(2 * size))
    for t, frame in enumerate(shown):
        if has_panel:
            frame[: int(y * 1.3), : x + int(230 * size)] = 0
        text = f"08:15:{t // rate:02}:{t % rate:02}"
        cv2.putText(frame, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, [255] * 3, weight)
    return shown


def _patrol(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """A motor sweeps the camera to and fro, exactly alike each time, often over an empty scene."""
    height, width = frames.shape[1:3]
    phase = (np.arange(len(frames)) + rng.integers(140)) / (2 * rng.integers(20, 70))
    steady = 4 * np.abs(phase % 1 - 0.5) - 1
    sweep = [np.sin(2 * np.pi * phase), steady, (1.6 * steady).clip(-1, 1)][rng.integers(3)]
    reach = rng.uniform(0.04, 0.12) * width, rng.uniform(-0.1, 0.1) * height * rng.integers(2)
    scenes = frames if rng.random() < 0.4 else frames[:1].repeat(len(frames), 0)
    depth, shown = rng.uniform(1, 3), []
    for scene, (x, y) in zip(scenes, np.outer(sweep, reach), strict=True):
        view = np.array([[1.25, 0, x - width / 8], [0, 1.25, y - height / 8]])
        seen = cv2.warpAffine(scene, view, (width, height), flags=cv2.INTER_CUBIC)
        shown.append(to_bytes(seen + depth * rng.standard_normal((height, width, 1), np.float32)))
    return np.array(shown)


def _damage(path: Path, rng: Generator) -> None:
    """Overwrite parts of a few packets, so that a decoder must conceal them."""
    data = bytearray(path.read_bytes())
    with av.open(str(path.absolute())) as container:
        packets = [(packet.pos or 0, packet.size) for packet in container.demux() if packet.size]
    for index in rng.integers(len(packets) // 3, len(packets), 3):
        start, size = packets[index]
        data[start + size // 2 : start + size] = rng.bytes(size - size // 2)
    path.write_bytes(data)


_PICTURES: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "higher-rate": _higher_rate,
    "telecine": _telecine,
    "title-cards": _title_cards,
    "still-scene": _still_scene,
    "shot-cuts": _shot_cuts,
    "blinking-light": _blinking_light,
    "fan": _fan,
    "clock": _clock,
    "patrol": _patrol,
}
