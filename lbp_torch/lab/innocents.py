"""What changes a picture abruptly and honestly. Real footage has too few of these to learn from.

Each takes the pictures of a recording and another camera's footage, and returns new pictures.
"""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import ndimage

from lbp_torch.lab.footage import Footage, crop, first_picture, looped
from lbp_torch.lab.video import resize

Generator = np.random.Generator
Pictures = list[np.ndarray]
Innocent = Callable[[Pictures, Footage, Generator], Pictures]


def _states(frames: int, rng: Generator, most: int = 5) -> np.ndarray:
    """Number the stretches between a few switches."""
    switches = np.sort(rng.integers(frames, size=rng.integers(1, most + 1)))
    return np.searchsorted(switches, np.arange(frames), side="right") + int(rng.integers(2))


def _quadrilateral(picture: np.ndarray, rng: Generator, largest: float, skew: float) -> np.ndarray:
    whole = np.array(picture.shape[1::-1])
    sides = rng.uniform(0.07, largest) * np.exp(rng.normal(0, 0.2, 2)) * whole
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) + rng.normal(0, skew, (4, 2))
    corners: np.ndarray = square * sides + rng.random(2) * (whole - sides)
    return corners.clip(0, whole - 1).astype(np.float32)


def _lamp(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """A pool of light, or the sun through a window."""
    pool: np.ndarray = np.zeros(pictures[0].shape[:2], np.float32)
    cv2.fillPoly(pool, [_quadrilateral(pictures[0], rng, 0.5, 0.2).astype(np.int32)], 1)
    pool = cv2.GaussianBlur(pool, (0, 0), float(np.exp(rng.uniform(0, 3.5))))[..., None]
    gain = (pool * [np.exp(rng.uniform(-0.9, 0.7)) - 1, *rng.normal(0, 0.03, 2)]).astype(np.float32)
    lit = _eased(_states(len(pictures), rng, 3) % 2, int(rng.choice([1, 1, 8, 30])))
    return [
        cv2.multiply(picture, 1 + share * gain, dtype=cv2.CV_8U) if share else picture
        for picture, share in zip(pictures, lit.tolist(), strict=True)
    ]


def _eased(values: np.ndarray, frames: int) -> np.ndarray:
    eased: np.ndarray = ndimage.uniform_filter1d(values.astype(float), frames, mode="nearest")
    return eased.round(4)


def _visitor(pictures: Pictures, other: Footage, rng: Generator) -> Pictures:
    """A van that parks, a door that slides shut, a coat near the lens: it comes in and stays."""
    size = pictures[0].shape[1::-1]
    x, y, width, height = cv2.boundingRect(corners := _quadrilateral(pictures[0], rng, 0.4, 0.1))
    shape = np.zeros(size[::-1], np.uint8)
    if rng.random() < 0.5:
        cv2.fillPoly(shape, [corners.astype(np.int32)], 255)
    else:
        cv2.ellipse(shape, ((x + width / 2, y + height / 2), (width, height), 0), 255, -1)
    skin = resize(first_picture(other, 0), (int(rng.choice([3, 8, 30, 160])),) * 2)
    body = np.dstack([resize(skin, size), cv2.GaussianBlur(shape, (0, 0), rng.uniform(0.6, 3))])
    ways_out = np.array([(-x - width, 0), (size[0] - x, 0), (0, -y - height), (0, size[1] - y)])
    way = ways_out[rng.choice(4, p=[0.4, 0.4, 0.05, 0.15])] * 1.1 + rng.normal(0, 8, 2)
    frames = int(np.abs(way).max() / rng.uniform(3, 16)) + 4
    away = _eased(_eased(_states(len(pictures), rng, 3) % 2, frames), frames // 2)
    sway = ndimage.gaussian_filter1d(rng.normal(0, rng.choice([0, 6]), (len(away), 2)), 5, 0)
    shown = []
    for picture, offset in zip(pictures, away[:, None] * way + sway, strict=True):
        moved = cv2.warpAffine(body, np.c_[np.eye(2), offset], size)
        cover = moved[..., 3] / np.float32(255)
        shown.append(cv2.blendLinear(moved[..., :3].copy(), picture, cover, 1 - cover))
    return shown


def _screen(pictures: Pictures, other: Footage, rng: Generator) -> Pictures:
    """A monitor or a billboard in its frame: slides, video, or off."""
    corners = _quadrilateral(pictures[0], rng, 0.3, rng.uniform(0.01, 0.12))
    x, y, width, height = cv2.boundingRect(corners)
    inside, frame = np.zeros((2, height, width), np.uint8)
    outline = [(corners - (x, y)).astype(np.int32)]
    cv2.fillPoly(inside, outline, 1)
    cv2.polylines(frame, outline, True, 1, int(rng.integers(2, 8)))
    bezel, contrast = (int(rng.choice([25, 40, 90, 200])), 128, 128), rng.uniform(0.3, 1)
    shown, known = [], -1
    for picture, state in zip(pictures, _states(len(pictures), rng), strict=True):
        if state != known:
            source, known = looped(other, int(rng.integers(other.count))), state
            mode, flip = rng.choice(["slide", "video", "off"], p=[0.4, 0.4, 0.2]), rng.integers(3)
            content = None
        if content is None or mode == "video":
            content = cv2.flip(resize(next(source), (width, height)), int(flip) - 1)
            content[..., 0] = 20 + content[..., 0] * (0.03 if mode == "off" else contrast)
        shown.append(picture := picture.copy())
        view = crop(picture, (x, y, width, height))
        cv2.copyTo(content, inside, view)
        view[frame > 0] = bezel
    return shown


def _signal(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """Traffic lights, with their glow."""
    height, width = pictures[0].shape[:2]
    radius = int(rng.integers(3, 12))
    x, y = int(rng.integers(width - 6 * radius)), int(rng.integers(height - 10 * radius))
    shown = []
    for picture, state in zip(pictures, _states(len(pictures), rng, 6).tolist(), strict=True):
        shown.append(picture := picture.copy())
        view = crop(picture, (x, y, 6 * radius, 10 * radius))
        lamp: np.ndarray = np.zeros(view.shape[:2], np.float32)
        cv2.circle(lamp, (3 * radius, (3 + 2 * (state % 3)) * radius), radius, 1, -1)
        lamp = cv2.GaussianBlur(lamp, (0, 0), radius / 2)
        colour = np.full_like(view, [(150, 90, 230), (210, 40, 160), (190, 110, 50)][state % 3])
        view[:] = cv2.blendLinear(colour, view, lamp, 1 - lamp)
    return shown


def _caption(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """A recorder's message or a subtitle, which comes and goes."""
    height, width = pictures[0].shape[:2]
    down, across = int(rng.uniform(0.04, 0.12) * height), int(rng.uniform(0.15, 0.7) * width)
    x, y = int(rng.integers(width - across)), int(rng.beta(0.3, 0.3) * (height - down))
    ink, paper = [(235, 128, 128), (16, 128, 128)][:: rng.choice([1, 1, -1])]
    panel = rng.choice([0, 0, 0.5, 1])
    texts = ["".join(rng.choice(list("ABCDEHKMNRSTaeinorst0123  "), 40)) for _ in range(7)]
    shown = []
    for picture, state in zip(pictures, _states(len(pictures), rng).tolist(), strict=True):
        shown.append(picture := picture.copy())
        if state % 2:
            view = crop(picture, (x, y, across, down))
            view[:] = cv2.addWeighted(np.full_like(view, paper), panel, view, 1 - panel, 0)
            cv2.putText(view, texts[state], (2, down * 3 // 4), 0, down / 40, ink, 1 + (down > 28))
    return shown


def _alarm_boxes(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """The outline that a recorder draws round a zone while something moves in it."""
    x, y, width, height = cv2.boundingRect(_quadrilateral(pictures[0], rng, 0.4, 0))
    colour, weight = rng.integers(40, 230, 3).tolist(), int(rng.integers(1, 4))
    return [
        cv2.rectangle(picture.copy(), (x, y, width, height), colour, weight) if s % 2 else picture
        for picture, s in zip(pictures, _states(len(pictures), rng), strict=True)
    ]


def draw_clock(region: np.ndarray, seconds: int) -> None:
    text = f"2024-05-17 {seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    scale, baseline = region.shape[1] / 340, region.shape[0] * 3 // 4
    for ink, shadow in ((16, 1), (235, 0)):
        corner = (3 + shadow, baseline + shadow)
        cv2.putText(region, text, corner, 0, scale, (ink, 128, 128), 1, cv2.LINE_AA)


def _clock(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    height, width = pictures[0].shape[:2]
    across, period = int(rng.uniform(0.3, 0.5) * width), int(rng.choice([10, 15, 25, 30]))
    box = int(rng.choice([4, width - across - 4])), int(rng.choice([4, height - 40])), across, 32
    shown, offset = [picture.copy() for picture in pictures], int(rng.integers(86_400))
    for frame, picture in enumerate(shown):
        draw_clock(crop(picture, box), offset + frame // period)
    return shown


def _privacy_zone(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """The recorder's own box, blur or mosaic, which is there all the time."""
    x, y, width, height = cv2.boundingRect(_quadrilateral(pictures[0], rng, 0.35, 0))
    tiles, smooth = int(rng.choice([1, 6, 10])), int(rng.integers(2))
    shown = [picture.copy() for picture in pictures]
    for picture in shown:
        view = crop(picture, (x, y, width, height))
        small = (
            resize(view, (tiles, tiles)) if tiles > 1 else np.array([[[20, 128, 128]]], np.uint8)
        )
        view[:] = cv2.resize(small, view.shape[1::-1], interpolation=smooth)
    return shown


def _exposure(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """Steps and drifts of gain, lost focus, or a turn to infrared."""
    states = _states(len(pictures), rng, 4)
    gains = np.exp(rng.normal(0, rng.choice([0.03, 0.25]), states.max() + 1))[states]
    gains = cv2.blur(gains, (1, int(rng.choice([1, 1, 10, 40])))).ravel()
    blurs, greys = rng.random(2) < 0.25
    shown = []
    for picture, gain, state in zip(pictures, gains, states, strict=True):
        picture = cv2.multiply(picture, np.array([gain, 1, 1, 0]))
        if state % 2 and blurs:
            picture = cv2.blur(picture, (5, 5))
        if state % 2 and greys:
            picture[..., 1:] = 128
        shown.append(picture)
    return shown


def _shake(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """Wind on the mast, or a knock that moves it for good."""
    states = _states(len(pictures), rng, 3)
    offsets = rng.normal(0, rng.choice([0.3, 2]), (states.max() + 1, 2))[states]
    offsets += rng.choice([0, 0.4]) * rng.normal(size=offsets.shape) * (states % 2)[:, None]
    size = pictures[0].shape[1::-1]
    return [
        cv2.warpAffine(p, np.c_[np.eye(2), offset], size, borderMode=cv2.BORDER_REPLICATE)
        for p, offset in zip(pictures, offsets, strict=True)
    ]


def _stutter(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """A relay that stalls and catches up, or a recorder that pauses while it is quiet."""
    order, stalls = np.arange(len(pictures)), rng.random() < 0.6
    kept = np.ones(len(order), bool)
    for start in rng.integers(len(order), size=rng.integers(1, 6)):
        lost = slice(start, start + int(rng.integers(2, max(3, len(order) // 8))))
        order[lost], kept[lost] = order[start], stalls
    return [pictures[index] for index in order[kept]]


def _higher_rate(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    step = rng.choice([0.2, 1 / 3, 0.5, 0.5, 0.8])
    return [pictures[int(frame * step)] for frame in range(len(pictures))]


def _lost_slices(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """A relay's decoder holds or smears the rows below a lost packet, up to the next key frame."""
    shown, height = list(pictures), len(pictures[0])
    for start in rng.integers(len(pictures), size=2).tolist():
        top = int(rng.integers(2, height // 16)) * 16
        held = pictures[start][top - 1 : top] if rng.random() < 0.5 else pictures[start][top:]
        for frame in range(start, min(start + int(rng.integers(5, 60)), len(pictures))):
            shown[frame] = shown[frame].copy()
            shown[frame][top:] = held
    return shown


INNOCENTS: dict[str, Innocent] = {
    "visitor": _visitor,
    "lamp": _lamp,
    "screen": _screen,
    "signal": _signal,
    "exposure": _exposure,
    "shake": _shake,
    "lost-slices": _lost_slices,
    "privacy-zone": _privacy_zone,
    "caption": _caption,
    "alarm-boxes": _alarm_boxes,
    "clock": _clock,
    "stutter": _stutter,
    "higher-rate": _higher_rate,
}
"""In the order in which they reach a recording: the scene, the camera, the recorder, the relay."""
