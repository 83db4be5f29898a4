"""A training recording's candidates, with their cues and labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lbp_torch.core.results import MIN_VIDEO_FRAMES
from lbp_torch.detectors.continuity.chapters import Chapter, chapters
from lbp_torch.detectors.continuity.joins import candidates, join_cues
from lbp_torch.detectors.continuity.missing import track_cues
from lbp_torch.detectors.continuity.portrait import portrait
from lbp_torch.detectors.continuity.reels import Reel, Reels, StripSurvey
from lbp_torch.detectors.continuity.signals import Viewer, measure
from lbp_torch.detectors.continuity.speeds import Speeds
from lbp_torch.detectors.forest import Cues
from lbp_torch.lab.continuity.corpus import Recording
from lbp_torch.lab.continuity.edits import Truth
from lbp_torch.lab.surveying import evidence_of
from lbp_torch.media.frames import Frame
from lbp_torch.media.pyav_reader import PyAVReader

_NEAR_FRAMES, _END_FRAMES = 8, 4
_BRIEF_JOINS, _BRIEF_SPEEDS = 3, 2


@dataclass(frozen=True, kw_only=True)
class Example:
    recording: Recording
    forest: str
    frame: int
    cues: Cues
    edit: Truth | None
    """The one that it shows."""
    weight: float = 1.0
    portrait: np.ndarray | None = None


def reels_of(frames: Iterable[Frame]) -> list[Reel]:
    reels = Reels()
    for strip in evidence_of(frames, StripSurvey().update):
        reels.add(strip)
    return reels.reels


def surveyed(work: Path, recording: Recording) -> list[Example]:
    return list(examples_in(reels_of(PyAVReader(work / recording.file).frames()), recording))


def examples_in(
    reels: list[Reel], recording: Recording, *, briefly: bool = False
) -> Iterator[Example]:
    """Leave out what may owe something to an edit that it does not fit.

    ``briefly`` keeps only the edits; or where there are none, the likeliest candidates.
    """
    for reel in reels:
        if reel.frames >= MIN_VIDEO_FRAMES:
            for chapter in chapters(viewer := Viewer.of(reel, None), measure(viewer)):
                origin = reel.start_frame + chapter.start
                yield from _joins(recording, chapter, origin, briefly)
                yield from _speeds(recording, chapter, origin, briefly)


def _joins(recording: Recording, chapter: Chapter, origin: int, briefly: bool) -> Iterator[Example]:
    beat = max((own.period for own in chapter.beats.values()), default=0)
    frames = sorted(candidates(chapter), key=lambda frame: -chapter.signals["spike"][frame])
    for rank, frame in enumerate(frames):
        edit, usable = _label(origin + frame, recording, beat)
        if edit or (usable and not (briefly and (recording.edits or rank >= _BRIEF_JOINS))):
            cues = join_cues(chapter, frame)
            example = Example(
                recording=recording, forest="join", frame=origin + frame, cues=cues, edit=edit
            )
            yield replace(example, portrait=portrait(chapter, frame))
            if edit and edit.missing_frames:
                yield replace(example, forest="length", cues=cues | track_cues(chapter, frame))


def _label(frame: int, recording: Recording, beat: float) -> tuple[Truth | None, bool]:
    """Return the edit that a join shows, and whether it is clear of the others."""
    usable = True
    for edit in recording.edits:
        start, stop = edit.start_frame, edit.end_frame + (edit.event != "cut")
        joins = {"cut": [start], "freeze": [stop], "insert": [start, stop]}.get(edit.event, [])
        apart = min((abs(frame - join) for join in joins), default=_NEAR_FRAMES)
        if edit.kind == "other-camera" and not apart:
            return None, True  # a new shot, which is no cut
        if not apart:
            return edit, True
        if start - max(_NEAR_FRAMES, 3 * beat) <= frame <= stop + max(_NEAR_FRAMES, 3 * beat):
            usable = False
    return None, usable


def _speeds(
    recording: Recording, chapter: Chapter, origin: int, briefly: bool
) -> Iterator[Example]:
    changes = [edit for edit in recording.edits if edit.event == "speed"]
    if briefly and recording.edits and not changes:
        return
    speeds = Speeds(chapter)
    for rank, stretch in enumerate(speeds.candidates()):
        start, stop, shown, usable = origin + stretch.start, origin + stretch.stop, None, True
        for edit in changes:
            first, last = edit.start_frame, edit.end_frame + 1
            fits = edit.kind == ("double-speed" if stretch.faster else "half-speed")
            if fits and max(abs(start - first), abs(stop - last)) <= _END_FRAMES:
                shown = edit
            usable &= start > last + _NEAR_FRAMES or stop < first - _NEAR_FRAMES
        if shown or (usable and not (briefly and (changes or rank >= _BRIEF_SPEEDS))):
            cues = speeds.cues(stretch)
            yield Example(recording=recording, forest="speed", frame=start, cues=cues, edit=shown)
