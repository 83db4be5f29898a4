"""A training recording's candidates, with their cues and labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np

from lbp_torch.detectors.forest import Cues
from lbp_torch.detectors.removal.cover_ups.anomalies import Anomalies
from lbp_torch.detectors.removal.cover_ups.block_cues import block_cues
from lbp_torch.detectors.removal.cover_ups.candidates import candidates
from lbp_torch.detectors.removal.cover_ups.chapters import chapter, chapter_ends
from lbp_torch.detectors.removal.cover_ups.closeup import Request, look_at
from lbp_torch.detectors.removal.cover_ups.history import History, Shot
from lbp_torch.detectors.removal.cover_ups.pixel_cues import pixel_cues
from lbp_torch.detectors.removal.cover_ups.portrait import portrait
from lbp_torch.detectors.removal.cover_ups.spotter import Spotter, summarise
from lbp_torch.detectors.removal.cover_ups.traces import TraceSurvey
from lbp_torch.detectors.removal.cover_ups.tubes import Tube
from lbp_torch.lab.cover_ups.corpus import Recording
from lbp_torch.lab.cover_ups.edits import Truth
from lbp_torch.lab.cover_ups.labels import Label, label_of
from lbp_torch.lab.surveying import evidence_of
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.sources import index_file


@dataclass(kw_only=True)
class Example:
    recording: Recording
    shot: Shot
    """Without its traces."""
    request: Request
    label: Label
    edit: Truth | None
    cues: Cues
    portrait: np.ndarray | None = None
    likely: float = 0.0
    event: int = 0
    """Its group in the shot's shortlist."""


def chapters_of(path: Path) -> Iterator[tuple[Shot, Anomalies, range]]:
    history = History()
    for traces in evidence_of(PyAVReader(path).frames(), TraceSurvey().update):
        history.add(traces)
    for shot in history.finish():
        for ends in chapter_ends(shot):
            seen, own = chapter(shot, *ends, np.zeros(shot.grid, bool))
            yield shot, seen, own


def surveyed(work: Path, job: tuple[Recording, Spotter]) -> list[Example]:
    (recording, spotter), examples = job, []
    for shot, seen, own in chapters_of(work / recording.file):
        bare, origin = replace(shot, file=BytesIO()), shot.start_frame + seen.start
        spots = spotter.spot(summarise(seen))
        for tube in candidates(seen, spots, own):
            path = tuple(rect.scaled(shot.cell_size) for rect in tube.path)
            in_file = Tube(tube.start, tube.stop, path).shifted(origin)
            label, edit = label_of(in_file, recording.edits, range(origin, origin + seen.frames))
            request, cues = Request.of(seen, tube), block_cues(seen, spots, tube)
            examples.append(
                Example(
                    recording=recording,
                    shot=bare,
                    request=request,
                    label=label,
                    edit=edit,
                    cues=cues,
                )
            )
    return examples


def looked_at(work: Path, examples: list[Example]) -> list[Example]:
    """Add the second look's cues to examples from one shot."""
    source = index_file(work / examples[0].recording.file, make_settings()).sources[0]
    by_request = {example.request: example for example in examples}
    return [
        replace(
            own := by_request[request], cues=own.cues | pixel_cues(view), portrait=portrait(view)
        )
        for request, view in look_at(source, examples[0].shot, list(by_request))
    ]
