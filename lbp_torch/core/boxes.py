"""Boxes of x, y, width and height."""

from collections.abc import Sequence

from lbp_torch.core.results import Box


def enclosing_box(boxes: Sequence[Box]) -> Box:
    x, y = (min(box[i] for box in boxes) for i in (0, 1))
    right, bottom = (max(box[i] + box[i + 2] for box in boxes) for i in (0, 1))
    return x, y, right - x, bottom - y


def intersection(first: Box, second: Box) -> Box:
    """Its width or height is 0 if the two do not meet."""
    x, y = (max(first[i], second[i]) for i in (0, 1))
    right, bottom = (min(first[i] + first[i + 2], second[i] + second[i + 2]) for i in (0, 1))
    return x, y, max(right - x, 0), max(bottom - y, 0)


def area(box: Box) -> int:
    return box[2] * box[3]


def iou(first: Box, second: Box) -> float:
    shared = area(intersection(first, second))
    return shared / (area(first) + area(second) - shared)


def touches(box: Box, region: Box | None) -> bool:
    """No region stands for the whole picture."""
    return region is None or area(intersection(box, region)) > 0


def scaled(box: Box, zoom: float) -> Box:
    x, y, width, height = (int(value * zoom) for value in box)
    return x, y, max(width, 1), max(height, 1)
