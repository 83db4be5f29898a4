"""A box, blur or mosaic that is there all the time. It may be the recorder's own: only a note."""

import numpy as np

from lbp_torch.core.results import Note
from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.examined import reduced
from lbp_torch.detectors.protocol import SecondLook
from lbp_torch.detectors.removal.cover_ups.anomalies import LOG_DETAIL
from lbp_torch.detectors.removal.cover_ups.closeup import detail
from lbp_torch.detectors.removal.cover_ups.history import Shot
from lbp_torch.detectors.removal.cover_ups.seams import sides
from lbp_torch.detectors.removal.cover_ups.traces import Trace
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, best_rect

_MIN_FRAMES = 100  # each shot costs a read from the key frame before it
_SAMPLES, _RECTS_TRIED = 24, 4
_MIN_BELOW_PICTURE = 0.4  # in log detail
_MIN_SIDE_PIXELS, _MIN_SIDES_SEEN = 24, 3
_REACH_PIXELS = 20
_MIN_STRAIGHT_SHARE = 0.6


def fixed_region(look: SecondLook, shot: Shot, hidden: np.ndarray) -> Note | None:
    """``hidden`` blocks are not to be reported."""
    if shot.frames < _MIN_FRAMES:
        return None
    usual = LOG_DETAIL[quantile(shot.sample(0, shot.frames, _SAMPLES)[:, Trace.DETAIL], 0.9)]
    gains = (np.median(usual) - _MIN_BELOW_PICTURE - usual).clip(max=0.5)
    gains[hidden] = -1
    frames = look.chosen_frames([shot.start_frame + offset for offset in (0, 8, 16)])
    if not (
        pictures := [reduced(frame.luma[None])[0].numpy().astype(np.int16) for frame in frames]
    ):
        return None
    fine = detail(np.array(pictures)).mean(0)
    for _ in range(_RECTS_TRIED):  # a clear sky or a bar may come first
        rect, mass = best_rect(gains)
        if mass > 0 and _is_cut_out(fine, rect.scaled(shot.cell_size // shot.reduction)):
            return _note(shot, rect)
        rect.of(gains)[:] = -1
    return None


def _is_cut_out(fine: np.ndarray, rect: Rect) -> bool:
    """Whether detail stops dead along a straight line on every side."""
    shares = []
    for strip, edge in sides(fine, rect):
        near = strip[:, max(edge - _REACH_PIXELS, 0) : edge + _REACH_PIXELS]
        within = near[:, 4:] + near[:, 3:-1] + near[:, 2:-2]
        shares.append((near[:, :-4] > within + 2).mean(0).max())
    large = min(rect.bottom - rect.top, rect.right - rect.left) >= _MIN_SIDE_PIXELS
    return large and len(shares) >= _MIN_SIDES_SEEN and min(shares) > _MIN_STRAIGHT_SHARE


def _note(shot: Shot, rect: Rect) -> Note:
    x, y, width, height = shot.displayed(rect, shot.cell_size)
    return Note(
        kind="fixed_region",
        start_frame=shot.start_frame,
        end_frame=shot.start_frame + shot.frames - 1,
        start_seconds=shot.seconds(0),
        end_seconds=shot.seconds(shot.frames - 1),
        text=(
            f"The {width}x{height} region at {x},{y} is blank or blurred throughout, with straight "
            "edges. It may be the recorder's own privacy mask."
        ),
    )
