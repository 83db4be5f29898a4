"""Find the faces that are large and clear enough to examine."""

from torch import Tensor
from torch.nn import functional

from lbp_torch.core.results import Box
from lbp_torch.detectors.splice.mtcnn import MIN_FACE, detect

MIN_WIDTH = 28
MAX_FACES = 40
_PHOTO_FACES_ACROSS, _VIDEO_FACES_ACROSS = 36, 16
_MIN_CONFIDENCE, _LIKELY = 0.97, 0.9


def find_faces(rgb: Tensor, *, still: bool) -> list[Box]:
    """Return the largest faces in ``(H, W, 3)`` uint8, from left to right."""
    return find_and_count_faces(rgb, still=still)[0]


def find_and_count_faces(rgb: Tensor, *, still: bool) -> tuple[list[Box], int]:
    """The count takes in those that are too small, too unclear or too many to examine."""
    height, width = rgb.shape[:2]
    # The cost follows the number of places where a face could be, and video has many frames.
    across = _PHOTO_FACES_ACROSS if still else _VIDEO_FACES_ACROSS
    least = max(MIN_WIDTH * 1.1, (width * height) ** 0.5 / across / 1.2)
    size = [round(side * MIN_FACE / least) for side in (height, width)]
    if min(size) <= MIN_FACE:
        return [], 0
    found, confidences = detect(shrink(rgb.permute(2, 0, 1), size))
    boxes = []
    for corners, confidence in zip(found.tolist(), confidences.tolist(), strict=True):
        left, top, right, bottom = (round(value * width / size[1]) for value in corners)
        x, y = max(left, 0), max(top, 0)
        box = x, y, min(right, width) - x, min(bottom, height) - y
        whole = box[2] * box[3] > 0.85 * (right - left) * (bottom - top)
        if confidence >= _MIN_CONFIDENCE and box[2] >= MIN_WIDTH and whole:
            boxes.append(box)
    return sorted(sorted(boxes, key=lambda box: -box[2])[:MAX_FACES]), int(
        (confidences >= _LIKELY).sum()
    )


def shrink(picture: Tensor, size: list[int]) -> Tensor:
    """Resize ``(3, H, W)`` uint8 with antialiasing. Only the CPU does this in whole bytes."""
    resized: Tensor = functional.interpolate(picture[None], size, mode="bilinear", antialias=True)
    return resized[0]
