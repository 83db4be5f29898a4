"""Small synthetic videos."""

import av
import cv2
import numpy as np
from skimage import data


def texture(height, width, seed=0):
    return np.random.default_rng(seed).integers(40, 216, (height, width))


def noisy_frames(count, height=96, width=128, *, seed=0, path=None, noise=6):
    """A textured scene under noise that the paper's rule passes; `path` holds (x, y) per frame."""
    rng = np.random.default_rng(seed + 1)
    scene = texture(height + 64, width + 64, seed)
    path = np.zeros((count, 2), int) if path is None else path
    views = [scene[32 + y : 32 + y + height, 32 + x : 32 + x + width] for x, y in path]
    return (
        (np.stack(views) + rng.normal(0, noise, (count, height, width))).clip(0, 255).astype("u1")
    )


def with_flicker(frames, rows=slice(24, 56), columns=slice(64, 104), times=slice(10, 30)):
    """Fill a box afresh in each frame, as texture synthesis does."""
    forged = frames.copy()
    region = forged[times, rows, columns]
    region[:] = np.random.default_rng(9).integers(40, 216, region.shape)
    return forged


def write_video(path, frames, codec="libx264", **options):
    with av.open(str(path), "w") as container:
        height, width = frames.shape[1:3]
        stream = container.add_stream(codec, 25, options, width=width, height=height)
        for frame in frames:
            layout = "gray" if frame.ndim == 2 else "rgb24"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=layout)))
        container.mux(stream.encode())
    return path


def filmed(count, *, forged=range(0), noise=2.0, shake=0, seed=0):
    """A photograph through a noisy camera, 288x352 grey, with a frozen patch in `forged` frames."""
    rng = np.random.default_rng(seed)
    photograph = data.astronaut()[..., 1] * 0.8 + 25
    patch = (photograph + rng.normal(0, noise, photograph.shape))[250:330, 200:296]
    frames = []
    for t in range(count):
        scene = photograph + rng.normal(0, noise, photograph.shape)
        if t in forged:
            scene[250:330, 200:296] = patch
        x, y = 80 + rng.integers(-shake, shake + 1, 2)
        frames.append(scene[y : y + 288, x : x + 352])
    return np.stack(frames).round().clip(0, 255).astype("u1")


PATCH = np.s_[170:250, 120:216]
"""Where `filmed` puts its patch when the camera is still."""

REGION = np.s_[40:88, 64:112]
"""A part of `tripod`'s view."""


def tripod(count, *, walker=False, seed=0):
    """A 128x96 view under sensor noise, perhaps with something wandering through it."""
    rng = np.random.default_rng(seed)
    scene = data.camera()[100:196, 180:308] * 0.7 + 30
    frames = scene + 3 * rng.standard_normal((count, 96, 128), np.float32)
    if walker:
        place, speed = np.array([30.0, 40.0]), np.zeros(2)
        for frame in frames:
            speed = 0.8 * speed + rng.normal(0, 1.2, 2)
            place = (place + speed).clip(10, 85)
            cv2.circle(frame, place.round().astype(int).tolist(), 9, 240, -1)
    return frames.round().clip(0, 255).astype("u1")


def group(count, foreign=None, seed=0):
    """Copies of one portrait side by side, one of them from a softer photograph, in lamplight."""
    rng, portraits = np.random.default_rng(seed), []
    for index in range(count):
        portrait = data.astronaut()[20:240, 120:330] * rng.uniform(0.88, 0.95)
        if index == foreign:
            from_the_side = np.linspace(0.7, 1.3, 210)[:, None] * (1.2, 0.97, 0.5)
            portrait = cv2.GaussianBlur(portrait[:, ::-1], (0, 0), 1.5) * from_the_side
        portraits.append(portrait + rng.normal(0, 1.5, portrait.shape))
    return np.hstack(portraits).round().clip(0, 255).astype("u1")
