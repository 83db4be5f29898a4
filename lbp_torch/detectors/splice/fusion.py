"""The default's last step: an SVM for each cue in a person, and one that fuses their margins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lbp_torch.core.results import Box
from lbp_torch.detectors.splice.outline import outline_cues
from lbp_torch.detectors.splice.pair_model import Calibration
from lbp_torch.detectors.splice.quantisation import quantisation_cues
from lbp_torch.detectors.splice.resampling import resampling_cues
from lbp_torch.detectors.splice.svm import Svm
from lbp_torch.detectors.splice.tiles import tiles_of
from lbp_torch.detectors.splice.traces import MIN_TILES, tile_cues
from lbp_torch.detectors.tail import Tail

TRACES = ("jpeg_grid", "quantisation", "noise", "demosaicing", "resampling", "outline")
PAIR_CUES = {"illuminant": "paper", "lighting": "lighting", "sharpness": "calibrated"}
"""Each is the strength by a fusion of pairs, which also holds those before it."""
_NAMED = (0.5, 2.0)  # a cue that says half the most of any is named, within these limits

Cues = dict[str, Tensor]
"""``(faces, values)`` by cue; NaN for a face in which it is absent."""


def measure_traces(rgb: Tensor, boxes: Sequence[Box], ignored: Tensor | None = None) -> Cues:
    """Take ``(H, W, 3)`` uint8 at its own resolution. ``tiles`` says how much was seen."""
    tiles = tiles_of(rgb, boxes, ignored)
    counts = tiles.members[:-1].sum(1, keepdim=True)
    cues = tile_cues(tiles) | {
        "quantisation": quantisation_cues(tiles),
        "resampling": resampling_cues(tiles),
    }
    # With nothing to compare a face with, there is no cue either.
    absent = (counts < MIN_TILES) | (len(tiles.owners) - counts < MIN_TILES)
    cues = {name: values.masked_fill(absent, torch.nan) for name, values in cues.items()}
    return cues | {"outline": outline_cues(rgb, boxes, ignored), "tiles": counts}


def trace_inputs(traces: Cues, cue: str) -> Tensor:
    """The SVM named ``traces`` sees them all."""
    parts = [traces[name] for name in (TRACES if cue == "traces" else [cue])]
    return torch.cat([*parts, traces["tiles"].log1p()], 1)


def pair_cues(strengths: Mapping[str, Tensor], calibrations: Mapping[str, Calibration]) -> Cues:
    """In units of their tails, so that any model of pairs can stand in for another."""
    tails = {name: calibrations[own].tail for name, own in PAIR_CUES.items() if own in strengths}
    return {
        name: (strengths[PAIR_CUES[name]] - tail.start) / tail.scale for name, tail in tails.items()
    }


def fusion_row(margins: Cues, tiles: Tensor) -> Tensor:
    """An absent cue is 0. Flags say whether the traces are absent, and the other faces."""
    absent = torch.full((len(tiles),), torch.nan)
    table = torch.stack(
        [margins.get(n, absent).double() for n in (*TRACES, "traces", *PAIR_CUES)], 1
    )
    # Far beyond what it has seen, an RBF SVM says nothing at all.
    return torch.cat(
        [(table.nan_to_num() / 2).asinh(), table[:, [0, -1]].isnan(), tiles.log1p()], 1
    )


@dataclass(frozen=True, kw_only=True)
class Fusion:
    svms: dict[str, Svm]
    """By trace, ``traces`` and ``fused``."""
    tails: dict[str, Tail]
    """Of untouched photos' strongest faces: by trace, and ``fused``."""
    per_e_fold_of_faces: float

    def judge(self, traces: Cues, pairs: Cues) -> tuple[Tensor, Cues]:
        """Return each face's strength, and each trace's margin in units of its tail."""
        margins = {n: self.svms[n].margins(trace_inputs(traces, n)) for n in (*TRACES, "traces")}
        fused = self.svms["fused"].margins(fusion_row(margins | pairs, traces["tiles"]))
        rarities = {n: (margins[n] - self.tails[n].start) / self.tails[n].scale for n in TRACES}
        return fused - self.per_e_fold_of_faces * math.log(len(fused)), rarities


def deciding_cues(rarities: Cues, face: int) -> tuple[str, ...]:
    """Take each cue in units of its tail, in which 0 is what one untouched photo in ten reaches."""
    own = {name: float(values[face]) for name, values in rarities.items()}
    # A fusion of pairs is named for what it adds, so it must say more than those within it.
    for inner, outer in (("lighting", "sharpness"), ("illuminant", "lighting")):
        if outer in own and own[outer] < own[inner] + 0.5:
            own[inner] = max(own[inner], own.pop(outer))
    order = sorted((name for name in own if not math.isnan(own[name])), key=lambda n: -own[n])
    least = sorted([own[order[0]] / 2, *_NAMED])[1]
    return (order[0], *(name for name in order[1:] if own[name] > least))
