"""Set the cover-up threshold, and count what it finds, from strengths in unseen scenes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lbp_torch.detectors.budget import TAIL_SECONDS, rate_threshold
from lbp_torch.detectors.removal.cover_ups.search import MIN_LIKELY, WORTH_A_LOOK
from lbp_torch.detectors.tail import Tail
from lbp_torch.lab.cover_ups.corpus import Recording
from lbp_torch.lab.cover_ups.examples import Example
from lbp_torch.lab.cover_ups.labels import Label
from lbp_torch.lab.innocents import INNOCENTS
from lbp_torch.lab.tail import tail_of_events


def tail_of(
    examples: Sequence[Example], strengths: np.ndarray, recordings: Sequence[Recording]
) -> Tail:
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
    twins = [one for one in recordings if not one.edits and INNOCENTS.keys() & one.conditions]
    return tail_of_events(
        [peak for one in plain for peak in peaks[one.file]],
        sum(one.seconds for one in plain),
        [peaks[one.file] for one in twins],
    )


def found_by_kind(
    examples: Sequence[Example], strengths: np.ndarray, tail: Tail, recordings: Sequence[Recording]
) -> dict[str, tuple[int, int]]:
    """How many edits were found, and of how many."""
    hits = {
        (example.recording.file, example.edit)
        for example, is_strong in zip(examples, strengths > _threshold(tail), strict=True)
        if is_strong and example.likely > WORTH_A_LOOK and example.label >= Label.ON_END
    }
    groups = defaultdict(list)
    for recording in recordings:
        for edit in recording.edits:
            for name in edit.groups:
                groups[name].append((recording.file, edit) in hits)
    return {name: (sum(own), len(own)) for name, own in sorted(groups.items())}


def _threshold(tail: Tail) -> float:
    return rate_threshold(tail, TAIL_SECONDS, "normal")
