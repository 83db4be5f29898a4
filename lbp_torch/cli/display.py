"""A scan's progress."""

import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from lbp_torch.archive.scanner import Tally
from lbp_torch.archive.store.results import Store
from lbp_torch.cli.summary import print_summary
from lbp_torch.core.results import Result
from lbp_torch.core.settings import Settings
from lbp_torch.report.wording import outcome, printable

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

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._log = plain_console(stderr=True)
        self._fallbacks: Counter[str] = Counter()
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

    def finished(self, path: Path, result: Result, tally: Tally) -> None:
        if why := result.provenance.get("fallback"):
            self._fallbacks[why] += 1
        self._show(tally, f": {printable(str(path))}: {outcome(result)}")

    def tick(self, tally: Tally) -> None:
        if self._log.is_terminal or time.monotonic() - self._logged > _LOG_EVERY_SECONDS:
            self._show(tally, "")

    def concluded(self, store: Store, tally: Tally) -> None:
        self.bar.stop()
        print_summary(plain_console(), store, tally, self._settings, self._fallbacks)

    def _show(self, tally: Tally, news: str) -> None:
        self._logged, done = time.monotonic(), tally.bytes_done + tally.bytes_under_way
        line = f"{tally.files_done}/{tally.files_to_do}{'' if tally.walked else '+'} files"
        if done and tally.walked:
            left = (self._logged - self._started) * max(0, tally.bytes_to_do / done - 1)
            line += f", {timedelta(seconds=round(left))} left"
        self.bar.update(self._task, completed=done, total=tally.bytes_to_do, description=line)
        if not self._log.is_terminal:
            self._log.print(line + news, soft_wrap=True)
