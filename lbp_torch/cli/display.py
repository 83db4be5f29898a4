"""A scan's progress and closing lines."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import accumulate
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from lbp_torch.archive.output import Totals
from lbp_torch.cli.text import printable
from lbp_torch.results import Result, Status, Verdict
from lbp_torch.settings import Settings

_TABLE_ROWS = 20
_PIPE_WIDTH = 160


def plain_console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is given, with no markup read into it."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


class ScanDisplay:
    """Progress is counted in bytes, which follow the work better than a count of files does."""

    def __init__(self, paths: Sequence[Path], *, device: str) -> None:
        self._log = plain_console(stderr=True)
        self._bytes_before = [0, *accumulate(_size(path) for path in paths)]
        self._count, self._done, self._device = len(paths), 0, device
        self._started = time.monotonic()
        self._worst: list[Result] = []
        self._needing_a_look = 0
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=self._log,
            transient=True,
            disable=not self._log.is_terminal,
        )
        self._task = self._bar.add_task(f"0/{len(paths)} files", total=self._bytes_before[-1])

    @contextmanager
    def running(self) -> Iterator[None]:
        self._log.print(f"Scanning {self._count} file(s) on {self._device}")
        with self._bar:
            yield

    def advance_within(self, share: float) -> None:
        start, end = self._bytes_before[self._done : self._done + 2]
        self._bar.update(self._task, completed=start + share * (end - start))

    def add(self, result: Result) -> None:
        self._done += 1
        done, total = self._bytes_before[self._done], self._bytes_before[-1]
        files = f"{self._done}/{self._count} files"
        self._bar.update(self._task, completed=done, description=files)
        if not self._log.is_terminal:
            left = timedelta(seconds=round((time.monotonic() - self._started) * (total / done - 1)))
            line = f"{files}, {left} left: {printable(str(result.path))}: {_outcome(result)}"
            self._log.print(line, soft_wrap=True)
        self.remember(result)

    def remember(self, result: Result) -> None:
        if result.verdict != Verdict.NO_EVIDENCE or result.status.is_fault:
            self._needing_a_look += 1
            self._worst = sorted([*self._worst, result], key=_urgency)[:_TABLE_ROWS]

    def close(self, totals: Totals, folder: Path, settings: Settings) -> None:
        console = plain_console()
        if self._worst:
            table = Table(title="Needs a look", title_justify="left")
            table.add_column("File", overflow="fold")
            table.add_column("Result", no_wrap=True)
            table.add_column("Score", justify="right", no_wrap=True)
            table.add_column("Where or why", overflow="fold")
            for result in self._worst:
                path, score = printable(str(result.path)), f"{result.score:.2f}"
                table.add_row(path, _outcome(result), score, printable(_detail(result)))
            console.print(table)
        lines = []
        if hidden := self._needing_a_look - len(self._worst):
            lines.append(f"... and {hidden} more, in summary.csv")
        lines += [
            f"{totals.files} media file(s); {totals.ignored} other file(s) ignored",
            "Verdicts: " + ", ".join(f"{n} {name}" for name, n in totals.verdict.items()),
            "Statuses: " + ", ".join(f"{n} {name}" for name, n in totals.status.items()),
            f"Results:  {printable(str(folder))} (results.jsonl, summary.csv, totals.json)",
        ]
        if totals.verdict[Verdict.SUSPECT]:
            lines.append(
                "The paper's rule flags most untouched videos: its findings are not evidence."
                if settings.method == "paper"
                else "A suspect file needs a person's examination. It is not proof of tampering."
            )
        console.print("\n".join(lines), soft_wrap=True)


def _size(path: Path) -> int:
    try:
        return max(1, path.stat().st_size)
    except OSError:
        return 1


def _urgency(result: Result) -> tuple[bool, bool, float]:
    return result.verdict != Verdict.SUSPECT, not result.status.is_fault, -result.score


def _outcome(result: Result) -> str:
    if result.status == Status.PARTIAL:
        return f"{result.verdict}, partial"
    return result.verdict if result.status == Status.OK else result.status


def _detail(result: Result) -> str:
    if not result.findings:
        return " ".join(result.reasons)
    top, more = result.findings[0], len(result.findings) - 1
    x, y, width, height = top.box
    return (
        f"{top.kind}, {top.start_seconds:.1f}-{top.end_seconds:.1f} s "
        f"(frames {top.start_frame}-{top.end_frame}), {width}x{height} at {x},{y}"
    ) + (f"; {more} more" if more else "")
