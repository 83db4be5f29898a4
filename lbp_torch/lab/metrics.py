"""Sum trials up by group, with 95% intervals. Clips of one scene count as one observation."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy import stats

from lbp_torch.core.results import Verdict

_Z = 1.96
AnyTrial = TypeVar("AnyTrial")


class Judged(Protocol):
    @property
    def scene(self) -> str: ...

    @property
    def verdict(self) -> Verdict: ...


class Timed(Judged, Protocol):
    @property
    def findings(self) -> int: ...

    @property
    def seconds(self) -> float: ...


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


def false_alarms(trials: Sequence[Timed]) -> dict[str, Any]:
    alarms = sum(trial.findings for trial in trials)
    hours = max(sum(trial.seconds for trial in trials), 1e-3) / 3600
    # The exact Poisson interval.
    low, high = stats.gamma.ppf(0.025, alarms) if alarms else 0, stats.gamma.ppf(0.975, alarms + 1)
    return verdict_shares(trials) | {
        "hours": hours,
        "alarms_per_hour": alarms / hours,
        "alarms_per_hour_interval": (float(low / hours), float(high / hours)),
    }
