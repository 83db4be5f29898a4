"""How unlike each questioned frame is to the reference, at given offsets in time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.comparison.probes import Probes, sketches
from lbp_torch.comparison.thumbnails import Thumbnails

_UNMATCHED_LEVELS = 30.0
_MAX_SKIPPED_OFFSETS = 48  # it costs less to measure so many than to read again


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """One guess at how the copy was made: frame for frame, or by the clock at another rate."""

    questioned: Thumbnails
    reference: Thumbnails
    probes: Probes
    places: np.ndarray
    """The reference's frame for each questioned one, at an offset of 0."""
    slack: int
    """How many frames later the match may be, since a change of rate rounds times."""
    noise_levels: float = 1.5
    """Less than this is no motion."""

    @cached_property
    def leeway(self) -> int:
        """How many of the reference's frames a change of rate may skip or repeat by itself."""
        return self.slack * (int(np.quantile(np.r_[1, np.diff(self.places)], 0.9)) + 1)

    def distances(self, frames: range, offsets: np.ndarray) -> np.ndarray:
        """Return ``(frames, offsets)`` mean squared differences, less noise. Offsets rise."""
        own = sketches(self.questioned.records.read(frames.start, frames.stop)["luma"])
        # Where nothing moves this leaves zeros, so no encoder's noise can favour an offset.
        background = own[:: len(own) // 9 + 1].median(0).values
        own, levels = self._moving(own - background), self.probes.levels
        wanted = self.places[frames, None, None] + offsets[:, None] + np.arange(self.slack + 1)
        result = np.full(wanted.shape, _UNMATCHED_LEVELS**2, np.float32)
        edges = np.flatnonzero(np.diff(offsets) > _MAX_SKIPPED_OFFSETS) + 1
        for group in np.split(np.arange(len(offsets)), edges):
            numbers = wanted[:, group]
            inside = (numbers >= 0) & (numbers < len(self.reference))
            if not inside.any():
                continue
            read, columns = np.unique(numbers.clip(0, len(self.reference) - 1), return_inverse=True)
            theirs = sketches(self.reference.at(read)["luma"])
            if (levels != np.arange(256)).any():
                theirs = torch.from_numpy(levels).float()[theirs.long()]
            theirs = self._moving(theirs - background)
            apart = torch.addmm(
                _energies(own)[:, None] + _energies(theirs), own, theirs.T, alpha=-2
            )
            squares = apart.clamp_(min=0).div_(own.shape[1]).numpy()
            rows = np.arange(len(own))[:, None, None]
            result[:, group] = np.where(inside, squares[rows, columns], result[:, group])
        return np.asarray(result.min(2))

    def _moving(self, departures: Tensor) -> Tensor:
        return functional.softshrink(departures, self.noise_levels).mul_(self.probes.shown)


def _energies(rows: Tensor) -> Tensor:
    return torch.square(torch.linalg.vector_norm(rows, dim=1))


def pairings(questioned: Thumbnails, reference: Thumbnails, probes: Probes) -> list[Pairing]:
    """By the clock too, unless both copies keep one steady rate."""
    count = len(questioned)
    guesses = [(np.arange(count), 0)]
    if min(count, len(reference)) > 1 and (period := float(np.median(np.diff(reference.seconds)))):
        # Beyond its end, the reference's clock is taken to run on.
        late = (questioned.seconds - reference.seconds[-1]).clip(min=0) / period
        timed = np.interp(questioned.seconds, reference.seconds, np.arange(len(reference))) + late
        if np.abs(timed - np.arange(count)).max() > 0.5:
            guesses.append((np.floor(timed + 1e-3).astype(int), 1))
    return [
        Pairing(questioned=questioned, reference=reference, probes=probes, places=own, slack=slack)
        for own, slack in guesses
    ]
