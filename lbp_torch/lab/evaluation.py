"""What every detector's measurement has in common."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from lbp_torch.core.settings import Settings
from lbp_torch.lab.plots import plot_roc
from lbp_torch.lab.workers import run_jobs


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Case = TypeVar("Case", bound=_Named)
Outcome = TypeVar("Outcome")


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    folder: Path
    out: Path
    settings: Settings
    methods: Sequence[str]
    device: str
    workers: int
    say: Callable[[str], None]
    skipped: dict[str, str] = field(default_factory=dict)

    def each(
        self, work: Callable[[Case], Outcome | str], cases: Sequence[Case]
    ) -> Iterator[Outcome]:
        """``work`` returns a string for a case that it cannot use."""
        outcomes = run_jobs(work, cases, self.workers)
        for done, (case, outcome) in enumerate(zip(cases, outcomes, strict=True), 1):
            if isinstance(outcome, str):
                self.skipped[case.name] = outcome
            else:
                yield outcome
            self.say(f"{done}/{len(cases)}: {case.name}")

    def write(self, name: str, trials: Sequence[Any]) -> None:
        (self.out / name).write_text("".join(json.dumps(asdict(t)) + "\n" for t in trials))

    def plot_roc(self, name: str, curves: dict[str, tuple[list[bool], list[float]]]) -> None:
        if all(len(set(labels)) == 2 for labels, _ in curves.values()):
            plot_roc(curves, self.out / name)
