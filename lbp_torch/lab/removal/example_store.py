"""Turn one source into training examples on disk."""

import hashlib
import json
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from lbp_torch.core.errors import InputError, MediaError
from lbp_torch.core.version import __version__
from lbp_torch.lab.dataset import PROPAGATION_TOOLS, Clip
from lbp_torch.lab.removal.corpus import variants
from lbp_torch.lab.removal.examples import Example, make_example, read_windows

_WINDOWS_AS_GIVEN = 8
_FORGED_SOURCE_VARIANTS = 1 / 4
_QUIET_PASTE_VARIANTS = 1 / 5


@dataclass(frozen=True, kw_only=True)
class Entry:
    file: str
    scene: str
    untouched: bool
    weight: float


def store_examples(
    folder: Path,
    seed: int,
    count: int,
    silhouettes: Sequence[Sequence[np.ndarray]],
    clip: Clip,
    *,
    quiet_pastes: bool = False,
) -> tuple[Path, list[Entry]]:
    """Store one round's examples from a source, unless that is done. Returns their index too."""
    inputs = [clip.path, *(sorted(clip.mask_paths().values()) if clip.tool else ())]
    facts = [(path.stat().st_size, path.stat().st_mtime_ns) for path in inputs]
    outlines = [int(frame.sum()) for animation in silhouettes for frame in animation]
    identity = (__version__, seed, count, quiet_pastes, clip, facts, outlines)
    examples = (_quiet_pastes if quiet_pastes else _examples)(clip, seed, count, silhouettes)
    key = hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
    index = folder / f"{key}.json"
    if not index.exists():
        folder.mkdir(parents=True, exist_ok=True)
        entries = []
        try:
            for number, (example, weight) in enumerate(examples):
                name = f"{key}-{number}.safetensors"
                example.save(folder / name)
                untouched = clip.tool is None and not example.truth.any()
                entries.append(
                    Entry(file=name, scene=clip.scene, untouched=untouched, weight=weight)
                )
        except MediaError as error:
            raise InputError(f"cannot train on {clip.path}: {error}") from error
        unfinished = index.with_suffix(".partial")
        unfinished.write_text(json.dumps([asdict(entry) for entry in entries]))
        unfinished.replace(index)
    return index, [Entry(**entry) for entry in json.loads(index.read_text())]


def _examples(
    clip: Clip, seed: int, count: int, silhouettes: Sequence[Sequence[np.ndarray]]
) -> Iterator[tuple[Example, float]]:
    # Diffusion tools redraw the whole frame, so their masks are mostly noise to this detector.
    weight = 1.0 if clip.tool is None else 2.0 if clip.tool in PROPAGATION_TOOLS else 0.25
    windows = read_windows(clip.path, _WINDOWS_AS_GIVEN)
    for window in windows:
        frames = [span.first_frame for span in window.spans]
        masks = clip.masks(frames, (window.geometry.width, window.geometry.height))
        yield make_example(window, masks), 2 * weight if clip.tool is None else weight
    if not windows:
        return
    numbers = range(count if clip.tool is None else round(count * _FORGED_SOURCE_VARIANTS))
    for example in _measured(clip, numbers, seed, silhouettes, quiet_pastes=False):
        yield example, weight


def _quiet_pastes(
    clip: Clip, seed: int, count: int, silhouettes: Sequence[Sequence[np.ndarray]]
) -> Iterator[tuple[Example, float]]:
    if clip.tool is None and read_windows(clip.path, 1):
        numbers = range(count, count + math.ceil(count * _QUIET_PASTE_VARIANTS))
        for example in _measured(clip, numbers, seed, silhouettes, quiet_pastes=True):
            yield example, 2.5


def _measured(
    clip: Clip,
    numbers: range,
    seed: int,
    silhouettes: Sequence[Sequence[np.ndarray]],
    *,
    quiet_pastes: bool,
) -> Iterator[Example]:
    with tempfile.TemporaryDirectory() as scratch:
        for variant in variants(
            clip,
            numbers,
            Path(scratch),
            seed=seed,
            silhouettes=silhouettes,
            quiet_pastes=quiet_pastes,
        ):
            for window in read_windows(variant.path, 1):
                frames = [span.first_frame for span in window.spans]
                yield make_example(window, variant.masks[frames])
