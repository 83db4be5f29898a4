"""Made-up inpainters. Each guesses the background in some way, and draws it with a decoder."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from lbp_torch.lab.inpainting.autoencoders import STRIDE, Autoencoder
from lbp_torch.lab.optimiser import has_fast_bfloat16
from lbp_torch.lab.removal.fills.area import around
from lbp_torch.lab.removal.fills.diffusion import spread
from lbp_torch.lab.removal.fills.flow import sweep
from lbp_torch.lab.video import resize, to_bytes


def inpaint(
    frames: np.ndarray,
    masks: np.ndarray,
    decoders: Sequence[Autoencoder],
    rng: np.random.Generator,
    *,
    flaws: float,
) -> np.ndarray:
    """Take ``(T, H, W, 3)`` uint8 frames and ``(T, H, W)`` bool masks. Return the forged frames.

    ``flaws`` runs from 0, for the best of tools, to 1.
    """
    area = (slice(None), *around(masks, 16))
    clip, holes = np.ascontiguousarray(frames[area]), masks[area]
    is_carried = rng.random() < 0.65
    guess = _carried(clip, holes, rng, flaws) if is_carried else clip.astype(np.float32)
    # Deep in the hole, a guess is less sure than at its rim.
    rims = (cv2.distanceTransform(hole.astype(np.uint8), cv2.DIST_L2, 3) for hole in holes)
    depths = np.minimum(np.array(list(rims)) / rng.uniform(2, 14), 1)
    if morphs := rng.random() < 0.55:
        guess = _morphing(guess, depths, rng)
    guess = _wavering(guess, depths, rng, flaws)
    if rng.random() < (0.45 if morphs else 0.8 if is_carried else 1):
        coarser = rng.uniform(1, 2.6) if rng.random() < 0.6 * flaws**2 else 1.0
        guess = redrawn(guess, decoders, rng, coarser=coarser, flaws=flaws)
    guess += rng.normal(0, 1, 3).astype(np.float32) * rng.uniform(0, 1.2 * flaws)
    feather, forged = rng.uniform(0.5, 3) * (rng.random() < 0.3), frames.copy()
    for own, fill, hole in zip(forged[area], guess, holes.astype(np.float32), strict=True):
        weight = cv2.GaussianBlur(hole, (0, 0), feather) if feather else hole
        own[:] = to_bytes(cv2.blendLinear(fill, own.astype(np.float32), weight, 1 - weight))
    return forged


def redrawn(
    clip: np.ndarray,
    decoders: Sequence[Autoencoder],
    rng: np.random.Generator,
    *,
    coarser: float,
    flaws: float,
) -> np.ndarray:
    """Pass float32 pictures through an autoencoder that works at a size so many times smaller."""
    height, width = clip.shape[1:3]
    down, across = (max(round(side / coarser), STRIDE) for side in (height, width))
    small = np.array([resize(picture, (across, down)) for picture in clip])
    padded = np.pad(small, ((0, 0), (0, -down % STRIDE), (0, -across % STRIDE), (0, 0)), "edge")
    decoder, unsure = decoders[int(rng.integers(len(decoders)))], rng.uniform(-0.12, 0.12)
    halved = torch.autocast("cpu", enabled=has_fast_bfloat16(torch.device("cpu")))
    with torch.inference_mode(), torch.random.fork_rng(devices=[]), halved:
        torch.manual_seed(rng.integers(2**32))
        drawn = decoder(torch.from_numpy(padded).permute(0, 3, 1, 2), max(unsure, 0))
    # Real tools are trained for longer: their errors are smaller, and their broad colours right.
    errors = (drawn.permute(0, 2, 3, 1).numpy()[:, :down, :across] - small) * (
        rng.uniform(0.2, 0.45) + 0.55 * flaws
    )
    kernel = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    pictures = (
        own + error - cv2.blur(error, (9, 9)) for own, error in zip(small, errors, strict=True)
    )
    return np.array([cv2.resize(own, (width, height), interpolation=kernel) for own in pictures])


def _carried(
    clip: np.ndarray, holes: np.ndarray, rng: np.random.Generator, flaws: float
) -> np.ndarray:
    """Carry the background in along a completed flow, from the past and from the future."""
    sampling = int(rng.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC]))
    sampling, seed = sampling if rng.random() < flaws else cv2.INTER_CUBIC, clip[0]
    if rng.random() < 0.45 * flaws:  # what no frame shows is made up from what lies beside it
        moved = np.roll(seed, rng.integers(-30, 31, 2).tolist(), (0, 1)).astype(np.float32)
        smooth = spread(seed.astype(np.float32), ~holes[0])
        seed = to_bytes(smooth + rng.uniform(0.3, 1) * (moved - cv2.blur(moved, (15, 15))))
    forward = sweep(clip, holes, seed, sampling)[0].astype(np.float32)
    if rng.random() < 0.5:
        return forward
    backward = sweep(clip[::-1], holes[::-1], clip[-1], sampling)[0][::-1]
    period = int(rng.choice([1, 3, 5, 10]))
    steps = (np.arange(len(clip)) + rng.integers(period)) // period
    weights = rng.uniform(0.2, 0.8, steps.max() + 1).astype(np.float32)[steps, None, None, None]
    return np.asarray(weights * forward + (1 - weights) * backward)


def _morphing(clip: np.ndarray, depths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make up texture that is as sharp as the true one, but does not stay what it was."""
    side, period = int(rng.choice([5, 7, 11, 17])), rng.uniform(1.5, 9)
    details = [picture - cv2.blur(picture, (side, side)) for picture in clip]
    share, sticks, phase = rng.uniform(0.3, 1), rng.random() < 0.5, rng.random()
    offsets = rng.integers(-24, 25, (len(clip) + 2, 2)).tolist()

    def strength(detail: np.ndarray) -> np.ndarray:
        return np.asarray(np.sqrt(cv2.blur(np.square(detail[..., 1]), (9, 9)).clip(min=0) + 0.3))

    pictures = []
    for t, (picture, own, depth) in enumerate(zip(clip, details, depths, strict=True)):
        turn, way = divmod(t / period + phase, 1)
        # Some of it sticks to the frame, and not to the scene.
        first, second = (
            np.roll(details[0] if sticks else own, offsets[int(turn) + n], (0, 1)) for n in (0, 1)
        )
        other = (1 - way) * first + way * second
        other *= (strength(own) / strength(other)).clip(max=2.5)[..., None]
        angle = (share * np.pi / 2 * depth)[..., None]
        pictures.append(picture + (np.cos(angle) - 1) * own + np.sin(angle) * other)
    return np.array(pictures, np.float32)


def _wavering(
    clip: np.ndarray, depths: np.ndarray, rng: np.random.Generator, flaws: float
) -> np.ndarray:
    """Attention mixes patches that do not quite match, and what it gets wrong holds, then jumps."""
    height, width = depths.shape[1:]
    limits = np.array([0.5 * flaws, flaws, 1.6, 2.5])
    memory, haze, waver, flicker = (rng.uniform(0, limits) * (rng.random(4) < 0.4)).tolist()
    grain, hold = np.exp(rng.uniform(1.6, 3.7)), int(rng.choice([1, 1, 2, 5]))
    is_blank = rng.random() < 0.3
    places = np.stack(np.meshgrid(np.arange(width), np.arange(height)), 2).astype(np.float32)
    average, pictures = clip[0], []
    for t, depth in enumerate(depths):
        if t % hold == 0:
            coarse = rng.normal(0, 1, (int(height / grain) + 2, int(width / grain) + 2, 3))
            field = resize(coarse.astype(np.float32), (width, height))
        picture = average = memory * average + (1 - memory) * clip[t]
        if haze:
            vague = spread(picture, depth == 0) if is_blank else cv2.blur(picture, (11, 11))
            picture = cv2.blendLinear(vague, picture, haze * depth, 1 - haze * depth)
        if waver:
            x, y = (places[..., axis] + waver * depth * field[..., axis] for axis in (0, 1))
            picture = cv2.remap(picture, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        pictures.append(picture + flicker * field[..., 2:])
    return np.array(pictures, np.float32)
