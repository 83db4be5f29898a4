"""Fit the user's mask, region and faces to a stream's picture."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from lbp_torch.core.boxes import touches
from lbp_torch.core.errors import MediaError, SettingsError
from lbp_torch.core.results import Status
from lbp_torch.detectors.protocol import Scope
from lbp_torch.media.geometry import Geometry
from lbp_torch.media.mask_image import read_mask

_ASPECT_TOLERANCE = 0.02


def read_ignore_mask(path: Path) -> Tensor:
    ignore = read_mask(path)
    if ignore.all() or not ignore.any():
        raise SettingsError(
            f"the mask {path} marks {'everything' if ignore.any() else 'nothing'}: paint what "
            "to ignore white, on black or on a transparent background"
        )
    return ignore


def check_fits(scope: Scope, geometry: Geometry) -> None:
    picture = f"{geometry.width}x{geometry.height} picture"
    if scope.ignore is not None and not have_one_shape(
        scope.ignore.shape[::-1], (geometry.width, geometry.height)
    ):
        height, width = scope.ignore.shape
        raise MediaError(
            f"The ignore mask is {width}x{height}, a different shape from this {picture}, so it "
            "cannot be placed.",
            Status.REFUSED,
        )
    if scope.region and not touches((0, 0, geometry.width, geometry.height), scope.region):
        raise MediaError(
            f"The region {list(scope.region)} lies outside this {picture}. It is x, y, width and "
            "height, in the picture as it is displayed.",
            Status.REFUSED,
        )


def for_other_stream(scope: Scope) -> Scope:
    """The user drew on the main picture. On another camera's, that would hide the wrong things."""
    return replace(scope, ignore=None, region=None, faces=None)


def have_one_shape(first: Sequence[int], second: Sequence[int]) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= _ASPECT_TOLERANCE
