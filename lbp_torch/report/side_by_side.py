"""Write a comparison: its JSON, and a page with the two copies side by side."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.core.comparisons import Comparison, Copy, Difference
from lbp_torch.core.results import Box
from lbp_torch.media.index import read_index
from lbp_torch.pipeline.sources import frames_at
from lbp_torch.report import drawing
from lbp_torch.report.layout import DIFFERENCE_GAIN, STATE_NAME
from lbp_torch.report.rendering import TEMPLATES, render, write_page
from lbp_torch.report.wording import clock

PAGE_NAME, RECORD_NAME, _STYLE_NAME = "index.html", "comparison.json", "report.css"
_MAX_DRAWN, _SIDE, _NEAR_FRAMES = 20, 640, 12


class Pair(NamedTuple):
    """A frame of each copy, or None where one has no counterpart."""

    caption: str
    questioned: int | None
    reference: int | None
    box: Box | None = None

    @property
    def stem(self) -> str:
        return f"pictures/{self.questioned}-{self.reference}{'-marked' * bool(self.box)}"


@dataclass(frozen=True, kw_only=True)
class Passage:
    """One difference, or several that follow closely, as over a change of speed."""

    kind: str
    parts: list[Difference]
    pairs: list[Pair]

    @property
    def place(self) -> int:
        """In the questioned copy."""
        return self.parts[0].other_frame if self.kind == "missing" else self.parts[0].start_frame

    @property
    def summary(self) -> str:
        first, last = self.parts[0], self.parts[-1]
        count = sum(own.end_frame + 1 - own.start_frame for own in self.parts)
        some = f"{count} of " * (len(self.parts) > 1)
        whose = "the reference's" if self.kind == "missing" else "the questioned copy's"
        where = "; {2}x{3} at {0},{1}".format(*first.box) if first.box else ""
        return (
            f"{self.kind.capitalize()}: {some}{whose} frames {first.start_frame} to "
            f"{last.end_frame} ({clock(first.start_seconds)} to {clock(last.end_seconds)}){where}"
        )


def comparison_folder(path: Path) -> OutputFolder:
    """Check, before the work, that nothing is in the way."""
    folder = OutputFolder(path)
    folder.check([PAGE_NAME, RECORD_NAME, _STYLE_NAME, STATE_NAME, "pictures/a picture"])
    return folder


def passages(comparison: Comparison) -> list[Passage]:
    found = [
        Passage(kind="altered", parts=[own], pairs=[Pair("Where it is plainest", *shown, own.box)])
        for own, shown in zip(comparison.altered, comparison.shown, strict=True)
    ]
    for kind, own in (("missing", comparison.missing), ("added", comparison.added)):
        found += [
            Passage(kind=kind, parts=parts, pairs=list(_pairs(comparison, kind, parts)))
            for parts in _close_together(own)
        ]
    return sorted(found, key=lambda passage: passage.place)


def write_comparison(comparison: Comparison, folder: OutputFolder) -> None:
    found = passages(comparison)
    found[_MAX_DRAWN:] = [replace(own, pairs=[]) for own in found[_MAX_DRAWN:]]
    with folder, folder.staging() as staged:
        (staged / RECORD_NAME).write_text(json.dumps(comparison.to_dict(), indent=1) + "\n")
        (staged / "pictures").mkdir()
        _draw(comparison, [pair for own in found for pair in own.pairs], staged)
        shutil.copyfile(TEMPLATES / _STYLE_NAME, staged / _STYLE_NAME)
        (staged / STATE_NAME).touch()
        page = render(
            "comparison.html", comparison=comparison, passages=found, gain=DIFFERENCE_GAIN
        )
        write_page(staged / PAGE_NAME, page)
        folder.remove(n for n in folder.names if "/" in n and not (staged / n).exists())


def _close_together(differences: list[Difference]) -> list[list[Difference]]:
    groups: list[list[Difference]] = []
    for own in differences:
        if not groups or own.start_frame - groups[-1][-1].end_frame > _NEAR_FRAMES:
            groups.append([])
        groups[-1].append(own)
    return groups


def _pairs(comparison: Comparison, kind: str, parts: list[Difference]) -> Iterator[Pair]:
    first, last = parts[0], parts[-1]
    rows: list[tuple[str, int | None, int | None]] = [
        ("Just before", first.start_frame - 1, first.other_frame - 1),
        (kind.capitalize(), (first.start_frame + first.end_frame) // 2, None),
        ("Just after", last.end_frame + 1, last.other_frame),
    ]
    for caption, own, other in rows:
        pair = Pair(caption, other, own) if kind == "missing" else Pair(caption, own, other)
        sides = (pair.questioned, comparison.questioned), (pair.reference, comparison.reference)
        if all(frame is None or 0 <= frame < copy.frames for frame, copy in sides):
            yield pair


def _draw(comparison: Comparison, pairs: list[Pair], folder: Path) -> None:
    size = drawing.fitted(comparison.questioned.width, comparison.questioned.height, _SIDE)
    own = _pictures(comparison.questioned, {pair.questioned for pair in pairs}, size)
    theirs = _pictures(comparison.reference, {pair.reference for pair in pairs}, size)
    for pair in pairs:
        sides = {"questioned": own.get(pair.questioned), "reference": theirs.get(pair.reference)}
        if sides["questioned"] and sides["reference"]:
            sides["difference"] = drawing.difference(sides["questioned"], sides["reference"])
        for name, picture in sides.items():
            if picture and pair.box:
                picture = drawing.with_box(picture, pair.box, size[0] / comparison.questioned.width)
            if picture:
                picture.save(folder / f"{pair.stem}-{name}.jpg", quality=88)


def _pictures(
    copy: Copy, wanted: set[int | None], size: drawing.Size
) -> dict[int | None, Image.Image]:
    if not (numbers := sorted(own for own in wanted if own is not None)):
        return {}
    frames = frames_at(read_index(Path(copy.path)).main, numbers)
    return {frame.number: drawing.shown(frame, size) for frame in frames}
