"""Frames as the networks take them. A clip's survey keeps those that will surely be wanted."""

from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

from lbp_torch.detectors.budget import is_clip
from lbp_torch.detectors.examined import reduced, reduction_for
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.inpainting.glimpses import LAGS
from lbp_torch.detectors.removal.inpainting.moments import moments_of_clip
from lbp_torch.media.frames import Colour, FrameBatch
from lbp_torch.media.geometry import Geometry


class Picture(NamedTuple):
    number: int
    pixels: Tensor
    """``(3, H, W)`` uint8 RGB, upright and at the examined size."""
    shown: Geometry
    reduction: int


def picture_of(number: int, colour: Colour, geometry: Geometry) -> Picture:
    shown = geometry.upright
    factor = reduction_for(shown.stored_width, shown.stored_height)
    is_plain = shown == Geometry.plain(shown.width, shown.height)
    rgb = colour() if is_plain else colour(stretched=False)
    return Picture(number, reduced(rgb.permute(2, 0, 1).contiguous(), factor), shown, factor)


class PictureSurvey:
    """It takes a clip for one shot. If that is wrong, the second look decodes what it needs."""

    def __init__(self, scope: Scope) -> None:
        frames = range(scope.start_frame, scope.start_frame + scope.frame_count)
        moments = moments_of_clip([frames]) if is_clip(scope) else []
        self._wanted = {moment + lag for moment in moments for lag in LAGS}

    def update(self, batch: FrameBatch) -> Iterator[Picture]:
        for number, colour in enumerate(batch.colours, batch.start_frame):
            if number in self._wanted:
                yield picture_of(number, colour, batch.geometry)
