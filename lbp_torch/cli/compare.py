"""``lbp-torch compare``."""

import argparse
from pathlib import Path

from rich.progress import Progress

from lbp_torch.cli.display import plain_console
from lbp_torch.cli.text import AddParser
from lbp_torch.report.wording import printable

_EXIT_CODES = "Exit codes: 0, they show the same; 1, they differ; 2, they could not be compared."
_MAX_LINES = 20


def add_parser(add: AddParser) -> None:
    summary = "Align two copies of a recording, and list what is missing, added and altered."
    parser = add("compare", help=summary, description=summary, epilog=_EXIT_CODES)
    parser.set_defaults(run=run)
    option = parser.add_argument
    option("questioned", type=Path, metavar="QUESTIONED", help="the copy in doubt")
    option("reference", type=Path, metavar="REFERENCE", help="the one that is trusted")
    option("--out", type=Path, default="lbp-compare", metavar="DIR", help="default: %(default)s")


def run(options: argparse.Namespace) -> int:
    from lbp_torch.comparison.compare import compare_files
    from lbp_torch.report.side_by_side import (
        PAGE_NAME,
        comparison_folder,
        passages,
        write_comparison,
    )

    folder, console = comparison_folder(options.out), plain_console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Decoding", total=1)
        comparison = compare_files(
            options.questioned, options.reference, lambda share: bar.update(task, completed=share)
        )
    write_comparison(comparison, folder)
    lines = [own.summary for own in passages(comparison)]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"... and {len(lines) - _MAX_LINES} more"]
    verdict = "They show the same." if comparison.same else "They differ."
    for line in (verdict, *lines, *comparison.notes, f"Page: {options.out / PAGE_NAME}"):
        print(printable(line))
    return 0 if comparison.same else 1
