"""Sum trials up by group, with 95% intervals. Clips of one scene count as one observation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any, Protocol, TypeVar

import numpy as np

from lbp_torch.core.results import Verdict

_Z = 1.96
AnyTrial = TypeVar("AnyTrial")


class Judged(Protocol):
    @property
    def scene(self) -> str: ...

    @property
    def verdict(self) -> Verdict: ...


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    centre = share + _Z**2 / (2 * count)
    spread = _Z * float(np.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)))
    scale = 1 + _Z**2 / count
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def grouped(
    trials: Sequence[AnyTrial], names: Callable[[AnyTrial], Iterable[str]]
) -> list[tuple[str, list[AnyTrial]]]:
    groups = defaultdict(list)
    for trial in trials:
        for name in names(trial):
            groups[name].append(trial)
    return sorted(groups.items(), key=lambda item: (item[0] != "all", item[0]))


def verdict_shares(trials: Sequence[Judged]) -> dict[str, Any]:
    scenes = len({trial.scene for trial in trials})
    suspect = fmean(trial.verdict == Verdict.SUSPECT for trial in trials)
    return {
        "clips": len(trials),
        "scenes": scenes,
        "suspect": suspect,
        "suspect_interval": wilson_interval(suspect, scenes),
        "inconclusive": fmean(trial.verdict == Verdict.INCONCLUSIVE for trial in trials),
    }
