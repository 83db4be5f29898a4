"""Find faces with MTCNN (Zhang et al. 2016), whose weights come with facenet-pytorch."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.core.results import Box

MIN_WIDTH = 28
MAX_FACES = 40
_NETWORK_FACE = 20  # the picture is shrunk until the smallest face wanted is this wide
_PHOTO_FACES_ACROSS, _VIDEO_FACES_ACROSS = 36, 16
_MIN_CONFIDENCE = 0.97


def find_faces(rgb: Tensor, *, still: bool, device: torch.device | str = "cpu") -> list[Box]:
    """Return the largest faces in ``(H, W, 3)`` uint8, from left to right."""
    height, width = rgb.shape[:2]
    # The cost follows the number of places where a face could be, and video has many frames.
    across = _PHOTO_FACES_ACROSS if still else _VIDEO_FACES_ACROSS
    least = max(MIN_WIDTH * 1.1, (width * height) ** 0.5 / across / 1.2)
    size = [round(side * _NETWORK_FACE / least) for side in (height, width)]
    if min(size) <= _NETWORK_FACE:
        return []
    small = shrink(rgb.permute(2, 0, 1), size).permute(1, 2, 0)
    found, confidences = face_network(torch.device(device)).detect(small)
    boxes = []
    for corners, confidence in zip([] if found is None else found, confidences, strict=False):
        left, top, right, bottom = (round(value * width / size[1]) for value in corners)
        x, y = max(left, 0), max(top, 0)
        box = x, y, min(right, width) - x, min(bottom, height) - y
        whole = box[2] * box[3] > 0.85 * (right - left) * (bottom - top)
        if confidence >= _MIN_CONFIDENCE and box[2] >= MIN_WIDTH and whole:
            boxes.append(box)
    return sorted(sorted(boxes, key=lambda box: -box[2])[:MAX_FACES])


def shrink(picture: Tensor, size: list[int]) -> Tensor:
    """Resize ``(3, H, W)`` uint8 with antialiasing. Only the CPU does this in whole bytes."""
    resized: Tensor = functional.interpolate(picture[None], size, mode="bilinear", antialias=True)
    return resized[0]


@cache
def face_network(device: torch.device) -> Any:
    from facenet_pytorch import MTCNN  # slow to import

    with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
        finder = MTCNN(min_face_size=_NETWORK_FACE, thresholds=[0.7, 0.8, 0.8]).eval()
    # Only the three networks go to the device. MTCNN's bookkeeping would wait for a GPU at every
    # box, and it floors quotients that a GPU rounds otherwise, which moves the faces.
    for network in (finder.pnet, finder.rnet, finder.onet):
        network.to(device, memory_format=torch.channels_last)  # a CPU pools far faster so
        network.register_forward_pre_hook(lambda _, given: given[0].to(device))
        network.register_forward_hook(lambda _, __, outputs: tuple(out.cpu() for out in outputs))
        # Sure faces all score nearly 1, where the last digit decides which of two boxes stays.
        (softmax,) = (part for part in network.children() if isinstance(part, torch.nn.Softmax))
        softmax.register_forward_pre_hook(lambda _, given: given[0].cpu())
    return finder
