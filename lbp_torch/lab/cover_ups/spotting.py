"""Fit the spotter to the chapters of training recordings."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.removal.cover_ups.anomalies import BIN_FRAMES, Anomalies
from lbp_torch.detectors.removal.cover_ups.history import Shot
from lbp_torch.detectors.removal.cover_ups.spots import FLOOR
from lbp_torch.detectors.removal.cover_ups.spotter import Spotter, summarise
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube
from lbp_torch.lab.cover_ups.corpus import Recording
from lbp_torch.lab.cover_ups.edits import Truth
from lbp_torch.lab.cover_ups.examples import chapters_of
from lbp_torch.lab.optimiser import Optimiser, has_fast_bfloat16

_BATCH, _CROP = 6, (24, 24, 24)
_LEARNING_RATE, _WEIGHT_DECAY = 8e-3, 0.1
_ON_EDIT, _ON_MISTAKE = 0.55, 0.2  # shares of the crops
_DICE_WEIGHT = 0.05
_MISTAKES_KEPT = 256


class Sheet(NamedTuple):
    """One chapter."""

    summary: np.ndarray
    truth: np.ndarray
    """``(bins, rows, columns)`` uint8: how much of each is covered, out of 255."""
    centres: np.ndarray
    """``(N, 3)``: the edits' ends and middles."""


def store_sheets(work: Path, recording: Recording) -> list[Path]:
    """They are large, so each process maps them from disk."""
    name, paths = hashlib.sha256(repr(recording).encode()).hexdigest()[:16], []
    for number, (shot, seen, _) in enumerate(chapters_of(work / recording.file)):
        sheet = sheet_of(shot, seen, recording.edits)
        paths.append(path := work / f"{name}.{number}.safetensors")
        save_file({field: torch.from_numpy(own) for field, own in sheet._asdict().items()}, path)
    return paths


def fit_stored(iterations: int, seed: int, job: tuple[list[Path], Path]) -> Spotter:
    """Fit to these sheets, unless an earlier run left the weights at that path."""
    paths, saved = job
    if not saved.exists():
        sheets = [Sheet(**{k: v.numpy() for k, v in load_file(path).items()}) for path in paths]
        weights = fit_spotter(sheets, iterations=iterations, seed=seed).state_dict()
        save_file({k: v.contiguous() for k, v in weights.items()}, saved.with_suffix(".partial"))
        saved.with_suffix(".partial").replace(saved)
    spotter = Spotter()
    spotter.load_state_dict(load_file(saved))
    return spotter.eval()


def sheet_of(shot: Shot, seen: Anomalies, edits: Sequence[Truth]) -> Sheet:
    summary = summarise(seen)
    (bins, rows, columns), centres = summary.shape[:3], []
    frames = shot.start_frame + seen.start + np.arange(bins * BIN_FRAMES)
    covered = np.zeros((len(frames), rows, columns), np.float32)
    for edit in edits:
        path = tuple(Rect(y, y + h, x, x + w) for x, y, w, h in edit.path or [edit.box])
        tube = Tube(edit.start_frame, edit.end_frame + 1, path)
        if not len(own := np.flatnonzero((tube.start <= frames) & (frames < tube.stop))):
            continue
        top, bottom, left, right = tube.rects(frames[own]).T / shot.cell_size
        covered[own] += (
            _within(top, bottom, rows)[..., None] * _within(left, right, columns)[:, None]
        )
        centres += [
            (own[i] // BIN_FRAMES, int(top[i] + bottom[i]) // 2, int(left[i] + right[i]) // 2)
            for i in (0, len(own) // 2, -1)
        ]
    truth = 255 * covered.clip(max=1).reshape(bins, -1, rows, columns).mean(1)
    return Sheet(summary, truth.astype(np.uint8), np.array(centres, int).reshape(-1, 3))


def _within(starts: np.ndarray, stops: np.ndarray, cells: int) -> np.ndarray:
    edges = np.arange(cells + 1).clip(starts[:, None], stops[:, None])
    return np.asarray(np.diff(edges))


def fit_spotter(sheets: Sequence[Sheet], *, iterations: int, seed: int) -> Spotter:
    """Train on crops: round edits, round its own recent false alarms, and anywhere."""
    torch.manual_seed(seed)
    rng, spotter = np.random.default_rng(seed), Spotter()
    optimiser = Optimiser(spotter, weight_decay=_WEIGHT_DECAY)
    edits = [(sheet, centre) for sheet in sheets for centre in sheet.centres]
    mistakes: list[tuple[Sheet, np.ndarray]] = []
    for iteration in range(iterations):
        places = []
        for draw in rng.random(_BATCH):
            pool = edits if draw < _ON_EDIT else mistakes if draw > 1 - _ON_MISTAKE else []
            sheet = sheets[int(rng.integers(len(sheets)))]
            anywhere = sheet, rng.integers(sheet.truth.shape)
            places.append(pool[rng.integers(len(pool))] if pool else anywhere)
        summaries, truths = zip(*(_crop(sheet, at, rng) for sheet, at in places), strict=True)
        truth = torch.from_numpy(np.array(truths)) / 255
        with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(truth.device)):
            logits = spotter(torch.from_numpy(np.array(summaries)))
        spotter.zero_grad()
        _loss(logits, truth).backward()
        torch.nn.utils.clip_grad_norm_(spotter.parameters(), 1.0)
        progress = (iteration + 0.5) / iterations
        optimiser.step(_LEARNING_RATE * min(progress / 0.03, 1, (1 - progress) / 0.7))
        near = truth.flatten(1).amax(1) > 0
        wrong = (logits.flatten(1).amax(1) > 0) & ~near
        mistakes += [place for place, own in zip(places, wrong, strict=True) if own]
        del mistakes[:-_MISTAKES_KEPT]
    return spotter.eval()


def _loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy, and Dice per crop so that a small edit counts as much as a large one."""
    chance = logits.sigmoid()
    overlap, total = (chance * truth).sum((1, 2, 3)), (chance + truth).sum((1, 2, 3))
    dice = ((1 - 2 * overlap / (total + 1)) * (truth.sum((1, 2, 3)) > 8)).mean()
    # Some edits leave no trace, so below the floor a missed block stops pulling.
    missed = -torch.logaddexp(functional.logsigmoid(logits), logits.new_tensor(FLOOR))
    entropy = truth * missed + (1 - truth) * functional.softplus(logits)
    return entropy.mean() + _DICE_WEIGHT * dice


def _crop(sheet: Sheet, centre: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """A sheet that is too small is mirrored."""
    parts = [sheet.summary, sheet.truth]
    for axis, (middle, side) in enumerate(zip(centre, _CROP, strict=True)):
        length = parts[0].shape[axis]
        if length < side:
            mirrored = np.pad(np.arange(length), (0, side - length), "symmetric")
            parts = [part.take(mirrored, axis) for part in parts]
        else:
            start = np.clip(middle - rng.integers(side // 5, side - side // 5), 0, length - side)
            parts = [part[(*[slice(None)] * axis, slice(start, start + side))] for part in parts]
    down, across, turned = rng.choice([-1, 1], 3)
    views = [part[:, ::down, ::across] for part in parts]
    return [view.swapaxes(1, 2) if turned < 0 else view for view in views]
