"""An event as a finding: its mask, and its cues in words that can be checked by eye."""

from collections.abc import Iterator

import numpy as np
import torch

from lbp_torch.core.results import Finding
from lbp_torch.detectors.masks import CellMasks, evidence_map
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.cover_ups.chapters import scoped
from lbp_torch.detectors.removal.cover_ups.model import FILLS
from lbp_torch.detectors.removal.cover_ups.search import Event
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube, masks

_SURE_OF_FILL = 0.7
_MOVING_CELL = 4  # pixels of the examined size
_KEY_FRAME_DEPTH = 20  # past any fade
_FILL_WORDS = {
    "still": "It looks like a still picture laid over the scene.",
    "smooth": "It looks blurred or smeared over.",
    "mosaic": "It looks like a mosaic.",
    "foreign": "It looks like footage from another moment or another place.",
    "synthesised": "It looks filled in by a program.",
}


def finding_of(event: Event, score: float) -> Finding:
    shot, tube = event.shot, event.tube
    start, end = shot.start_frame + tube.start, shot.start_frame + tube.stop - 1
    cues = dict(_cues(event, start, end))
    fill = FILLS[int(event.fills.argmax())] if event.fills.max() > _SURE_OF_FILL else None
    looks = (
        "It is a box of one colour." if "solid_box" in event.cues else fill and _FILL_WORDS[fill]
    )
    return Finding(
        kind="removal",
        score=score,
        start_frame=start,
        end_frame=end,
        start_seconds=shot.seconds(tube.start),
        end_seconds=shot.seconds(tube.stop - 1),
        box=event.box,
        explanation=" ".join(filter(None, [*cues.values(), looks])),
        cues=tuple(cues),
        fill=fill,
        evidence=evidence_map(
            torch.from_numpy(event.departure).float(),
            min(start + _KEY_FRAME_DEPTH, (start + end) // 2),
            shot.cell_size,
            shot.geometry,
        ),
    )


def mask_of(event: Event, scope: Scope) -> CellMasks:
    shot, outline = event.shot, event.outline
    moves = len(outline.path) > 1
    cell = _MOVING_CELL if moves else 1
    frames = np.arange(event.tube.start, event.tube.stop if moves else event.tube.start + 1)
    ignored, _ = scoped(scope, shot, cell * shot.reduction)
    rects = (
        Tube(event.tube.start, event.tube.stop, outline.path).rects(frames) + cell // 2
    ) // cell
    flags = masks(rects, Rect(0, ignored.shape[0], 0, ignored.shape[1]))
    if outline.shape is not None:
        region = outline.path[0].of(flags[0])
        region[:] = np.unpackbits(outline.shape, count=region.size).reshape(region.shape)
    return CellMasks(
        flags & ~ignored,
        frames=shot.start_frame + frames,
        end_frame=shot.start_frame + event.tube.stop - 1,
        cell_size=cell * shot.reduction,
        geometry=shot.geometry,
    )


def _cues(event: Event, start: int, end: int) -> Iterator[tuple[str, str]]:
    def value(name: str) -> float:
        return event.cues.get(name, np.nan)

    yield "history", "This region stops behaving as it and its surroundings otherwise do."
    if event.outline.abrupt_onset:
        yield "onset", f"It changes all at once from frame {start - 1} to frame {start}."
    if event.outline.abrupt_offset:
        yield "offset", f"It changes all at once from frame {end} to frame {end + 1}."
    dulled = value("fine_kept") - value("fine_kept_ring") < -0.6
    if (
        value("strong_unexplained_mass") > 5.5
        and value("strong_vanishes_share") > 0.02
        and not dulled
    ):
        yield "vanishing", "Things in it vanish or appear within one frame, without moving there."
    if value("clipped_best") > 10 and not value("new_clipped_best") < 5:
        yield "seam", "Things that move across its edge are cut off along a straight line."
    elif value("new_seam_second") > 0.3:
        yield "seam", "It has straight edges that the scene does not have at other times."
    if dulled:
        yield "lost_detail", "It has far less fine detail than just before or after."
    if value("life_over_ring") < -1 or (value("pulse_answer_shift") < -0.4 and value("held") > 0.8):
        yield (
            "lost_noise",
            "It holds still while the picture round it flickers with noise or motion.",
        )
    if value("ignores_light") > 2:
        yield "ignores_light", "Its brightness stays the same while that round it changes."
