"""Set the cover-up threshold, and count what it finds, from strengths in unseen scenes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lbp_torch.detectors.removal.calibration import rate_threshold
from lbp_torch.detectors.removal.cover_ups.model import TAIL_SECONDS
from lbp_torch.detectors.removal.cover_ups.search import MIN_LIKELY
from lbp_torch.detectors.tail import Tail
from lbp_torch.lab.cover_ups.corpus import Recording
from lbp_torch.lab.cover_ups.examples import Example
from lbp_torch.lab.cover_ups.innocents import INNOCENTS
from lbp_torch.lab.cover_ups.labels import Label
from lbp_torch.lab.tail import fit_tail

_TAIL_SHARE = 0.01
_NO_EVENT = -4.0  # the strength of a stretch with no candidate
_MAX_INNOCENTS_FLAGGED = 0.01


def tail_of(
    examples: Sequence[Example], strengths: np.ndarray, recordings: Sequence[Recording]
) -> Tail:
    """Simulated innocents are far denser than real ones, so they have a limit of their own."""
    events = defaultdict(list)
    for example, strength in zip(examples, strengths, strict=True):
        key = example.recording.file, example.shot.start_frame, example.event
        events[key].append((strength, example))
    peaks = defaultdict(list)
    for (file, *_), own in events.items():
        likely = max(example.likely for _, example in own)
        if likely > MIN_LIKELY and not any(example.label for _, example in own):
            peaks[file].append(max(strength for strength, _ in own))

    plain = [one for one in recordings if INNOCENTS.keys().isdisjoint(one.conditions)]
    samples = math.ceil(sum(one.seconds for one in plain) / TAIL_SECONDS)
    ordered = np.sort(
        [*(peak for one in plain for peak in peaks[one.file]), *[_NO_EVENT] * samples]
    )
    tail = fit_tail(ordered[-samples:], _TAIL_SHARE)
    twins = [one for one in recordings if not one.edits and INNOCENTS.keys() & one.conditions]
    innocent = [_NO_EVENT, *(max(peaks[one.file], default=_NO_EVENT) for one in twins)]
    shortfall = float(np.quantile(innocent, 1 - _MAX_INNOCENTS_FLAGGED)) - _threshold(tail)
    return replace(tail, start=tail.start + max(shortfall, 0))


def found_by_kind(
    examples: Sequence[Example], strengths: np.ndarray, tail: Tail, recordings: Sequence[Recording]
) -> dict[str, tuple[int, int]]:
    """How many edits were found, and of how many."""
    hits = {
        (example.recording.file, example.edit)
        for example, is_strong in zip(examples, strengths > _threshold(tail), strict=True)
        if is_strong and example.likely > MIN_LIKELY and example.label >= Label.ON_END
    }
    groups = defaultdict(list)
    for recording in recordings:
        for edit in recording.edits:
            for name in edit.groups:
                groups[name].append((recording.file, edit) in hits)
    return {name: (sum(own), len(own)) for name, own in sorted(groups.items())}


def _threshold(tail: Tail) -> float:
    return rate_threshold(tail, TAIL_SECONDS, "normal")
