"""Compare two files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from lbp_torch.comparison.alignment import UNMATCHED, Alignment, align
from lbp_torch.comparison.alterations import Alteration, alterations
from lbp_torch.comparison.faint import Hold, holds
from lbp_torch.comparison.probes import Probes, probe
from lbp_torch.comparison.residuals import residuals_of
from lbp_torch.comparison.thumbnails import Grid, Thumbnails, read_thumbnails
from lbp_torch.core.comparisons import Comparison, Copy, Difference
from lbp_torch.core.errors import InputError, MediaError
from lbp_torch.core.hashing import file_sha256
from lbp_torch.core.results import Box
from lbp_torch.core.version import __version__
from lbp_torch.media.index import FileIndex, read_index
from lbp_torch.media.still import is_still

_ROLES = ("questioned copy", "reference")
_OTHER_SHAPE, _OTHER_SECONDS = 0.03, 0.4


@torch.inference_mode()
def compare_files(
    questioned: Path, reference: Path, progress: Callable[[float], None] = lambda _: None
) -> Comparison:
    paths = questioned, reference
    indices = [_index(path, role) for path, role in zip(paths, _ROLES, strict=True)]
    grid = Grid.shared_by(*(index.main.opening().geometry for index in indices))
    done, total = 0, sum(index.main.frame_count for index in indices)

    def watch(frames: int) -> None:
        nonlocal done
        progress((done := done + frames) / max(total, done))

    own, theirs = (read_thumbnails(index.main, grid, watch) for index in indices)
    probes = probe(own, theirs)
    alignment = align(own, theirs, probes)
    matches = alignment.matches
    residuals = residuals_of(own, theirs, matches, probes.levels)
    altered = alterations(residuals, held := list(holds(residuals)))
    return Comparison(
        version=__version__,
        questioned=_copy(questioned, own),
        reference=_copy(reference, theirs),
        missing=[_difference(theirs, frames, after) for frames, after in alignment.missing],
        added=[
            _difference(own, frames, int(matches[: frames.start].max(initial=UNMATCHED)) + 1)
            for frames in _unmatched(matches)
        ],
        altered=[
            _difference(
                own,
                range(a.start, a.stop),
                int(matches[a.start]),
                grid.box_of(a.blocks, own.geometry),
            )
            for a in altered
        ],
        notes=_notes(indices, (own, theirs), probes, alignment) + _hold_notes(held, altered),
        shown=[(one.plainest, int(matches[one.plainest])) for one in altered],
    )


def _index(path: Path, role: str) -> FileIndex:
    if not path.is_file():
        raise InputError(f"the {role} {path} is not a file")
    try:
        if is_still(path):
            raise MediaError("It is a photo, and only videos are compared.")
        index = read_index(path)
        index.main.opening()
    except MediaError as error:
        raise InputError(f"cannot compare the {role} {path}. {error}") from error
    return index


def _copy(path: Path, thumbnails: Thumbnails) -> Copy:
    return Copy(
        path=str(path),
        sha256=file_sha256(path),
        frames=len(thumbnails),
        width=thumbnails.geometry.width,
        height=thumbnails.geometry.height,
        duration_seconds=float(thumbnails.seconds[-1]),
    )


def _difference(copy: Thumbnails, frames: range, other: int, box: Box | None = None) -> Difference:
    return Difference(
        start_frame=int(frames[0]),
        end_frame=int(frames[-1]),
        start_seconds=float(copy.seconds[frames[0]]),
        end_seconds=float(copy.seconds[frames[-1]]),
        other_frame=other,
        box=box,
    )


def _unmatched(matches: np.ndarray) -> list[range]:
    edges = np.flatnonzero(np.diff(np.r_[False, matches == UNMATCHED, False]))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def _notes(
    indices: list[FileIndex],
    copies: tuple[Thumbnails, Thumbnails],
    probes: Probes,
    alignment: Alignment,
) -> list[str]:
    notes = []
    for role, index, copy in zip(_ROLES, indices, copies, strict=True):
        notes += [f"The {role}: {problem}" for problem in (*index.problems, *copy.problems)]
        if len(index.examined) > 1:
            notes.append(f"Only the {role}'s main video stream, {index.main.index}, was compared.")
    own, theirs = (copy.geometry.width / copy.geometry.height for copy in copies)
    if abs(own / theirs - 1) > _OTHER_SHAPE:
        notes.append(
            "The pictures have different shapes, and one was stretched to fit the other. A crop "
            "or added bars make everything differ."
        )
    if not probes.are_related:
        notes.append("No frame of the questioned copy looks like any of the reference.")
    if probes.is_regraded:
        notes.append("The brightness or contrast differs throughout. That was allowed for.")
    if alignment.by_the_clock:
        notes.append(
            "The copies' frames are timed differently, so they were matched by the clock. Single "
            "frames that a change of rate drops or repeats are not listed."
        )
    elif (times := _times_shown(*copies, alignment.matches)).size:
        slips = np.r_[0, np.cumsum(times[0] - times[1])]
        if np.ptp(slips) > _OTHER_SECONDS:
            notes.append(
                f"The frames that match are timed differently: they last {times[0].sum():.1f} s in "
                f"the questioned copy and {times[1].sum():.1f} s in the reference, and drift apart "
                f"by up to {np.ptp(slips):.1f} s."
            )
    return notes


def _hold_notes(held: list[Hold], altered: list[Alteration]) -> list[str]:
    return [
        f"The questioned copy holds its picture from frame {frames[0]} to {frames[-1]}, while the "
        "reference's noise goes on. Nothing that moves is hidden. A freeze does that, and so does "
        "an encoder that is short of bits."
        for frames, is_odd in held
        if is_odd
        and not any(own.start < frames.stop and frames.start < own.stop for own in altered)
    ]


def _times_shown(questioned: Thumbnails, reference: Thumbnails, matches: np.ndarray) -> np.ndarray:
    """How long each copy shows the frames after which both go on to the same one."""
    frames = np.flatnonzero((np.diff(matches) == 1) & (matches[:-1] != UNMATCHED))
    return np.stack(
        [np.diff(questioned.seconds)[frames], np.diff(reference.seconds)[matches[frames]]]
    )
