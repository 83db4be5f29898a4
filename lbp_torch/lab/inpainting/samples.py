"""Patches to train on. Forged or not, each goes through the same resizing and encoding."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import torch

from lbp_torch.detectors.removal.inpainting.glimpses import (
    CELL_SIZE,
    LAGS,
    PLANE_COUNT,
    REACH,
    planes_of,
)
from lbp_torch.lab.cameras import export_encoding, with_noise
from lbp_torch.lab.inpainting.autoencoders import Autoencoder
from lbp_torch.lab.inpainting.tools import inpaint, redrawn
from lbp_torch.lab.regions import moving_region
from lbp_torch.lab.removal.conditions import add_overlays
from lbp_torch.lab.video import Encoding, resize, to_bytes, write_clip

SIDE, TAKE_FRAMES = 192, 11
KINDS = ("untouched", "real", "made")
SAMPLE = np.dtype(
    [
        ("planes", "i1", (SIDE, SIDE, PLANE_COUNT)),
        ("truth", "u1", (SIDE // CELL_SIZE,) * 2),  # the share of each cell, out of 255
        ("kind", "u1"),
    ]
)


def samples_of(
    frames: np.ndarray,
    masks: np.ndarray,
    kind: str,
    decoders: Sequence[Autoencoder],
    scratch: Path,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Yield the samples of one random take of a clip."""
    # Only crisp footage, finely encoded, shows the best tools' work.
    is_crisp = rng.random() < 0.4
    take, holes, as_given = _take(frames, masks, rng, on_mask=kind == "real", is_crisp=is_crisp)
    is_blurred = kind != "real" and rng.random() < (0.3 if kind == "untouched" else 0.08)
    if is_blurred:
        take, as_given = _through_a_lens(take, rng), False
    if kind != "real" and rng.random() < (0.55 if is_blurred else 0.3):
        levels = np.exp(rng.uniform(np.log(0.5), np.log(4)))
        take, as_given = _noisy(take, levels, rng), False
    if kind == "made":
        if rng.random() < 0.5:  # most sources have been through an encoder less often than these
            take = _sharpened(take, rng)
        area, speed = np.exp(rng.uniform(np.log(0.05), np.log(0.4))), rng.uniform(-0.005, 0.025)
        region = moving_region(take.shape, rng, area=area, speed=max(speed, 0))
        flaws = rng.uniform(0.65, 1)  # fainter fills teach the network to suspect everything
        take, holes = inpaint(take, region, decoders, rng, flaws=flaws), holes | region
    elif kind == "untouched" and rng.random() < 0.15:
        take, as_given = _sharpened(take, rng), False
    if rng.random() < 0.04:  # denoisers and upscalers redraw all of a picture, and remove nothing
        whole = redrawn(take.astype(np.float32), decoders, rng, coarser=1, flaws=0.5)
        take, as_given = to_bytes(whole), False
    if kind == "untouched" and rng.random() < 0.08:
        take, as_given = add_overlays(take, rng), False
    if rng.random() < 0.12:  # as a camera sees by infrared
        grey = np.array([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in take])
        take = grey[..., None].repeat(3, -1)
    if kind == "made" or rng.random() < (0.3 if as_given else 0.7):
        take = _encoded(take, scratch, rng, finer=5 if is_crisp else -6 * (rng.random() < 0.15))
    for middle in REACH + int(rng.integers(2)), TAKE_FRAMES - REACH - 1:
        sample = np.zeros((), SAMPLE)
        planes = planes_of(torch.from_numpy(take[np.add(middle, LAGS)]))
        sample["planes"], sample["kind"] = planes.permute(1, 2, 0).numpy(), KINDS.index(kind)
        sample["truth"] = resize(255 * holes[middle].astype(np.uint8), SAMPLE["truth"].shape[:2])
        yield sample
        if kind == "untouched":
            return


def _take(
    frames: np.ndarray,
    masks: np.ndarray,
    rng: np.random.Generator,
    *,
    on_mask: bool,
    is_crisp: bool,
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return a few frames of a square, their masks, and whether the pixels are the clip's own."""
    step = 2 if len(frames) > 2 * TAKE_FRAMES and rng.random() < 0.15 else 1
    start = int(rng.integers(len(frames) - step * (TAKE_FRAMES - 1)))
    times = (start + step * np.arange(TAKE_FRAMES))[:: rng.choice([1, -1])]
    size = np.array(frames.shape[1:3])
    side = SIDE if rng.random() < 0.45 else round(SIDE * np.exp(rng.uniform(-0.35, 0.8)))
    if not (on_mask or is_crisp) and rng.random() < 0.15:  # an export may enlarge its picture
        side = round(SIDE / rng.uniform(1.4, 3))
    side = min(
        round(side * rng.uniform(1.3, 2.2)) if is_crisp and not on_mask else side, int(size.min())
    )
    # A camera that stands still is sometimes made to pan.
    pan = rng.normal(0, 2, 2) * (not on_mask and side < 0.9 * size.min() and rng.random() < 0.2)
    path = (pan + rng.normal(0, 0.15, (TAKE_FRAMES, 2)) * np.abs(pan).max()).cumsum(0)
    path -= path.min(0)
    path *= min(1, (size - side).min() / max(path.max(), 1))
    room = (size - side - path.max(0)).clip(0)
    corner = rng.uniform(0, room)
    if on_mask and len(inside := np.argwhere(masks[times[TAKE_FRAMES // 2], ::4, ::4])):
        corner = (4 * rng.choice(inside) - side * rng.uniform(0.15, 0.85, 2)).clip(0, room)
    pictures, holes = [], []
    for t, (y, x) in zip(times, corner.astype(int) + path, strict=True):
        square = slice(int(y), int(y) + side), slice(int(x), int(x) + side)
        picture = frames[t][square]
        if pan.any():
            shift = np.array([[1, 0, -(x % 1)], [0, 1, -(y % 1)]])
            picture = cv2.warpAffine(
                picture, shift, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
            )
        pictures.append(resize(picture, (SIDE, SIDE)))
        holes.append(resize(255 * masks[t][square].astype(np.uint8), (SIDE, SIDE)) > 127)
    return np.array(pictures), np.array(holes), side == SIDE and not pan.any()


def _through_a_lens(take: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blur by a long exposure, or by a focus that falls off across the picture."""
    if rng.random() < 0.4:
        earlier = np.concatenate([take[:1], take[:-1]])
        return np.array(
            [cv2.addWeighted(a, 0.6, b, 0.4, 0) for a, b in zip(take, earlier, strict=True)]
        )
    y, x = np.mgrid[:SIDE, :SIDE] - rng.uniform(0, SIDE, (2, 1, 1))
    angle, sigma = rng.uniform(0, 2 * np.pi), rng.uniform(1, 4)
    away = x * np.cos(angle) + y * np.sin(angle)
    if rng.random() < 0.4:  # one thing at another distance
        away = rng.uniform(40, 100) - np.hypot(x, y)
    far = (away / rng.uniform(5, 80)).clip(0, 1).astype("f4")
    return np.array(
        [cv2.blendLinear(cv2.GaussianBlur(own, (0, 0), sigma), own, far, 1 - far) for own in take]
    )


def _noisy(take: np.ndarray, levels: float, rng: np.random.Generator) -> np.ndarray:
    yuv = (cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb) for picture in take)
    noisy = with_noise(yuv, (SIDE, SIDE), levels, rng)
    return np.array([cv2.cvtColor(picture, cv2.COLOR_YCrCb2RGB) for picture in noisy])


def _sharpened(take: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gain = rng.uniform(0.2, 1)
    return np.array([cv2.addWeighted(p, 1 + gain, cv2.blur(p, (3, 3)), -gain, 0) for p in take])


def _encoded(
    take: np.ndarray, scratch: Path, rng: np.random.Generator, *, finer: int
) -> np.ndarray:
    encoding = export_encoding(rng)
    crf = (encoding.crf or 0) - finer
    if encoding.codec == "libx264":
        encoding = replace(encoding, crf=crf)
    else:  # x265 takes long to start
        encoding = Encoding.of("mpeg4" if encoding.codec == "mpeg4" else "h264", crf=crf)
    write_clip(scratch, take, encoding, Fraction(25))
    with av.open(scratch) as container:
        return np.array([own.to_ndarray(format="rgb24") for own in container.decode(video=0)])
