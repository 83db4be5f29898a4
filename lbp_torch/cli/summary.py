"""A scan's closing lines."""

import shlex
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import Any

from rich.console import Console
from rich.table import Table

from lbp_torch.archive.scanner import Tally
from lbp_torch.archive.store.results import Store, Totals
from lbp_torch.archive.store.rows import ChangeKind
from lbp_torch.core.results import Verdict
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.registry import warnings_for
from lbp_torch.report.wording import outcome, printable, what_changed, where_or_why

_MAX_ROWS, _MAX_FALLBACKS = 20, 5
_NOT_PROOF = "A suspect file needs a person's examination. It is not proof of tampering."


def print_summary(
    console: Console, store: Store, tally: Tally, settings: Settings, fallbacks: Counter[str]
) -> None:
    totals = store.totals()
    for table in (_changes(store, totals), _findings(store)):
        if table.rows:
            console.print(table)
    excluded = f"; {totals.excluded} excluded" if totals.excluded else ""
    folder = printable(str(store.folder))
    lines = [
        f"{totals.files} media file(s): {tally.analysed} analysed now, {tally.reused} already "
        f"known; {totals.ignored} other file(s) ignored{excluded}",
        *[f"Changes:  {_counts(totals.changes)}"] * any(totals.changes.values()),
        f"Verdicts: {_counts(totals.verdict)}",
        f"Statuses: {_counts(totals.status)}",
        *(
            f"Fallback: {count} file(s): {printable(why)}"
            for why, count in fallbacks.most_common(_MAX_FALLBACKS)
        ),
        *(f"Cameras:  {printable(own)!r} matches no file" for own in tally.unused_cameras),
        f"Results:  {folder} (results.jsonl, summary.csv, changes.csv, skipped.csv, totals.json)",
        f"Report:   {folder}/report/index.html",
        f"Review:   lbp-torch review {printable(shlex.quote(str(store.folder)))}",
    ]
    if totals.verdict[Verdict.SUSPECT]:
        lines += warnings_for(settings) or [_NOT_PROOF]
    console.print("\n".join(lines), soft_wrap=True)


def _changes(store: Store, totals: Totals) -> Table:
    count = totals.changes[ChangeKind.CHANGED] + totals.changes[ChangeKind.MISSING]
    table = _table("Changed or missing since the last scan", count, "changes.csv")
    table.add_column("Change", no_wrap=True)
    table.add_column("Details", overflow="fold")
    for change in islice(store.changes(), min(count, _MAX_ROWS)):
        table.add_row(printable(change.path), change.change, what_changed(change))
    return table


def _findings(store: Store) -> Table:
    files = store.urgent(_MAX_ROWS + 1)
    table = _table("Needs a look", len(files), "summary.csv")
    table.add_column("Result", no_wrap=True)
    table.add_column("Score", justify="right", no_wrap=True)
    table.add_column("Where or why", overflow="fold")
    for file in files[:_MAX_ROWS]:
        result, detail = file.result, printable(where_or_why(file.result))
        table.add_row(printable(file.path), outcome(result), f"{result.score:.2f}", detail)
    return table


def _table(title: str, count: int, whole_list: str) -> Table:
    more = f"... and more, in {whole_list}" if count > _MAX_ROWS else None
    table = Table(title=title, caption=more, title_justify="left", caption_justify="left")
    table.add_column("File", overflow="fold")
    return table


def _counts(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
