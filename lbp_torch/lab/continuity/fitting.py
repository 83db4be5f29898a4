"""Fit the trees, and set the thresholds by each member's strengths in scenes that it never saw."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from statistics import fmean
from typing import NamedTuple

import numpy as np

from lbp_torch.core.errors import InputError
from lbp_torch.detectors.budget import TAIL_SECONDS, rate_threshold
from lbp_torch.detectors.continuity.jumps import is_other_view
from lbp_torch.detectors.continuity.model import join_strength
from lbp_torch.detectors.forest import Forest, as_table
from lbp_torch.detectors.tail import Tail
from lbp_torch.lab.continuity.corpus import Recording
from lbp_torch.lab.continuity.examples import Example
from lbp_torch.lab.metrics import grouped
from lbp_torch.lab.tail import tail_of_events
from lbp_torch.lab.trees import as_forest, fit_trees

_TREES = 300
_RISING = ("_over", "jump", "lag", "slip", "off_beat")
# These leave real jumps, which only their number tells from cuts.
_KNOWN_BY_NUMBER = {"triggered", "multiplexer", "film", "stutter"}
_BY_NUMBER_WEIGHT = 0.1
_MAX_INNOCENTS_FLAGGED = 0.02
# How the names of each cue's measures begin. All others are of motion.
_CUE_PREFIXES = {
    "rhythm": ("rhythm_",),
    "clock": ("clock_",),
    "container": ("key_frame", "short_group"),
    "light and noise": ("light_step", "one_way", "tones", "pulse"),
}


class Fitted(NamedTuple):
    cues: list[str]
    trees: list[Forest]
    """By fold."""
    tails: dict[str, Tail]
    found: dict[str, dict[str, float]]
    """By each cue alone and by all, the share of each kind of cut that passes its own threshold."""


def fit(
    examples: Sequence[Example], recordings: Sequence[Recording], folds: list[list[str]], seed: int
) -> Fitted:
    joins, speeds = ([e for e in examples if e.event == name] for name in ("join", "speed"))
    names, seen = sorted({cue for e in joins for cue in e.cues}), np.array([e.seen for e in joins])
    trees, odds = _fit_folds(joins, names, folds, seed)
    strengths = {
        "all": np.array([*map(join_strength, odds, seen, (e.cues for e in joins))]),
        "trees": odds,
        "network": seen,
    }
    groups = defaultdict[str, list[str]](list)
    for name in names:
        groups[next((g for g, own in _CUE_PREFIXES.items() if name.startswith(own)), "motion")] += [
            name
        ]
    strengths |= {name: _fit_folds(joins, own, folds, seed)[1] for name, own in groups.items()}
    tails = {name: _tail(joins, own, recordings) for name, own in strengths.items()}
    return Fitted(
        cues=names,
        trees=trees,
        tails={
            "join": tails["all"],
            "speed": _tail(speeds, np.array([e.seen for e in speeds]), recordings),
        },
        found={n: _cuts_found(joins, own, tails[n], recordings) for n, own in strengths.items()},
    )


def _fit_folds(
    examples: Sequence[Example], names: list[str], folds: list[list[str]], seed: int
) -> tuple[list[Forest], np.ndarray]:
    """Return each fold's forest, and each example's log-odds by the one that never saw it."""
    table, weights = (
        as_table([e.cues for e in examples], names),
        np.array([*map(_weight, examples)]),
    )
    truth = np.array([example.edit is not None for example in examples])
    rising = np.array(
        [any(p in name for p in _RISING) and "growth" not in name for name in names], int
    )
    forests, odds = [], np.zeros(len(examples))
    for fold in folds:
        unseen = np.array([example.recording.scene in fold for example in examples], bool)
        if len(set(truth[~unseen])) < 2:
            raise InputError(
                "the footage gave too few edits that show to fit the trees; "
                "add footage in which things move, or raise --variants"
            )
        trees = fit_trees(table, truth, weights * ~unseen, trees=_TREES, seed=seed, rising=rising)
        forests.append(as_forest(trees))
        odds[unseen] = forests[-1].log_odds(table[unseen])
    return forests, odds


def _weight(example: Example) -> float:
    by_number = not example.edit and _KNOWN_BY_NUMBER.intersection(example.recording.conditions)
    return example.weight * (_BY_NUMBER_WEIGHT if by_number else 1)


def _tail(
    examples: Sequence[Example], strengths: np.ndarray, recordings: Sequence[Recording]
) -> Tail:
    peaks = defaultdict[str, dict[int, float]](dict)
    for example, strength in zip(examples, strengths.tolist(), strict=True):
        # A film's shots are real cuts, and the scan knows them by their other view.
        likeness = (example.cues.get(name, 1) for name in ("edge_likeness", "likeness"))
        if example.recording.file and not example.edit and not is_other_view(*likeness):
            own, moment = peaks[example.recording.file], example.frame // 100
            own[moment] = max(strength, own.get(moment, strength))
    untouched = [one for one in recordings if not one.edits]
    plain = [one for one in untouched if one.is_plain]
    innocent = [
        o for o in untouched if not o.is_plain and _KNOWN_BY_NUMBER.isdisjoint(o.conditions)
    ]
    return tail_of_events(
        [peak for one in plain for peak in peaks[one.file].values()],
        sum(one.seconds for one in plain),
        [list(peaks[one.file].values()) for one in innocent],
        flagged=_MAX_INNOCENTS_FLAGGED,
    )


def _cuts_found(
    joins: Sequence[Example], strengths: np.ndarray, tail: Tail, recordings: Sequence[Recording]
) -> dict[str, float]:
    above = strengths > rate_threshold(tail, TAIL_SECONDS, "normal")
    found = {(own.recording.file, own.edit) for own in compress(joins, above)}
    cuts = [(one.file, edit) for one in recordings for edit in one.edits if edit.event == "cut"]
    return {
        name: round(fmean(cut in found for cut in own), 2)
        for name, own in grouped(cuts, lambda cut: [cut[1].group])
    }
