"""A scan's progress and closing lines."""

import time
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Table

from lbp_torch.archive.output import totals_of
from lbp_torch.archive.scanner import Tally
from lbp_torch.archive.store import Store
from lbp_torch.core.results import Verdict
from lbp_torch.core.settings import Settings
from lbp_torch.report.wording import outcome, printable, where_or_why

_TABLE_ROWS, _FALLBACKS = 20, 5
_PIPE_WIDTH = 160
_LOG_EVERY_SECONDS = 60


def plain_console(*, stderr: bool = False) -> Console:
    """A console that prints text as it is given, with no markup read into it."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    return console


class ScanDisplay:
    """Progress is counted in bytes, which follow the work better than a count of files does."""

    def __init__(self) -> None:
        self._log = plain_console(stderr=True)
        self.fallbacks: Counter[str] = Counter()
        """Why the CPU stood in for a GPU, and for how many files."""
        self._started = self._logged = time.monotonic()
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            console=self._log,
            transient=True,
            disable=not self._log.is_terminal,
        )
        self._task = self.bar.add_task("Looking for files", total=None)

    def finished(self, path: Path, record: dict[str, Any], tally: Tally) -> None:
        if why := record["provenance"].get("fallback"):
            self.fallbacks[why] += 1
        self._show(tally, f": {printable(str(path))}: {outcome(record)}")

    def tick(self, tally: Tally) -> None:
        if self._log.is_terminal or time.monotonic() - self._logged > _LOG_EVERY_SECONDS:
            self._show(tally, "")

    def _show(self, tally: Tally, news: str) -> None:
        self._logged, done = time.monotonic(), tally.bytes_done + tally.bytes_under_way
        line = f"{tally.files_done}/{tally.files_to_do}{'' if tally.walked else '+'} files"
        if done and tally.walked:
            left = (self._logged - self._started) * max(0, tally.bytes_to_do / done - 1)
            line += f", {timedelta(seconds=round(left))} left"
        self.bar.update(self._task, completed=done, total=tally.bytes_to_do, description=line)
        if not self._log.is_terminal:
            self._log.print(line + news, soft_wrap=True)


def print_summary(store: Store, tally: Tally, settings: Settings, fallbacks: Counter[str]) -> None:
    console, totals = plain_console(), totals_of(store)
    worst = [file.record for file in store.listed(urgent=_TABLE_ROWS + 1)]
    if worst:
        table = Table(title="Needs a look", title_justify="left")
        table.add_column("File", overflow="fold")
        table.add_column("Result", no_wrap=True)
        table.add_column("Score", justify="right", no_wrap=True)
        table.add_column("Where or why", overflow="fold")
        for record in worst[:_TABLE_ROWS]:
            path, detail = printable(record["path"]), printable(where_or_why(record))
            table.add_row(path, outcome(record), f"{record['score']:.2f}", detail)
        console.print(table)
    lines = ["... and more, in summary.csv"] * (len(worst) > _TABLE_ROWS)
    excluded = f"; {totals['excluded']} excluded" if totals["excluded"] else ""
    folder = printable(str(store.folder))
    lines += [
        f"{totals['files']} media file(s): {tally.analysed} analysed now, {tally.reused} already "
        f"known; {totals['ignored']} other file(s) ignored{excluded}",
        "Verdicts: " + ", ".join(f"{n} {name}" for name, n in totals["verdict"].items()),
        "Statuses: " + ", ".join(f"{n} {name}" for name, n in totals["status"].items()),
        *(
            f"Fallback: {n} file(s): {printable(why)}"
            for why, n in fallbacks.most_common(_FALLBACKS)
        ),
        f"Results:  {folder} (results.jsonl, summary.csv, totals.json)",
    ]
    if totals["complete"]:
        lines.append(f"Report:   {folder}/report/index.html")
    if totals["verdict"][Verdict.SUSPECT]:
        lines.append(
            "The paper's rule flags most untouched videos: its removal findings are not evidence."
            if settings.method == "paper" and "removal" in settings.detectors
            else "A suspect file needs a person's examination. It is not proof of tampering."
        )
    console.print("\n".join(lines), soft_wrap=True)
