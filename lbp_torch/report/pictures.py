"""Draw one file's findings: a clip, a still and the evidence for each, within fixed bounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from lbp_torch.core.errors import MediaError
from lbp_torch.core.evidence import EvidenceMap
from lbp_torch.core.results import Box, Finding, MaskSource, Result
from lbp_torch.detectors.registry import SPECS
from lbp_torch.media.frames import Frame
from lbp_torch.report import drawing
from lbp_torch.report.layout import CLIP_RATE, MAX_DRAWN_FINDINGS, STILL_NAME, Drawn

_VIDEO_SIDE, _PHOTO_SIDE, _THUMBNAIL_SIDE, _FACE_SIDE = 640, 1200, 192, 200
_LEAD_FRAMES, _RUN_FRAMES, _SPREAD_FRAMES = 6, 48, 20
_MAX_FACES, _MARGIN = 6, 24
_CLIP_OPTIONS = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "8", "g": "15"}
_COHERENCE_COLOURS = {"black": "#00204d", "mid": "#7c7b78", "white": "#ffea46"}


@dataclass(frozen=True)
class _Plan:
    finding: Finding
    examined: range
    stem: Path

    @property
    def key_frame(self) -> int:
        start, end = self.finding.start_frame, self.finding.end_frame
        if self.finding.evidence:
            return self.finding.evidence.frame
        return min((start + end) // 2, start + _RUN_FRAMES // 2)

    @property
    def frames(self) -> list[int]:
        """The way in and the first stretch, frame by frame; then a sample of the rest."""
        start, end = self.finding.start_frame, self.finding.end_frame
        chosen = {self.key_frame, *range(start - _LEAD_FRAMES, min(end + 1, start + _RUN_FRAMES))}
        chosen |= set(range(end - 1, end + 4))
        rest = np.linspace(min(end, start + _RUN_FRAMES), end, _SPREAD_FRAMES).astype(int).tolist()
        return sorted(frame for frame in chosen.union(rest) if frame in self.examined)

    def source(self, frame: int) -> int | None:
        return source_of(self.finding, frame, self.examined)


def source_of(finding: Finding, frame: int, examined: range) -> int | None:
    """The frame that a copy's frame repeats."""
    first, last = finding.source_start_frame, finding.source_end_frame
    if first is None or last is None:
        return None
    step = frame - finding.start_frame
    source = last - step if finding.backwards else first + step
    return min(max(source, examined[0]), examined[-1])


def draw_findings(
    location: Path, result: Result, folder: Path, alive: Callable[[], None]
) -> list[Drawn]:
    """Write the strongest findings' pictures into ``folder``, named by their places."""
    if not result.findings:
        return [_draw_still(location, result, folder, alive)]
    findings, drawn = result.findings[:MAX_DRAWN_FINDINGS], dict[int, Drawn]()
    for stream in dict.fromkeys(finding.stream for finding in findings):
        own = result.of_stream(stream)
        plans = {
            number: _Plan(finding, own.frame_numbers, folder / str(number))
            for number, finding in enumerate(findings)
            if finding.stream == stream
        }
        pictures, seconds = _read(location, own, list(plans.values()), alive)
        drawn |= {n: _draw(plan, own, pictures, seconds, alive) for n, plan in plans.items()}
    return [drawn[number] for number in range(len(findings))]


def _draw_still(location: Path, result: Result, folder: Path, alive: Callable[[], None]) -> Drawn:
    """With nothing found, a picture at least shows what could not be judged."""
    number = result.frame_numbers[min(result.frames // 2, _RUN_FRAMES)]
    size = drawing.fitted(result.width, result.height, _VIDEO_SIDE)
    for frame in drawing.frames_of(location, result, [number], alive):
        (picture := drawing.shown(frame, size)).save(folder / STILL_NAME, quality=88)
        picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        picture.save(folder / "thumbnail.jpg", quality=80)
        return Drawn(size=size, key_frame=number, has_map=False)
    raise MediaError(f"Frame {number} could not be decoded.")


def _read(
    location: Path, result: Result, plans: Sequence[_Plan], alive: Callable[[], None]
) -> tuple[dict[int, Image.Image], dict[int, float]]:
    """Return the frames that the plans show, reduced, and their times.

    Faces, and a copy with its source, are cut out whole.
    """
    shown = (f for plan in plans for own in plan.frames for f in (own, plan.source(own)))
    side = _VIDEO_SIDE if result.media == "video" else _PHOTO_SIDE
    size, pictures, seconds = drawing.fitted(result.width, result.height, side), {}, {}
    paired = [(plan, own) for plan in plans if (own := plan.source(plan.key_frame)) is not None]
    wanted, whole = {own for plan, source in paired for own in (plan.key_frame, source)}, {}
    for frame in drawing.frames_of(location, result, {f for f in shown if f is not None}, alive):
        pictures[frame.number], seconds[frame.number] = drawing.shown(frame, size), frame.seconds
        if frame.number in wanted:
            whole[frame.number] = drawing.shown(frame, (result.width, result.height))
        for plan in plans:
            if frame.number == plan.key_frame and plan.finding.faces:
                _save_faces(frame, plan.finding.faces, plan.stem)
    for plan, source in paired:
        _save_closeup(plan, whole[plan.key_frame], whole[source])
    return pictures, seconds


def _draw(
    plan: _Plan,
    result: Result,
    pictures: dict[int, Image.Image],
    seconds: dict[int, float],
    alive: Callable[[], None],
) -> Drawn:
    finding, stem, key = plan.finding, plan.stem, plan.key_frame
    masks, size = result.masks.get(finding.kind, []), pictures[key].size
    scale = size[0] / result.width
    plain, marked = _panes(plan, key, pictures, masks, scale)
    for name, picture in (("plain", plain), ("marked", marked)):
        picture.save(f"{stem}-{name}.jpg", quality=88)
    if stem.name == "0":
        thumbnail = marked.crop((0, 0, *size))
        thumbnail.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        thumbnail.save(stem.with_name("thumbnail.jpg"), quality=80)
    if finding.evidence:
        small = drawing.fitted(*size, _VIDEO_SIDE)
        map_picture(finding.evidence, small, drawing.mask_at(masks, key)).save(f"{stem}-map.png")
    drawn = Drawn(
        size=plain.size,
        key_frame=key,
        key_source=plan.source(key),
        has_map=finding.evidence is not None,
        faces=min(len(finding.faces or ()), _MAX_FACES),
        has_closeup=plan.source(key) is not None,
        plots=finding.plots,
    )
    if SPECS[finding.kind].shows_joins:
        ends = [finding.start_frame] + [finding.end_frame + 1] * (
            finding.end_frame > finding.start_frame
        )
        drawn.joins = [frame for frame in ends if {frame - 1, frame} <= pictures.keys()]
        for frame in drawn.joins:
            _save_join(pictures[frame - 1], pictures[frame], f"{stem}-join{frame}")
    if result.media == "video":
        panes = [_panes(plan, frame, pictures, masks, scale) for frame in plan.frames]
        _save_clip(Path(f"{stem}.webm"), plain.size, panes, alive)
        drawn.frames = [(frame, seconds[frame], plan.source(frame)) for frame in plan.frames]
    return drawn


def _panes(
    plan: _Plan,
    frame: int,
    pictures: dict[int, Image.Image],
    masks: Sequence[MaskSource],
    scale: float,
) -> tuple[Image.Image, Image.Image]:
    """Return a frame plain and marked; for a copy, with its source beside it."""
    finding, plain = plan.finding, pictures[frame]
    within = finding.start_frame <= frame <= finding.end_frame
    marked = drawing.with_mask(plain, drawing.mask_at(masks, frame) if within else None)
    faces = (finding.faces or ()) if frame == plan.key_frame else ()
    for number, box in enumerate(faces[:_MAX_FACES], 1):
        if number > 1 and finding.box == faces[0]:
            marked = drawing.with_box(marked, box, scale)
        corner = round(box[0] * scale), round((box[1] + box[3]) * scale) + 2
        drawing.labelled(marked, str(number), corner, max(marked.size) // 20)
    if (source := plan.source(frame)) is None:
        return plain, marked
    beside = pictures[source]
    origin = finding.source_box if within else None
    boxed = drawing.with_box(beside, origin, scale) if origin else beside
    return _joined(plain, beside, 1), _joined(marked, boxed, 1)


def _save_clip(
    path: Path,
    size: drawing.Size,
    panes: Sequence[tuple[Image.Image, Image.Image]],
    alive: Callable[[], None],
) -> None:
    """The marked picture lies below the plain one, so that the two can never be out of step."""
    with drawing.video_writer(path, "libvpx-vp9", (size[0], 2 * size[1]), _CLIP_OPTIONS) as write:
        for index, (plain, marked) in enumerate(panes):
            write(np.asarray(_joined(plain, marked, 0)), index / CLIP_RATE)
            alive()


def _save_join(before: Image.Image, after: Image.Image, stem: str) -> None:
    difference = drawing.difference(before, after)
    for name, picture in (("before", before), ("after", after), ("difference", difference)):
        picture.save(f"{stem}-{name}.jpg", quality=88)


def _save_closeup(plan: _Plan, copy: Image.Image, source: Image.Image) -> None:
    """Enlarged by a whole factor, so that the same noise can be seen in both."""
    x, y, width, height = plan.finding.box
    edges = (
        *(max(x - _MARGIN, 0), max(y - _MARGIN, 0)),
        *(min(x + width + _MARGIN, copy.width), min(y + height + _MARGIN, copy.height)),
    )
    parts = {
        "copy": copy,
        "source": drawing.laid_over(source, plan.finding),
        "difference": drawing.source_difference(copy, source, plan.finding),
    }
    for name, picture in parts.items():
        part = picture.crop(edges)
        zoom = max(_VIDEO_SIDE // max(part.size), 1)
        part = part.resize((zoom * part.width, zoom * part.height), Image.Resampling.NEAREST)
        part.save(f"{plan.stem}-near-{name}.jpg", quality=92)


def _save_faces(frame: Frame, boxes: Sequence[Box], stem: Path) -> None:
    whole = Image.fromarray(frame.colour().numpy())
    scale = whole.width / frame.geometry.width
    for number, (x, y, width, height) in enumerate(boxes[:_MAX_FACES]):
        half = 0.6 * max(width, height) * scale
        centre_x, centre_y = (x + width / 2) * scale, (y + height / 2) * scale
        face = whole.crop((centre_x - half, centre_y - half, centre_x + half, centre_y + half))
        face.resize((_FACE_SIDE, _FACE_SIDE)).save(f"{stem}-face{number}.jpg", quality=90)


def map_picture(evidence: EvidenceMap, size: drawing.Size, mask: np.ndarray | None) -> Image.Image:
    picture = Image.fromarray(evidence.values)
    if picture.mode == "L":
        picture = ImageOps.colorize(picture, **_COHERENCE_COLOURS)  # type: ignore[arg-type]
    return drawing.with_mask(
        picture.resize(size, Image.Resampling.NEAREST), mask, outline_only=True
    )


def _joined(first: Image.Image, second: Image.Image, axis: int) -> Image.Image:
    return Image.fromarray(np.concatenate([np.asarray(first), np.asarray(second)], axis))
