"""The ways to look at a frame."""

from collections.abc import Callable
from typing import NamedTuple

from PIL import Image

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Finding, Result
from lbp_torch.core.settings import check_choice
from lbp_torch.detectors.registry import SPECS
from lbp_torch.media.frames import Frame
from lbp_torch.report import drawing
from lbp_torch.report.layout import DIFFERENCE_GAIN
from lbp_torch.report.pictures import map_picture, source_of

VIEWS = ("picture", "mask", "previous", "source", "cue")
_MAX_SIDE = 8192


class View(NamedTuple):
    picture: Image.Image
    frame: int
    seconds: float
    caption: str


def view_of(
    result: Result, read: Callable[[int], Frame], number: int, name: str, finding: Finding | None
) -> View:
    """``result`` is of one stream. A cue's map is of one frame, which is then the one shown."""
    check_choice("view", name, VIEWS)
    if name in ("source", "cue") and finding is None:
        raise SettingsError("Choose a finding first.")
    if name == "cue" and finding:
        name = "cue" if finding.evidence else "source" if finding.source_box else "previous"
        name = "mask" if (name, result.media) == ("previous", "image") else name
        number = finding.evidence.frame if finding.evidence else number
    frame, size = read(number), (result.width, result.height)
    picture, caption = drawing.shown(frame, size), ""
    masks = [source for own in result.masks.values() for source in own]
    if name == "mask":
        mask = drawing.mask_at(masks, number)
        picture = drawing.with_mask(picture, mask)
        caption = (
            "What was flagged is outlined." if mask is not None else "Nothing is flagged here."
        )
    elif name == "cue" and finding and finding.evidence:
        picture = map_picture(finding.evidence, size, drawing.mask_at(masks, number))
        if wording := SPECS[finding.kind].map_for(finding.cues):
            caption = f"{wording.name}. {wording.caption.format(frame=number)}"
    elif name != "picture":
        other: int | None = number - 1
        if name == "source" and finding:
            within = finding.start_frame <= number <= finding.end_frame
            other = source_of(finding, number, result.frame_numbers) if within else None
        if other is None or other < 0:
            caption = f"This frame has no {'source' if other is None else 'frame before it'}."
        else:
            earlier = drawing.shown(read(other), size)
            if name == "source" and finding:
                picture = drawing.source_difference(picture, earlier, finding)
            else:
                picture = drawing.difference(picture, earlier)
            caption = f"Its difference from frame {other}, {DIFFERENCE_GAIN} times as bright."
    picture.thumbnail((_MAX_SIDE, _MAX_SIDE))
    warning = "This frame is damaged. " * bool(frame.fault)
    return View(picture, number, frame.seconds, warning + caption)
