"""How many frames a cut took out: roughly from the motion, and to the frame from a beat."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lbp_torch.core.results import MissingFrames
from lbp_torch.detectors.continuity.beats import MIN_CLARITY
from lbp_torch.detectors.continuity.chapters import Chapter
from lbp_torch.detectors.continuity.gap_network import GAPS

_LENGTHS = np.arange(1, 3000)
_EDGES = np.r_[GAPS[1:], 320] - 0.5  # the last class is open, and fades beyond this
_BEAT_ERROR_FRAMES, _WRONG_BEAT = 1.0, 0.04
# The network is surer of real footage than of its drills. These three are by cross-validation.
_SHARPENING, _LEFT_OUT, _MAX_WIDTH = 1.4, 0.05, 0.9


class Slip(NamedTuple):
    """A beat only knows a cut's length modulo its own period."""

    frames: float
    period: float


def slips_at(chapter: Chapter, frame: int) -> dict[str, Slip]:
    plain = {
        name: beat for name, beat in chapter.beats.items() if beat.clarity[frame] > MIN_CLARITY
    }
    return {name: Slip(beat.missing(frame), beat.period) for name, beat in plain.items()}


def missing_frames(logits: np.ndarray, slips: Iterable[Slip]) -> MissingFrames | None:
    """Take the logits of ``GAPS``. Return None if the range would be too wide to help."""
    densities = _SHARPENING * (logits[1:] - logits[1:].max()) - np.log(np.diff(np.log(_EDGES)))
    middles = np.log(_EDGES[1:] + _EDGES[:-1]) - np.log(2)
    chances = np.exp(np.interp(np.log(_LENGTHS), middles, densities)) / _LENGTHS
    chances *= np.minimum(_EDGES[-1] / _LENGTHS, 1)
    for lost, period in slips:
        off = (_LENGTHS - lost + period / 2) % period - period / 2
        fits = np.exp(-np.square(off / _BEAT_ERROR_FRAMES) / 2)
        chances *= _WRONG_BEAT + fits / fits.mean()
    shares = np.array([_LEFT_OUT, 0.5, 1 - _LEFT_OUT]) * chances.sum()
    low, estimate, high = _LENGTHS[np.searchsorted(chances.cumsum(), shares)].tolist()
    if high - low > _MAX_WIDTH * estimate:
        return None
    return MissingFrames(estimate=estimate, low=low, high=high)
