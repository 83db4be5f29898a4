"""What happens to honest video. Training applies these to forged and untouched clips alike."""

import cv2
import numpy as np

from lbp_torch.lab.removal.fills.area import around
from lbp_torch.lab.video import Encoding, resize, to_bytes

Generator = np.random.Generator


def move_camera(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Pan, shake, roll and zoom."""
    count, height, width = frames.shape[:3]
    time = np.linspace(-1, 1, count)
    pan, shake, roll, zoom = rng.uniform(0, [30, 1.5, 4, 0.1]) * (rng.random(4) < 0.55)
    offsets = pan * rng.normal(0, 0.6, 2) * time[:, None] + shake * rng.normal(0, 1, (count, 2))
    offsets += rng.uniform(0, 0.4) * rng.normal(0, 1, (count, 2)).cumsum(0)
    whole_pixels, direction = rng.random() < 0.15, rng.choice([-1, 1], 2)
    moved = np.empty_like(frames)
    for t in range(count):
        angle, scale = roll * direction[0] * time[t], 1.1 + zoom * direction[1] * time[t]
        transform = cv2.getRotationMatrix2D((width / 2, height / 2), angle, scale)
        transform[:, 2] += offsets[t]
        if whole_pixels:
            transform = np.hstack([np.eye(2), offsets[t].round()[:, None]])
        moved[t] = cv2.warpAffine(
            frames[t],
            transform,
            (width, height),
            flags=cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REFLECT,
        )
    return moved


def add_passer_by(frames: np.ndarray, masks: np.ndarray, rng: Generator) -> np.ndarray:
    """Put a solid, bending object in front of the scene, with its own live texture.

    Real scenes are too few to teach that something object-shaped and moving is not a removal.
    """
    count, height, width = masks.shape
    places = np.stack(np.meshgrid(np.arange(width), np.arange(height)), 2).astype(np.float32)
    knots = int(rng.integers(4, 14))
    bends = [
        resize(rng.standard_normal((knots, knots, 2), np.float32), (width, height)) for _ in "ab"
    ]
    depth, pace = rng.uniform(0, 6), np.exp(rng.uniform(np.log(0.05), np.log(0.9)))
    turn, zoom, origin = rng.uniform(0, 6.3), rng.uniform(0.8, 1.8), rng.random(2) * (width, height)
    spin, softness = rng.normal(0, 0.01), rng.uniform(0.4, 1.5)
    gain, lift = rng.choice([-1, 1]) * rng.uniform(0.2, 1.3), rng.uniform(30, 220)
    if rng.random() < 0.4:  # about as bright as what it hides
        lift = frames[count // 2][masks.any(0)].mean() + rng.normal(0, 15)
    shown = frames.copy()
    for t in np.flatnonzero(masks.any((1, 2))).tolist():
        area = around(masks[t], 6)
        y, x = np.nonzero(masks[t])
        cos, sin = zoom * np.cos(turn + spin * t), zoom * np.sin(turn + spin * t)
        bend = depth * (np.sin(pace * t) * bends[0][area] + np.cos(0.7 * pace * t) * bends[1][area])
        source = (places[area] - (x.mean(), y.mean()) + bend) @ [[cos, sin], [-sin, cos]] + origin
        u, v = (source[..., axis].astype(np.float32) for axis in (0, 1))
        skin = cv2.remap(
            frames[count - 1 - t], u, v, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )
        skin = gain * (skin - skin.mean()) + lift
        cover = cv2.GaussianBlur(masks[t][area].astype(np.float32), (0, 0), softness)[..., None]
        shown[t][area] = to_bytes(cover * skin + (1 - cover) * frames[t][area])
    return shown


def add_noise(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Sensor noise, which most footage from the web has lost."""
    count, height, width = frames.shape[:3]
    field: np.ndarray = rng.standard_normal((2 * height, 2 * width), np.float32)
    field = cv2.GaussianBlur(field, (0, 0), rng.uniform(0.2, 1.0))
    field *= np.exp(rng.uniform(np.log(0.4), np.log(3.5))) / field.std()
    # Noise varies with brightness, and clipped highlights have none.
    gain = np.exp(rng.uniform(-1, 1) * np.linspace(-1, 1, 256)).astype(np.float32)
    gain[252:] = 0
    noisy = np.empty_like(frames)
    for t in range(count):
        y, x = rng.integers(height), rng.integers(width)
        noise = field[y : y + height, x : x + width] * gain[frames[t, ..., 1]]
        noisy[t] = cv2.add(frames[t], cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    return noisy


def change_exposure(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """A fade, a hunting auto-exposure, mains flicker, or plain over- or underexposure."""
    count = len(frames)
    gains = (
        np.clip(np.linspace(rng.uniform(-0.3, 0.5), rng.uniform(1, 3), count), 0, 1)[
            :: rng.choice([-1, 1])
        ],
        np.exp(rng.normal(0, 0.015, count).cumsum()),
        1 + rng.uniform(0.005, 0.04) * np.sin(rng.uniform(0.5, 3) * np.arange(count)),
        np.full(count, np.exp(rng.uniform(-1, 0.9))),
    )[rng.integers(4)]
    return np.array([cv2.convertScaleAbs(f, alpha=g) for f, g in zip(frames, gains, strict=True)])


def interlace(frames: np.ndarray, _: Generator) -> np.ndarray:
    woven = frames.copy()
    woven[1:, 1::2] = frames[:-1, 1::2]
    return woven


def add_bars(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """A letterbox or pillarbox."""
    boxed = frames.copy()
    view = boxed if rng.random() < 0.6 else boxed.swapaxes(1, 2)
    depth = max(1, round(view.shape[1] * rng.uniform(0.01, 0.22)))
    view[:, :depth] = view[:, -depth:] = rng.choice([0, 0, 0, 12, 255])
    return boxed


def add_overlays(frames: np.ndarray, rng: Generator) -> np.ndarray:
    """Burnt-in clocks, captions, logos and privacy boxes, solid or translucent."""
    marked = frames.copy()
    height, width = frames.shape[1:3]
    for _ in range(rng.integers(1, 4)):
        across, down = int(width * rng.uniform(0.1, 0.6)), int(height * rng.uniform(0.05, 0.22))
        x, y = (int(rng.beta(0.35, 0.35) * room) for room in (width - across, height - down))
        ink, paper, trim = (rng.integers(0, 256, 3).tolist() for _ in range(3))
        if rng.random() < 0.6:
            ink, paper = [[255] * 3, [0] * 3][:: rng.choice([1, 1, -1])]
        has_panel, has_emblem, has_text, ticks = rng.random(4) < [0.55, 0.3, 0.85, 0.5]
        opacity = 1.0 if rng.random() < 0.7 else rng.uniform(0.3, 0.9)
        words = "".join(rng.choice(list("ABCDEFGHKMNRSTVaeinorst0123456789  -/"), 30))
        period, size = int(rng.choice([1, 10, 25])), rng.uniform(0.3, 0.9) * down / 30
        for t, frame in enumerate(marked):
            under = frame[y : y + down, x : x + across]
            layer = np.full_like(under, paper) if has_panel else under.copy()
            if has_emblem:
                cv2.circle(layer, (down // 2, down // 2), down // 2, trim, -1, cv2.LINE_AA)
            if has_text:
                text = f"12:07:{t // period:02} {words}" if ticks else words
                corner, weight = (2, down * 3 // 4), 1 + int(size > 0.6)
                cv2.putText(
                    layer, text, corner, cv2.FONT_HERSHEY_SIMPLEX, size, ink, weight, cv2.LINE_AA
                )
            under[:] = to_bytes(opacity * layer + (1 - opacity) * under)
    return marked


def repeat_frames(count: int, rng: Generator) -> np.ndarray:
    """Return the frame order after conversion to a higher frame rate."""
    return (np.arange(count) * float(rng.choice([0.5, 0.8, 25 / 30]))).astype(int)


def random_encoding(rng: Generator) -> Encoding:
    kind = rng.random()
    if kind < 0.12:
        quantiser = str(rng.integers(2, 7))
        options = {"qmin": quantiser, "qmax": quantiser, "g": str(rng.choice([12, 15, 250]))}
        codec = str(rng.choice(["mpeg4", "mpeg4", "mpeg2video", "mjpeg"]))
        if codec != "mjpeg":
            options["bf"] = str(rng.choice([0, 2]))
        return Encoding(kilobits=4000, codec=codec, options=options)
    if kind < 0.16:
        return Encoding.of("hevc", crf=int(rng.integers(14, 28)))
    options = {
        "preset": str(
            rng.choice(["ultrafast", "veryfast", "fast", "medium"], p=[0.05, 0.3, 0.15, 0.5])
        )
    }
    if rng.random() < 0.3:
        options["g"] = str(rng.choice([10, 12, 15, 25, 30]))
    if rng.random() < 0.2:
        options["bf"] = "0"
    if kind < 0.5:
        return Encoding(
            kilobits=int(np.exp(rng.uniform(np.log(600), np.log(5000)))), options=options
        )
    return Encoding(crf=int(rng.triangular(12, 23, 29)), options=options)
