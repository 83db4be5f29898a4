"""Build the continuity model from untouched footage.

Scenes are dealt into folds, and one member is fitted without each. The thresholds come from each
member's strengths in the scenes that it never saw.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from lbp_torch.core.errors import InputError
from lbp_torch.core.version import __version__
from lbp_torch.detectors.continuity.model import ContinuityModel, Member
from lbp_torch.detectors.forest import Forest, as_table
from lbp_torch.detectors.tail import Tail
from lbp_torch.lab.camera_path import has_still_camera
from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.lab.continuity.corpus import Recording, write_variant
from lbp_torch.lab.continuity.examples import Example, surveyed
from lbp_torch.lab.continuity.rehearsals import rehearsed
from lbp_torch.lab.dataset import Clip, split_scenes, untouched_in
from lbp_torch.lab.footage import FileFootage
from lbp_torch.lab.judges import fit_judge
from lbp_torch.lab.tail import tail_of_events
from lbp_torch.lab.trees import as_forest, fit_trees
from lbp_torch.lab.workers import generator_for, run_jobs

FOLDS = 4
_MIN_FRAMES, _LONG_FRAMES, _SHORT_EVERY = 60, 400, 3  # a short clip is in one variant of so many
_TREES = {"join": 300, "speed": 300, "length": 150, "doubt": 25}
_JUDGE_SHARE = 1 / 6  # of the iterations asked for
_RISING = ("_over", "jump", "lag", "slip", "off_beat", "doubled", "over_usual")
# These leave real jumps, which only their number tells from cuts.
_KNOWN_BY_NUMBER = {"triggered", "multiplexer", "film", "stutter"}
_BY_NUMBER_WEIGHT = 0.1
_MAX_INNOCENTS_FLAGGED = 0.02


def train(
    folder: Path,
    settings: TrainingSettings,
    *,
    work: Path,
    workers: int,
    say: Callable[[str], None],
) -> tuple[ContinuityModel, list[Path]]:
    """Return a model, and the recordings that it wrote to ``work``, from which a run resumes."""
    clips = untouched_in(folder / "recordings") + untouched_in(folder / "authentic")
    every = list(zip(clips, run_jobs(_describe, clips, workers), strict=True))
    usable = [(clip, *facts) for clip, facts in every if facts[0] >= _MIN_FRAMES]
    long = {clip.scene for clip, frames, *_ in usable if frames >= _LONG_FRAMES}
    folds = split_scenes(
        clips, parts=FOLDS, seed=settings.seed, same_scene=settings.same_scene, first=long
    )
    if not all(any(clip.scene in fold for clip, *_ in usable) for fold in folds):
        raise InputError(
            f"training for continuity needs at least {FOLDS} scenes with {_MIN_FRAMES} frames "
            f"each, and should have dozens; {folder} has {len({own[0].scene for own in usable})}"
        )
    jobs = [
        (
            clip,
            usable[generator_for(settings.seed, clip.name, number).integers(len(usable))][0],
            number,
            moving,
        )
        for number in range(settings.variants)
        for index, (clip, frames, _, moving) in enumerate(usable)
        if frames >= _LONG_FRAMES or (number + index) % _SHORT_EVERY == 0
    ]
    work.mkdir(parents=True, exist_ok=True)
    recordings, written = list[Recording](), list[Path]()
    variants = run_jobs(partial(write_variant, work, settings.seed), jobs, workers)
    for done, (index, own) in enumerate(variants, 1):
        recordings += own
        written += [index, *(work / recording.file for recording in own)]
        say(f"Forged {done}/{len(jobs)} recordings")
    recordings += [
        Recording(
            file=str(clip.path.absolute()),
            scene=clip.scene,
            seconds=seconds,
            edits=[],
            conditions=[],
        )
        for clip, (_, seconds, _) in every
    ]
    say(f"Surveying {len(recordings)} files")
    examples = list(chain.from_iterable(run_jobs(partial(surveyed, work), recordings, workers)))
    twins = [one for one in recordings if is_rehearsed(one)]
    examples += chain.from_iterable(
        run_jobs(partial(rehearsed, work, settings.seed), twins, workers)
    )
    say(f"Fitting {FOLDS} members")
    return fit_model(examples, recordings, folds, settings), written


def is_rehearsed(recording: Recording) -> bool:
    """A variant's first file is its twin."""
    return recording.file.endswith(".0.mkv")


def _describe(clip: Clip) -> tuple[int, float, bool]:
    footage = FileFootage(clip.path)
    return footage.count, footage.count / float(footage.rate), not has_still_camera(clip)


def fit_model(
    examples: Sequence[Example],
    recordings: Sequence[Recording],
    folds: list[list[str]],
    settings: TrainingSettings,
) -> ContinuityModel:
    joins, speeds, cuts = (
        [e for e in examples if e.forest == n] for n in ("join", "speed", "length")
    )
    cues = {
        name: sorted({cue for example in own for cue in example.cues})
        for name, own in (("join", joins), ("speed", speeds), ("length", cuts), ("doubt", cuts))
    }

    def fit(name: str, own: list[Example], truth: np.ndarray) -> tuple[list[Forest], np.ndarray]:
        return _fit_folds(own, cues[name], folds, settings.seed, name, truth)

    lengths, forests = np.log([(e.edit and e.edit.missing_frames) or 1 for e in cuts]), {}
    forests["length"], guesses = fit("length", cuts, lengths)
    forests["doubt"], _ = fit("doubt", cuts, np.log(np.abs(guesses - lengths) + 0.1))
    forests["speed"], speed_strengths = fit("speed", speeds, _edited(speeds))
    forests["join"], join_strengths = fit("join", joins, _edited(joins))

    table, members = as_table([example.cues for example in joins], cues["join"]), []
    portraits, weights = np.array([e.portrait for e in joins]), np.array(list(map(_weight, joins)))
    for number, fold in enumerate(folds):
        unseen = np.array([example.recording.scene in fold for example in joins])
        iterations = max(1, round(_JUDGE_SHARE * settings.iterations))
        judge = fit_judge(
            portraits,
            table,
            _edited(joins),
            weights * ~unseen,
            iterations=iterations,
            seed=settings.seed,
        )
        members.append(
            Member(scenes=fold, forests={n: own[number] for n, own in forests.items()}, judge=judge)
        )
        for some in np.array_split(np.flatnonzero(unseen), len(joins) // 1000 + 1):
            join_strengths[some] = members[-1].weigh_joins(table[some], portraits[some])
    return ContinuityModel(
        cues=cues,
        members=members,
        tails={
            "join": _tail(joins, join_strengths, recordings),
            "speed": _tail(speeds, speed_strengths, recordings),
        },
        training=asdict(settings) | {"version": __version__, "recordings": len(recordings)},
    )


def _edited(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.edit is not None for example in examples])


def _fit_folds(
    examples: Sequence[Example],
    names: list[str],
    folds: list[list[str]],
    seed: int,
    forest: str,
    truth: np.ndarray,
) -> tuple[list[Forest], np.ndarray]:
    """Return each fold's forest, and each example's value by the one that never saw it."""
    table, weights = (
        as_table([e.cues for e in examples], names),
        np.array(list(map(_weight, examples))),
    )
    rising = np.array(
        [any(part in name for part in _RISING) and "growth" not in name for name in names], int
    )
    forests, values = [], np.zeros(len(examples))
    for fold in folds:
        unseen = np.array([example.recording.scene in fold for example in examples], bool)
        if len(set(truth[weights * ~unseen > 0])) < 2:
            raise InputError(
                f"the footage gave too few edits that show to fit the {forest} trees; "
                "add footage in which things move, or raise --variants"
            )
        trees = fit_trees(
            table,
            truth,
            weights * ~unseen,
            trees=_TREES[forest],
            seed=seed,
            rising=rising * (truth.dtype == bool),
        )
        forests.append(as_forest(trees))
        values[unseen] = forests[-1].log_odds(table[unseen])
    return forests, values


def _weight(example: Example) -> float:
    if not (edit := example.edit):
        by_number = _KNOWN_BY_NUMBER.intersection(example.recording.conditions)
        return example.weight * (_BY_NUMBER_WEIGHT if by_number else 1)
    # A hand that turns a camera faster does just the same.
    return example.weight * (not (edit.kind == "double-speed" and edit.moving_camera))


def _tail(
    examples: Sequence[Example], strengths: np.ndarray, recordings: Sequence[Recording]
) -> Tail:
    peaks = defaultdict[str, dict[int, float]](dict)
    for example, strength in zip(examples, strengths.tolist(), strict=True):
        if example.recording.file and not example.edit:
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
