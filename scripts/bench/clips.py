"""The benchmark's own video."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import torch
from skimage import data

from lbp_torch.media.pyav_reader import PyAVReader


class Size(NamedTuple):
    width: int
    height: int
    bit_rate: int
    frames: int = 300
    is_fixed: bool = False


SIZES = {
    "480p": Size(854, 480, 2_000_000),
    "1080p": Size(1920, 1080, 8_000_000),
    "4K": Size(3840, 2160, 32_000_000, 150),
    "480p-recording": Size(854, 480, 2_000_000, 1500, is_fixed=True),
    "1080p-recording": Size(1920, 1080, 8_000_000, 1500, is_fixed=True),
}


def make_clip(path: Path, size: Size, covered: range = range(0)) -> Path:
    """Write H.264: a photograph with two faces, and fresh noise.

    The camera wanders or, if it is fixed, a thing does. A blur lies over the ``covered`` frames.
    """
    width, height, bit_rate, frames, is_fixed = size
    margin, rng = height // 12, np.random.default_rng(0)
    scene = cv2.resize(
        data.coffee(), (width + 2 * margin, height + 2 * margin), None, 0, 0, cv2.INTER_CUBIC
    )
    side = height // 2
    portrait = cv2.resize(data.astronaut()[:256, 96:352], (side, side), None, 0, 0, cv2.INTER_CUBIC)
    for left in (2 * margin, width - side):
        scene[side // 2 :, left:][:side, :side] = portrait
    thing = cv2.resize(data.rocket(), (side // 3, side // 3), None, 0, 0, cv2.INTER_AREA)
    cv2.setRNGSeed(0)
    place, speed, noise = np.zeros(2), np.zeros(2), np.empty((height, width), np.int16)
    with av.open(path, "w") as container:
        options = {"g": "30", "preset": "veryfast" if is_fixed else "medium"}
        stream = container.add_stream(
            "libx264", 30, options, width=width, height=height, bit_rate=bit_rate
        )
        for number in range(frames):
            speed = 0.9 * speed + rng.normal(0, height / 1500, 2) - 0.002 * place
            place = (place + speed).clip(-margin, margin)
            x, y = (margin + place).astype(int)
            picture = (
                scene[:height, :width] if is_fixed else scene[y : y + height, x : x + width]
            ).copy()
            if is_fixed:
                picture[side + y :, side + 6 * x :][: side // 3, : side // 3] = thing
            planes = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)
            planes[:height] = cv2.add(planes[:height], cv2.randn(noise, 0, 2), dtype=cv2.CV_8U)
            if number in covered:
                box = planes[side : height - margin, side:height]
                box[:] = cv2.blur(box, (15, 15))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())
    return path


def read_luma(path: Path, limit: int) -> torch.Tensor:
    return torch.stack([frame.luma for frame in islice(PyAVReader(path).frames(), limit)])


def decode_only(path: Path, accelerator: av.codec.hwaccel.HWAccel | None = None) -> int:
    with av.open(path, hwaccel=accelerator) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))
