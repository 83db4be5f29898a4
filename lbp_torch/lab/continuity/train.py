"""Build the continuity model from untouched footage.

Scenes are dealt into folds, and one member is fitted without each. The thresholds come from each
member's strengths in the scenes that it never saw.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path

from lbp_torch.core.errors import InputError
from lbp_torch.core.version import __version__
from lbp_torch.detectors.continuity.gap_network import GapNetwork
from lbp_torch.detectors.continuity.model import ContinuityModel, Member
from lbp_torch.detectors.continuity.pace_network import PaceNetwork
from lbp_torch.detectors.model_files import Network
from lbp_torch.lab.camera_path import has_still_camera
from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.lab.continuity.corpus import Recording, write_variant
from lbp_torch.lab.continuity.drilling import drilled
from lbp_torch.lab.continuity.drills import Drill, gap_drill, pace_drill
from lbp_torch.lab.continuity.examples import surveyed
from lbp_torch.lab.continuity.fitting import fit
from lbp_torch.lab.continuity.miniatures import miniature
from lbp_torch.lab.continuity.projector import Projector
from lbp_torch.lab.continuity.rehearsals import rehearsed
from lbp_torch.lab.dataset import Clip, split_scenes, untouched_in
from lbp_torch.lab.footage import FileFootage
from lbp_torch.lab.workers import generator_for, run_jobs
from lbp_torch.runtime.devices import pick_device

FOLDS = 4
_MIN_FRAMES, _LONG_FRAMES, _SHORT_EVERY = 60, 400, 3  # a short clip is in one variant of so many
_MIN_DRILLED_FRAMES = 48
_BATCHES = {"gap": 96, "pace": 40}  # from each fold


def train(
    folder: Path,
    settings: TrainingSettings,
    *,
    device: str,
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
    shown = [clip for clip, (frames, *_) in every if frames >= _MIN_DRILLED_FRAMES]
    gaps, paces = _networks(shown, folds, settings, device, workers, say)

    say(f"Surveying {len(recordings)} files")
    blind = {scene: number for number, fold in enumerate(folds) for scene in fold}
    surveys = [(one, gaps[blind[one.scene]], paces[blind[one.scene]]) for one in recordings]
    examples = list(chain.from_iterable(run_jobs(partial(surveyed, work), surveys, workers)))
    twins = [one for one in recordings if is_rehearsed(one)]
    examples += chain.from_iterable(
        run_jobs(partial(rehearsed, work, settings.seed), twins, workers)
    )
    say("Fitting the trees")
    fitted = fit(examples, recordings, folds, settings.seed)
    facts = {"version": __version__, "recordings": len(recordings), "found": fitted.found}
    members = [
        Member(scenes=scenes, trees=trees, gaps=gap, pace=pace)
        for scenes, trees, gap, pace in zip(folds, fitted.trees, gaps, paces, strict=True)
    ]
    model = ContinuityModel(
        cues=fitted.cues, members=members, tails=fitted.tails, training=asdict(settings) | facts
    )
    return model, written


def _networks(
    clips: list[Clip],
    folds: list[list[str]],
    settings: TrainingSettings,
    device: str,
    workers: int,
    say: Callable[[str], None],
) -> tuple[list[GapNetwork], list[PaceNetwork]]:
    small = list(zip(clips, run_jobs(miniature, clips, workers), strict=True))
    by_fold = [[own for clip, own in small if clip.scene in fold] for fold in folds]
    steps, on = max(settings.iterations // 2, 1), pick_device(device)

    def progress(name: str) -> Iterator[float]:
        for step in range(steps):
            if step % 100 == 0:
                say(f"The {name} networks: {step}/{steps} steps")
            yield (step + 0.5) / steps

    def each_fold(
        name: str, make: type[Network], drill: Callable[[Projector], Drill]
    ) -> list[Network]:
        batch, seed = _BATCHES[name], settings.seed
        return drilled(make, drill, by_fold, progress(name), batch=batch, device=on, seed=seed)

    return each_fold("gap", GapNetwork, gap_drill), each_fold("pace", PaceNetwork, pace_drill)


def is_rehearsed(recording: Recording) -> bool:
    """A variant's first file is its twin."""
    return recording.file.endswith(".0.mkv")


def _describe(clip: Clip) -> tuple[int, float, bool]:
    footage = FileFootage(clip.path)
    return footage.count, footage.count / float(footage.rate), not has_still_camera(clip)
