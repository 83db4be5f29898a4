"""Draw one file's findings: a clip, a still and the evidence for each, within fixed bounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from lbp_torch.archive.evidence_codec import unpack
from lbp_torch.core.evidence import EvidenceMap
from lbp_torch.core.results import Box, MaskSource
from lbp_torch.media.frames import Frame
from lbp_torch.report import drawing
from lbp_torch.report.illustrate import CLIP_RATE, MOST_FINDINGS

_VIDEO_SIDE, _PHOTO_SIDE, _THUMBNAIL_SIDE, _FACE_SIDE = 640, 1200, 192, 200
_LEAD_FRAMES, _RUN_FRAMES, _SPREAD_FRAMES = 6, 48, 20
_MOST_FACES = 6
_CLIP_OPTIONS = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "8", "g": "15"}
_COHERENCE_COLOURS = {"black": "#00204d", "mid": "#7c7b78", "white": "#ffea46"}


@dataclass(frozen=True)
class _Plan:
    finding: dict[str, Any]
    evidence: EvidenceMap | None
    total: int

    @property
    def key_frame(self) -> int:
        start, end = self.finding["start_frame"], self.finding["end_frame"]
        return (
            self.evidence.frame
            if self.evidence
            else min((start + end) // 2, start + _RUN_FRAMES // 2)
        )

    @property
    def frames(self) -> list[int]:
        """The way in and the first stretch, frame by frame; then a sample of the rest."""
        start, end = self.finding["start_frame"], self.finding["end_frame"]
        chosen = {self.key_frame, *range(start - _LEAD_FRAMES, min(end + 1, start + _RUN_FRAMES))}
        chosen |= set(range(end - 1, end + 4))
        rest = np.linspace(min(end, start + _RUN_FRAMES), end, _SPREAD_FRAMES).astype(int).tolist()
        return sorted(frame for frame in chosen.union(rest) if 0 <= frame < self.total)

    def source(self, frame: int) -> int | None:
        if "source_start_frame" not in self.finding:
            return None
        step = frame - self.finding["start_frame"]
        source = self.finding["source_start_frame"] + step
        if self.finding["backwards"]:
            source = self.finding["source_end_frame"] - step
        return int(min(max(source, 0), self.total - 1))


def draw_findings(
    location: Path, record: dict[str, Any], evidence: bytes, folder: Path, alive: Callable[[], None]
) -> list[dict[str, Any]]:
    """Write the pictures into ``folder``, and return what a page needs to know of them."""
    masks, maps = unpack(evidence)
    findings, is_video = record["findings"][:MOST_FINDINGS], record["media"] == "video"
    plans = [_Plan(finding, maps.get(i), record["frames"]) for i, finding in enumerate(findings)]
    wanted = {
        f for plan in plans for own in plan.frames for f in (own, plan.source(own)) if f is not None
    }
    size = drawing.fitted(
        record["width"], record["height"], _VIDEO_SIDE if is_video else _PHOTO_SIDE
    )
    pictures, seconds = {}, {}
    described: list[dict[str, Any]] = [{} for _ in plans]
    # Decoded from the start, as the scan did: a seek can land on another frame.
    for index, frame in zip(
        range(max(wanted) + 1), drawing.frames_of(location, record["media"]), strict=False
    ):
        alive()
        if index in wanted:
            pictures[index], seconds[index] = drawing.shown(frame, size), frame.seconds
        for number, plan in enumerate(plans):
            if index == plan.key_frame and "faces" in plan.finding:
                described[number]["faces"] = _save_faces(
                    frame, plan.finding["faces"], folder / str(number)
                )

    scale = size[0] / record["width"]
    for number, (plan, entry) in enumerate(zip(plans, described, strict=True)):
        stem, own, key = folder / str(number), masks[plan.finding["kind"]], plan.key_frame
        plain, marked = _panes(plan, key, pictures, own, scale)
        for name, picture in (("plain", plain), ("marked", marked)):
            picture.save(f"{stem}-{name}.jpg", quality=88)
        if number == 0:
            thumbnail = marked.crop((0, 0, *size))
            thumbnail.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
            thumbnail.save(folder / "thumbnail.jpg", quality=80)
        if plan.evidence:
            _map(plan.evidence, size, drawing.mask_at(own, key)).save(f"{stem}-map.png")
        entry |= {"size": plain.size, "key_frame": key, "has_map": bool(plan.evidence)}
        entry["key_source"] = plan.source(key)
        if is_video:
            _save_clip(
                Path(f"{stem}.webm"),
                plain.size,
                [_panes(plan, f, pictures, own, scale) for f in plan.frames],
                alive,
            )
            entry["frames"] = [[frame, seconds[frame], plan.source(frame)] for frame in plan.frames]
    return described


def _panes(
    plan: _Plan,
    frame: int,
    pictures: dict[int, Image.Image],
    masks: Sequence[MaskSource],
    scale: float,
) -> tuple[Image.Image, Image.Image]:
    """Return a frame plain and marked; for a copy, with its source beside it."""
    finding, plain = plan.finding, pictures[frame]
    within = finding["start_frame"] <= frame <= finding["end_frame"]
    marked = drawing.with_mask(plain, drawing.mask_at(masks, frame) if within else None)
    faces = finding.get("faces", ()) if frame == plan.key_frame else ()
    for number, box in enumerate(faces[:_MOST_FACES], 1):
        if number > 1 and len(faces) > 2:
            marked = drawing.with_box(marked, box, scale)
        drawing.labelled(
            marked, str(number), (round(box[0] * scale), round((box[1] + box[3]) * scale) + 2)
        )
    if (source := plan.source(frame)) is None:
        return plain, marked
    beside = pictures[source]
    boxed = drawing.with_box(beside, finding["source_box"], scale) if within else beside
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


def _save_faces(frame: Frame, boxes: Sequence[Box], stem: Path) -> int:
    whole = Image.fromarray(frame.colour().numpy())
    scale = whole.width / frame.geometry.width
    for number, (x, y, width, height) in enumerate(boxes[:_MOST_FACES]):
        half = 0.6 * max(width, height) * scale
        centre_x, centre_y = (x + width / 2) * scale, (y + height / 2) * scale
        face = whole.crop((centre_x - half, centre_y - half, centre_x + half, centre_y + half))
        face.resize((_FACE_SIDE, _FACE_SIDE)).save(f"{stem}-face{number}.jpg", quality=90)
    return len(boxes[:_MOST_FACES])


def _map(evidence: EvidenceMap, size: drawing.Size, mask: np.ndarray | None) -> Image.Image:
    picture = Image.fromarray(evidence.values)
    if picture.mode == "L":
        picture = ImageOps.colorize(picture, **_COHERENCE_COLOURS)  # type: ignore[arg-type]
    size = drawing.fitted(*size, _VIDEO_SIDE)
    return drawing.with_mask(
        picture.resize(size, Image.Resampling.NEAREST), mask, outline_only=True
    )


def _joined(first: Image.Image, second: Image.Image, axis: int) -> Image.Image:
    return Image.fromarray(np.concatenate([np.asarray(first), np.asarray(second)], axis))
