"""A folder of labelled footage, and its division by scene. ``docs/lab.md`` gives the layout."""

import json
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lbp_torch.archive.discovery import media_in
from lbp_torch.core.errors import InputError, SettingsError
from lbp_torch.lab.video import Size
from lbp_torch.media.geometry import stretch
from lbp_torch.media.mask_image import read_mask

DETAILS_NAME = "forgery.json"
VARIANT_MARK = "@"
PROPAGATION_TOOLS = ("sttn", "e2fgvi", "fuseformer", "propainter")


@dataclass(frozen=True, kw_only=True)
class Clip:
    path: Path
    scene: str
    tool: str | None = None
    """What forged it; None for an untouched clip."""
    details: dict[str, Any] = field(default_factory=dict)
    """What ``forge`` recorded: the camera, the quality and so on."""

    @property
    def name(self) -> str:
        return self.path.name if self.tool is None else self.path.parent.name

    def mask_paths(self) -> dict[int, Path]:
        folder = self.path.parent / "masks"
        paths = [path for path in folder.glob("*") if path.suffix.lower() == ".png"]
        numbered = {int(path.stem): path for path in paths if path.stem.isdecimal()}
        if 0 not in numbered or len(numbered) != max(numbered) + 1:
            raise InputError(f"{folder} must hold a mask per frame: 00000.png, 00001.png...")
        return numbered

    def each_mask(self, frames: Iterable[int], size: Size) -> Iterator[np.ndarray]:
        """Yield ``(height, width)`` bool: what was removed in each of the given frames."""
        paths = None if self.tool is None else self.mask_paths()
        for frame in frames:
            if paths is None:
                yield np.zeros(size[::-1], bool)
            elif frame in paths:
                yield stretch(read_mask(paths[frame]), size[1], size[0]).numpy()
            else:
                raise InputError(f"{self.path.parent} has no mask for frame {frame}")

    def masks(self, frames: Iterable[int], size: Size) -> np.ndarray:
        return np.array(list(self.each_mask(frames, size)))


def scene_of(video: Path) -> str:
    return video.stem.partition(VARIANT_MARK)[0]


def untouched_in(folder: Path) -> list[Clip]:
    clips = []
    for path in media_in([folder]) if folder.is_dir() else []:
        scene, *variant = path.stem.split(VARIANT_MARK)
        given = dict(zip(("quality", "lookalike"), variant, strict=False))
        clips.append(Clip(path=path, scene=scene, details=given))
    return clips


def read_dataset(
    folder: Path, forged: Sequence[str] = ("removed",), untouched: str = "authentic"
) -> list[Clip]:
    clips = untouched_in(folder / untouched)
    for case in sorted(path for name in forged for path in folder.glob(f"{name}/*/")):
        videos = [path for path in case.iterdir() if path.stem.lower() == "forged"]
        tool, _, rest = case.name.partition("_")
        if len(videos) != 1 or not rest:
            raise InputError(f"{case} must be named TOOL_SCENE and hold one video, forged.*")
        details = case / DETAILS_NAME
        clip = Clip(
            path=videos[0],
            scene=rest.partition(VARIANT_MARK)[0],
            tool=tool,
            details=json.loads(details.read_bytes()) if details.exists() else {},
        )
        if case.parent.name not in ("retimed", "covered", "broken"):
            clip.mask_paths()
        clips.append(clip)
    if not clips:
        raise InputError(f"found no video in {folder / untouched} or {folder / forged[0]}")
    return clips


def scene_groups(clips: Sequence[Clip], same_scene: Iterable[Sequence[str]]) -> dict[str, set[str]]:
    """By a scene, those that show the same place."""
    groups = {clip.scene: {clip.scene} for clip in clips}
    for names in same_scene:
        if unknown := [name for name in names if name not in groups]:
            raise SettingsError(f"the footage has no scene named {unknown[0]!r}")
        joined = set().union(*(groups[name] for name in names))
        groups |= dict.fromkeys(joined, joined)
    return groups


def split_scenes(
    clips: Sequence[Clip],
    *,
    parts: int,
    seed: int,
    same_scene: Iterable[Sequence[str]] = (),
    first: Set[str] = frozenset(),
) -> list[list[str]]:
    """Deal the scenes into parts, so that each gets its share of every kind of footage.

    The scenes in ``first`` are one more such kind.
    """
    groups = scene_groups(clips, same_scene)
    untouched = {clip.scene for clip in clips if clip.tool is None}
    propagated = {clip.scene for clip in clips if clip.tool in PROPAGATION_TOOLS}
    distinct = sorted({tuple(sorted(group)) for group in groups.values()})
    order = [distinct[i] for i in np.random.default_rng(seed).permutation(len(distinct))]
    order.sort(
        key=lambda group: [kind.isdisjoint(group) for kind in (first, untouched, propagated)]
    )
    return [sorted(name for group in order[part::parts] for name in group) for part in range(parts)]
