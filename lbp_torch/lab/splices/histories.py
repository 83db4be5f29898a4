"""What happens to a photo before a forger gets it, and after."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from lbp_torch.core.results import Box
from lbp_torch.lab.video import resize, to_bytes

SAVINGS = {"lossless": 0.1, "jpeg": 0.33, "cropped": 0.1, "resized": 0.47}
"""How a result is saved and shared, with each one's share."""


class Camera(NamedTuple):
    noise: float
    """In grey levels, at mid grey."""
    chroma_blur: float
    sharpening: float
    quality: int
    subsampling: int
    """As Pillow numbers it."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Camera":
        return cls(
            noise=float(np.exp(rng.uniform(np.log(0.7), np.log(7)))),
            chroma_blur=rng.uniform(0.3, 2.5),
            sharpening=rng.uniform(0, 1),
            quality=int(rng.integers(76, 99)),
            subsampling=int(rng.choice(3, p=[0.15, 0.4, 0.45])),
        )

    def photograph(self, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Take RGB through a noisy Bayer sensor, the camera's filters and its JPEG."""
        mosaic = scene[..., 1].astype(np.float32)
        mosaic[::2, ::2], mosaic[1::2, 1::2] = scene[::2, ::2, 0], scene[1::2, 1::2, 2]
        # After the gamma curve, noise is strongest in the darker middle tones.
        levels = self.noise * np.sqrt(mosaic / 128 + 0.02) * (1.5 - mosaic / 256)
        mosaic += levels * rng.standard_normal(mosaic.shape, np.float32)
        rgb = cv2.cvtColor(to_bytes(mosaic), cv2.COLOR_BayerRGGB2RGB_EA)
        luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
        soft = cv2.GaussianBlur(luma, (0, 0), 1)
        planes = [
            cv2.addWeighted(luma, 1 + self.sharpening, soft, -self.sharpening, 0),
            *(cv2.GaussianBlur(plane, (0, 0), self.chroma_blur) for plane in chroma),
        ]
        rgb = cv2.cvtColor(cv2.merge(planes), cv2.COLOR_YCrCb2RGB)
        return decoded(_jpeg(rgb, self.quality, self.subsampling))


class Website(NamedTuple):
    """It shows photos small, sharp and coarsely compressed."""

    sharpening: float
    quality: int

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Website":
        return cls(sharpening=rng.uniform(0, 0.9), quality=int(rng.integers(68, 96)))

    def photograph(self, scene: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        soft = cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.5, 1))
        sharp = cv2.addWeighted(scene, 1 + self.sharpening, soft, -self.sharpening, 0)
        return decoded(_jpeg(sharp, self.quality, 2))


def defocused(picture: np.ndarray, faces: Sequence[Box], rng: np.random.Generator) -> np.ndarray:
    """As a wide lens does: blur the background, and perhaps some of the people but the first."""
    near = np.zeros(picture.shape[:2], np.float32)
    for x, y, width, height in [faces[0], *(face for face in faces[1:] if rng.random() < 0.75)]:
        for down, size in ((0.4, (1.6, 1.7)), (3, (3, 4.6))):
            centre = x + width / 2, y + down * height
            cv2.ellipse(near, (centre, (size[0] * width, size[1] * height), 0), [1], -1)
    soft = cv2.blur(near, (faces[0][2] // 4, faces[0][2] // 4))
    return cv2.blendLinear(
        picture, cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.6, 3)), soft, 1 - soft
    )


class Saved(NamedTuple):
    file: bytes
    suffix: str
    scale: float
    origin: np.ndarray
    """The x and y that were cropped away, before scaling."""


def saved(
    picture: np.ndarray,
    saving: str,
    min_scale: float,
    rng: np.random.Generator,
    *,
    coarser: int = 0,
) -> Saved:
    origin, scale = np.zeros(2, int), 1.0
    if saving == "lossless":
        file = io.BytesIO()
        Image.fromarray(picture).save(file, "PNG", compress_level=1)
        return Saved(file.getvalue(), ".png", scale, origin)
    if saving == "cropped":
        origin = rng.integers(1, 8, 2)
        picture = picture[origin[1] :, origin[0] :]
    elif saving == "resized":
        if rng.random() < 0.3:
            picture = decoded(_jpeg(picture, int(rng.integers(85, 98)), 2))
        scale = float(np.exp(rng.uniform(np.log(min(max(min_scale, 0.5), 1.1)), np.log(1.2))))
        picture = resize(
            picture, (round(picture.shape[1] * scale), round(picture.shape[0] * scale))
        )
    quality = int(rng.integers(75, 96) if saving == "resized" else rng.integers(82, 98)) - coarser
    return Saved(_jpeg(picture, quality, 2 * int(rng.random() < 0.8)), ".jpg", scale, origin)


def decoded(file: bytes) -> np.ndarray:
    return np.array(Image.open(io.BytesIO(file)))


def _jpeg(picture: np.ndarray, quality: int, subsampling: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return file.getvalue()
