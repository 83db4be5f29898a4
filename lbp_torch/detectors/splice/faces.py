"""Find faces with MTCNN (Zhang et al. 2016), whose weights come with facenet-pytorch."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.results import Box

LEAST_WIDTH = 28
MOST_FACES = 40
_NETWORK_FACE = 20  # the picture is shrunk until the smallest face wanted is this wide
_PHOTO_FACES_ACROSS, _VIDEO_FACES_ACROSS = 36, 16
_LEAST_CONFIDENCE = 0.97


def find_faces(rgb: Tensor, *, still: bool) -> list[Box]:
    """Return the largest faces in ``(H, W, 3)`` uint8, from left to right."""
    height, width = rgb.shape[:2]
    # The cost follows the number of places where a face could be, and video has many frames.
    across = _PHOTO_FACES_ACROSS if still else _VIDEO_FACES_ACROSS
    least = max(LEAST_WIDTH * 1.1, (width * height) ** 0.5 / across / 1.2)
    size = [round(side * _NETWORK_FACE / least) for side in (height, width)]
    if min(size) <= _NETWORK_FACE:
        return []
    small = shrink(rgb.permute(2, 0, 1), size).permute(1, 2, 0)
    found, confidences = face_network(rgb.device).detect(small)
    boxes = []
    for corners, confidence in zip([] if found is None else found, confidences, strict=False):
        left, top, right, bottom = (round(value * width / size[1]) for value in corners)
        x, y = max(left, 0), max(top, 0)
        box = x, y, min(right, width) - x, min(bottom, height) - y
        whole = box[2] * box[3] > 0.85 * (right - left) * (bottom - top)
        if confidence >= _LEAST_CONFIDENCE and box[2] >= LEAST_WIDTH and whole:
            boxes.append(box)
    return sorted(sorted(boxes, key=lambda box: -box[2])[:MOST_FACES])


def shrink(picture: Tensor, size: list[int]) -> Tensor:
    """Resize ``(3, H, W)`` uint8 with antialiasing."""
    # Only the CPU has a kernel for bytes, where it is far the faster.
    source = picture if picture.is_cpu else picture.float()
    resized = functional.interpolate(source[None], size, mode="bilinear", antialias=True)[0]
    return resized if picture.is_cpu else resized.round().byte()


@cache
def face_network(device: torch.device) -> Any:
    from facenet_pytorch import MTCNN  # slow to import

    with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
        network = MTCNN(min_face_size=_NETWORK_FACE, thresholds=[0.7, 0.8, 0.8], device=device)
    # A CPU pools far faster with the channels innermost.
    return network.eval().to(memory_format=torch.channels_last)
