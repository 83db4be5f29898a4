"""Turn one source into training examples on disk."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from lbp_torch._version import __version__
from lbp_torch.lab.corpus import variants
from lbp_torch.lab.dataset import PROPAGATION_TOOLS, Clip
from lbp_torch.lab.examples import Example, make_example, read_windows
from lbp_torch.media.frames import MediaError
from lbp_torch.settings import SettingsError

_WINDOWS_AS_GIVEN = 8
_FORGED_SOURCE_VARIANTS = 1 / 4
_QUIET_PASTE_WEIGHT = 1.3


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
) -> list[Entry]:
    """Store the examples from a source, unless that is already done."""
    inputs = [clip.path, *(sorted(clip.mask_paths().values()) if clip.tool else ())]
    facts = [(path.stat().st_size, path.stat().st_mtime_ns) for path in inputs]
    outlines = [int(frame.sum()) for animation in silhouettes for frame in animation]
    identity = (__version__, seed, count, clip, facts, outlines)
    examples = _examples(clip, seed, count, silhouettes)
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
            raise SettingsError(f"cannot train on {clip.path}: {error}") from error
        unfinished = index.with_suffix(".partial")
        unfinished.write_text(json.dumps([asdict(entry) for entry in entries]))
        unfinished.replace(index)
    return [Entry(**entry) for entry in json.loads(index.read_text())]


def _examples(
    clip: Clip, seed: int, count: int, silhouettes: Sequence[Sequence[np.ndarray]]
) -> Iterator[tuple[Example, float]]:
    # Diffusion tools redraw the whole frame, so their masks are mostly noise to this detector.
    weight = 1.0 if clip.tool is None else 2.0 if clip.tool in PROPAGATION_TOOLS else 0.25
    windows = read_windows(clip.path, _WINDOWS_AS_GIVEN)
    for window in windows:
        frames = [showing.first_frame for showing in window.showings]
        masks = clip.masks(frames, (window.geometry.width, window.geometry.height))
        yield make_example(window, masks), 2 * weight if clip.tool is None else weight
    if not windows:
        return
    count = count if clip.tool is None else round(count * _FORGED_SOURCE_VARIANTS)
    with tempfile.TemporaryDirectory() as scratch:
        for variant in variants(clip, count, Path(scratch), seed=seed, silhouettes=silhouettes):
            for window in read_windows(variant.path, 1, variant.reduction):
                frames = [showing.first_frame for showing in window.showings]
                example = make_example(window, variant.masks[frames])
                yield example, _QUIET_PASTE_WEIGHT if variant.quiet_pastes else weight
