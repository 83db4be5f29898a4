"""How a candidate stands to the truth."""

from collections.abc import Sequence
from enum import IntEnum

from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube
from lbp_torch.lab.cover_ups.edits import Truth


class Label(IntEnum):
    CLEAR = 0
    NEAR = 1
    """It may owe something to an edit, so it teaches neither way."""
    ON_END = 2
    ON = 3
    EXACT = 4


def label_of(tube: Tube, edits: Sequence[Truth], frames: range) -> tuple[Label, Truth | None]:
    """``tube`` is in the file's frames and pixels, and ``frames`` are those that it was seen in."""
    labels = [(_label(tube, edit, frames), edit) for edit in edits]
    label, edit = max(labels, key=lambda pair: pair[0], default=(Label.CLEAR, None))
    return label, edit if label else None


def _label(tube: Tube, edit: Truth, frames: range) -> Label:
    x, y, width, height = edit.box
    place = Rect(y, y + height, x, x + width)
    truth = Tube(edit.start_frame, edit.end_frame + 1, (place,))
    shared, iou = tube.frames_shared(truth), tube.bounds.iou(place)
    in_time = shared / (max(tube.stop, truth.stop) - min(tube.start, truth.start))
    within = tube.bounds.shared(place) / tube.bounds.area
    if in_time >= 0.5 and (iou >= 0.3 or (within > 0.7 and iou > 0.12)):
        return Label.EXACT if in_time >= 0.8 and iou >= 0.4 else Label.ON
    for frame, rect in ((tube.start, tube.path[0]), (tube.stop, tube.path[-1])):
        on_end = min(abs(frame - truth.start), abs(frame - truth.stop)) <= 1
        seen = frames.start < frame < frames.stop and edit.style != "faded"
        if on_end and seen and rect.shared(place) > max(rect.area / 2, place.area / 12):
            return Label.ON_END
    return Label.NEAR if shared > -14 and tube.bounds.grown(16).shared(place) else Label.CLEAR
