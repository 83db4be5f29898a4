"""Build the cover-up model from untouched footage.

Scenes are dealt into folds, and one member is fitted without each. A candidate is shortlisted and
weighed only by the member that never saw its scene, so the second look trains on the mistakes that
the first really makes, and the threshold comes from unseen cameras.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from lbp_torch.core.errors import InputError
from lbp_torch.core.version import __version__
from lbp_torch.detectors.forest import Forest, as_table
from lbp_torch.detectors.removal.cover_ups.model import FILLS, CoverUpModel, Member, without_spots
from lbp_torch.detectors.removal.cover_ups.search import MAX_EVENTS_PER_CHAPTER, MIN_LIKELY
from lbp_torch.detectors.removal.cover_ups.shortlist import shortlist
from lbp_torch.detectors.removal.cover_ups.spotter import Spotter
from lbp_torch.lab.camera_path import has_still_camera
from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.lab.cover_ups.calibration import found_by_kind, tail_of
from lbp_torch.lab.cover_ups.corpus import Recording, as_given, write_variant
from lbp_torch.lab.cover_ups.covers import FILL_OF
from lbp_torch.lab.cover_ups.examples import Example, looked_at, surveyed
from lbp_torch.lab.cover_ups.labels import Label
from lbp_torch.lab.cover_ups.spotting import fit_stored, store_sheets
from lbp_torch.lab.dataset import Clip, split_scenes, untouched_in
from lbp_torch.lab.footage import FileFootage
from lbp_torch.lab.judges import NO_CLASS, fit_judge
from lbp_torch.lab.trees import as_forest, fit_trees
from lbp_torch.lab.workers import generator_for, run_jobs

FOLDS = 4
_LONG_FRAMES, _MIN_FRAMES = 190, 40
# Of so many variants, a short clip from a fixed camera is in one, and so is a moving camera's.
_SHORT_EVERY, _MOVING_EVERY = 3, 8
_SPOTTER_SHARE, _JUDGE_SHARE = 1 / 2, 1 / 8  # of the iterations asked for
_TRAINING_SLACK = 1.5  # in log-odds: the second look also learns from what it is usually spared


def train(
    folder: Path,
    settings: TrainingSettings,
    *,
    work: Path,
    workers: int,
    say: Callable[[str], None],
) -> tuple[CoverUpModel, list[Path]]:
    """Return a model, and the recordings that it wrote to ``work``, from which a run resumes."""
    clips = untouched_in(folder / "recordings") + untouched_in(folder / "authentic")
    every = list(run_jobs(_variant_step, clips, workers))
    long = [clip for clip, step in zip(clips, every, strict=True) if step == 1]
    folds = split_scenes(
        clips,
        parts=FOLDS,
        seed=settings.seed,
        same_scene=settings.same_scene,
        first={clip.scene for clip in long},
    )
    if not all(any(clip.scene in fold for clip in long) for fold in folds):
        raise InputError(
            f"training for cover-ups needs at least {FOLDS} fixed cameras with {_LONG_FRAMES} "
            f"frames each, and should have dozens; {folder} has {len({c.scene for c in long})}"
        )
    usable = [clip for clip, step in zip(clips, every, strict=True) if step]
    jobs = [
        (
            clip,
            usable[generator_for(settings.seed, clip.name, number).integers(len(usable))],
            number,
            1 + (step == 1),
        )
        for number in range(settings.variants)
        for index, (clip, step) in enumerate(zip(clips, every, strict=True))
        if step and (number + index) % step == 0
    ]
    work.mkdir(parents=True, exist_ok=True)
    recordings, written = list[Recording](), list[Path]()
    for done, (index, own) in enumerate(
        run_jobs(partial(write_variant, work, settings.seed), jobs, workers), 1
    ):
        recordings += own
        written += [index, *(work / recording.file for recording in own)]
        say(f"Forged {done}/{len(jobs)} recordings")

    recordings += [as_given(clip) for clip in usable]

    say(f"Surveying {len(recordings)} files")
    sheets = list(run_jobs(partial(store_sheets, work), recordings, workers))
    say(f"Fitting {FOLDS} spotters")
    spotters, saved = _fit_spotters(recordings, sheets, folds, settings, work, workers)
    written += [*chain.from_iterable(sheets), *saved]
    say("Naming candidates")
    blind = [(one, spotters[_fold_of(one, folds)]) for one in recordings]
    examples = list(chain.from_iterable(run_jobs(partial(surveyed, work), blind, workers)))
    block_cues, screens = fit_screens(examples, folds, settings.seed)
    shots = list(shortlisted(examples, block_cues, screens, folds))
    say(f"Looking again at {sum(map(len, shots))} candidates")
    examples = list(chain.from_iterable(run_jobs(partial(looked_at, work), shots, workers)))
    say(f"Fitting {FOLDS} members")
    return fit_model(examples, recordings, block_cues, spotters, screens, folds, settings), written


def _fit_spotters(
    recordings: Sequence[Recording],
    sheets: Sequence[list[Path]],
    folds: list[list[str]],
    settings: TrainingSettings,
    work: Path,
    workers: int,
) -> tuple[list[Spotter], list[Path]]:
    jobs, pairs = [], list(zip(recordings, sheets, strict=True))
    for fold in folds:
        used = [path for one, own in pairs if one.scene not in fold for path in own]
        key = hashlib.sha256(repr((used, settings)).encode()).hexdigest()[:16]
        jobs.append((used, work / f"spotter-{key}.safetensors"))
    fit = partial(fit_stored, max(1, round(_SPOTTER_SHARE * settings.iterations)), settings.seed)
    return list(run_jobs(fit, jobs, workers)), [saved for _, saved in jobs]


def _fold_of(recording: Recording, folds: list[list[str]]) -> int:
    return next(number for number, fold in enumerate(folds) if recording.scene in fold)


def fit_screens(
    examples: Sequence[Example], folds: list[list[str]], seed: int
) -> tuple[list[str], list[tuple[Forest, Forest]]]:
    names, table, labels = _table(examples)
    weights, screens = _weights(examples), []
    for used in _training_parts(examples, folds):
        likely = fit_trees(table, labels >= Label.ON_END, weights * used, trees=160, seed=seed)
        touching = used * (labels > Label.CLEAR) * np.where(labels == Label.ON, 0.3, 1)
        fitting = fit_trees(table, labels == Label.EXACT, touching, trees=100, seed=seed)
        screens.append((as_forest(likely), as_forest(fitting)))
    return names, screens


def shortlisted(
    examples: Sequence[Example],
    names: list[str],
    screens: list[tuple[Forest, Forest]],
    folds: list[list[str]],
) -> Iterator[list[Example]]:
    """Yield each shot's candidates for a second look."""
    shots = defaultdict(list)
    for example in examples:
        shots[example.recording.file, example.shot.start_frame].append(example)
    for own in shots.values():
        forests = screens[_fold_of(own[0].recording, folds)]
        table, tubes = as_table([e.cues for e in own], names), [e.request.tube for e in own]
        likely, fitting = (forest.log_odds(table) for forest in forests)
        least = MIN_LIKELY - _TRAINING_SLACK
        if groups := shortlist(tubes, likely, fitting, least=least, most=MAX_EVENTS_PER_CHAPTER):
            yield [
                replace(own[i], likely=likely[i], event=number)
                for number, group in enumerate(groups)
                for i in group
            ]


def fit_model(
    examples: Sequence[Example],
    recordings: Sequence[Recording],
    block_cues: list[str],
    spotters: list[Spotter],
    screens: list[tuple[Forest, Forest]],
    folds: list[list[str]],
    settings: TrainingSettings,
) -> CoverUpModel:
    names, table, labels = _table(examples)
    portraits = np.array([example.portrait for example in examples])
    fills = np.array([_fill(example) for example in examples])
    truth, weights = labels >= Label.ON_END, _weights(examples)
    weights[truth] *= [_shows(e) for e in examples if e.label >= Label.ON_END]
    stills = ~truth | np.array([bool(e.edit and e.edit.cover == "still") for e in examples])
    plain = without_spots(names, table)
    members, strengths = [], np.zeros(len(examples))
    iterations, seed = max(1, round(_JUDGE_SHARE * settings.iterations)), settings.seed
    for fold, spotter, (likely, fitting), used in zip(
        folds, spotters, screens, _training_parts(examples, folds), strict=True
    ):
        member = Member(
            scenes=fold,
            spotter=spotter,
            likely=likely,
            fitting=fitting,
            verdict=as_forest(fit_trees(plain, truth, weights * used, trees=320, seed=seed)),
            still=as_forest(fit_trees(table, truth, weights * used * stills, trees=320, seed=seed)),
            judge=fit_judge(
                portraits,
                plain,
                truth,
                weights * used,
                classes=(len(FILLS), fills),
                iterations=iterations,
                seed=seed,
            ),
        )
        for some in np.array_split(np.flatnonzero(~used), len(examples) // 1000 + 1):
            strengths[some] = member.weigh(names, table[some], portraits[some])[0]
        members.append(member)
    tail = tail_of(examples, strengths, recordings)
    found = found_by_kind(examples, strengths, tail, recordings)
    return CoverUpModel(
        block_cues=block_cues,
        cues=names,
        members=members,
        tail=tail,
        training=asdict(settings)
        | {"version": __version__, "recordings": len(recordings), "found": found},
    )


def _variant_step(clip: Clip) -> int:
    """0 for a clip that is too short to use."""
    frames = FileFootage(clip.path).count
    if frames < _MIN_FRAMES:
        return 0
    if not has_still_camera(clip):
        return _MOVING_EVERY
    return 1 if frames >= _LONG_FRAMES else _SHORT_EVERY


def _table(examples: Sequence[Example]) -> tuple[list[str], np.ndarray, np.ndarray]:
    names = sorted({name for example in examples for name in example.cues})
    labels = np.array([example.label for example in examples])
    return names, as_table([example.cues for example in examples], names), labels


def _training_parts(examples: Sequence[Example], folds: list[list[str]]) -> Iterator[np.ndarray]:
    scenes = [example.recording.scene for example in examples]
    return (~np.isin(scenes, fold) for fold in folds)


def _weights(examples: Sequence[Example]) -> np.ndarray:
    """An edit with many candidates counts for more than one with few, but not in proportion."""
    on_edit = Counter((e.recording.file, e.edit) for e in examples if e.label >= Label.ON_END)

    def weight(example: Example) -> float:
        if example.label < Label.ON_END:
            return float(example.label == Label.CLEAR)
        share = on_edit[example.recording.file, example.edit] ** -0.5
        return float(share if example.label == Label.ON_END else 2 * share)

    return np.array([weight(example) for example in examples])


def _shows(example: Example) -> bool:
    """To learn from an edit that left no trace is to learn to accept chance; and to learn from live
    footage that slips in softly is to learn to accept whatever walks by."""
    edit = example.edit
    slips_in = (
        edit and FILL_OF.get(edit.cover) == "foreign" and edit.style in ("faded", "following")
    )
    return example.likely >= MIN_LIKELY and not slips_in


def _fill(example: Example) -> int:
    fill = FILL_OF.get(example.edit.cover) if example.edit and example.label >= Label.ON else None
    return FILLS.index(fill) if fill else NO_CLASS
