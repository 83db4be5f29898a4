"""A training recording's candidates, with their cues and labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lbp_torch.core.results import MIN_VIDEO_FRAMES
from lbp_torch.detectors.continuity.chapters import Chapter, chapters
from lbp_torch.detectors.continuity.gap_network import GapNetwork, cut_odds
from lbp_torch.detectors.continuity.joins import candidates, join_cues
from lbp_torch.detectors.continuity.pace_network import PaceNetwork
from lbp_torch.detectors.continuity.reels import Reel, Reels, StripSurvey
from lbp_torch.detectors.continuity.signals import Viewer, measure
from lbp_torch.detectors.continuity.speeds import stretches
from lbp_torch.detectors.forest import Cues
from lbp_torch.lab.continuity.corpus import Recording
from lbp_torch.lab.continuity.edits import Truth
from lbp_torch.lab.surveying import evidence_of
from lbp_torch.media.frames import Frame
from lbp_torch.media.pyav_reader import PyAVReader

_NEAR_FRAMES = 8
_BRIEF_JOINS = 3


@dataclass(frozen=True, kw_only=True)
class Example:
    recording: Recording
    event: str
    """``join`` or ``speed``."""
    frame: int
    cues: Cues = field(default_factory=dict)
    edit: Truth | None = None
    """The one that it shows."""
    seen: float = np.nan
    """Its strength by a network that never saw the scene."""
    weight: float = 1.0


def reels_of(frames: Iterable[Frame]) -> list[Reel]:
    reels = Reels()
    for strip in evidence_of(frames, StripSurvey().update):
        reels.add(strip)
    return reels.reels


def chapters_of(reels: list[Reel]) -> Iterator[tuple[Chapter, int]]:
    """Yield each with the number of its first frame."""
    for reel in reels:
        if reel.frames >= MIN_VIDEO_FRAMES:
            for chapter in chapters(viewer := Viewer.of(reel, None), measure(viewer)):
                yield chapter, reel.start_frame + chapter.start


def surveyed(work: Path, job: tuple[Recording, GapNetwork, PaceNetwork]) -> list[Example]:
    """Changes of speed only set a threshold, so they are sought only in untouched files."""
    (recording, gaps, pace), examples = job, list[Example]()
    for chapter, origin in chapters_of(reels_of(PyAVReader(work / recording.file).frames())):
        examples += joins_in(recording, chapter, origin, gaps)
        examples += [
            Example(recording=recording, event="speed", frame=origin + own.start, seen=own.strength)
            for own in ([] if recording.edits else stretches(chapter, pace))
        ]
    return examples


def joins_in(
    recording: Recording, chapter: Chapter, origin: int, gaps: GapNetwork | None = None
) -> Iterator[Example]:
    """Leave out what may owe something to an edit that it does not fit.

    With no network, keep only the edits; or where there are none, the likeliest candidates.
    """
    beat = max((own.period for own in chapter.beats.values()), default=0)
    frames = sorted(candidates(chapter), key=lambda frame: -chapter.signals["spike"][frame])
    for rank, frame in enumerate(frames):
        edit, usable = _label(origin + frame, recording, beat)
        if edit or (usable and (gaps or not (recording.edits or rank >= _BRIEF_JOINS))):
            yield Example(
                recording=recording,
                event="join",
                frame=origin + frame,
                cues=join_cues(chapter, frame),
                edit=edit,
                seen=cut_odds(gaps.at(chapter, frame)) if gaps else np.nan,
            )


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
