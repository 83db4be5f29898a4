"""``lbp-torch export``."""

import argparse
import math
import os
from collections.abc import Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lbp_torch.archive.pool import Done, Pool
from lbp_torch.archive.store.opening import read_store
from lbp_torch.archive.store.results import Store
from lbp_torch.archive.store.rows import Listed
from lbp_torch.archive.worker import Failure, local_workers
from lbp_torch.cli.text import AddParser, comma_list
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Verdict
from lbp_torch.report.layout import EXPORT_NAME
from lbp_torch.report.wording import printable

if TYPE_CHECKING:
    from lbp_torch.report.export import Export

_FORMATS = ("overlay", "masks", "coco")
_MIN_SHARED_FRAMES = 1000  # fewer do not pay for the workers' start


def add_parser(add: AddParser) -> None:
    summary = "Write overlay videos, PNG masks and COCO JSON from a scan."
    parser = add("export", help=summary, description=summary)
    parser.set_defaults(run=run)
    option = parser.add_argument
    option("out", type=Path, metavar="OUT", help="the scan's output folder")
    option("files", nargs="*", type=Path, metavar="FILE", help="default: every suspect file")
    option("--to", type=Path, metavar="DIR", help=f"default: OUT/{EXPORT_NAME}")
    option(
        "--format",
        type=comma_list,
        default=_FORMATS,
        metavar="LIST",
        help=f"default: {','.join(_FORMATS)}",
    )


def run(options: argparse.Namespace) -> int:
    if not options.format or not set(options.format) <= set(_FORMATS):
        raise SettingsError(f"--format takes some of {', '.join(_FORMATS)}")
    with read_store(options.out) as store:
        store.check()
        files = _chosen(store, options.files)
    from lbp_torch.report.export import Export

    target, incomplete = options.to or options.out / EXPORT_NAME, 0
    exports = [Export(file, target, options.format) for file in files]
    with closing(_written(exports)) as outcomes:
        for export, outcome in outcomes:
            if isinstance(outcome, OSError):
                raise outcome
            problem = outcome.reason if isinstance(outcome, Failure) else outcome
            incomplete += problem is not None
            line = f"{export.file.path}: {export.path}" + (f"; {problem}" if problem else "")
            print(printable(line), flush=True)
    print(
        f"Exported {len(files)} file(s)" if files else "No file is suspect; name one to export it"
    )
    return 3 if incomplete else 0


def _written(exports: list["Export"]) -> Generator[Done, None, None]:
    # Copies of one name share a folder, and so take turns.
    apart = set({export.path: export for export in exports}.values())
    if len(apart) < 2 or sum(own.file.result.frames for own in apart) < _MIN_SHARED_FRAMES:
        apart = set()
    unfinished = set(apart)
    try:
        with Pool(partial(local_workers, None, math.inf)) as pool:
            for done in pool.each(export for export in exports if export in apart):
                if not isinstance(done.outcome, Failure):
                    unfinished.remove(done.task)
                yield done
    finally:
        for export in unfinished:
            export.tidy()
    yield from (Done(export, export.write()) for export in exports if export not in apart)


def _chosen(store: Store, names: list[Path]) -> list[Listed]:
    if not names:
        return [file for file in store.listed() if file.result.verdict == Verdict.SUSPECT]
    chosen: dict[Path, Listed] = {}
    for file in store.listed():
        for name in names:
            same_name = name.name == file.location.name
            if same_name and (
                str(name) == file.path or os.path.realpath(name) == os.path.realpath(file.location)
            ):
                chosen[name] = file
    for name in names:
        if name not in chosen:
            raise SettingsError(
                f"{name} is not among the scan's files; name it as results.jsonl does"
            )
        if not chosen[name].result.frames:
            raise SettingsError(f"{name} was not examined, so there is nothing to export")
    return list(chosen.values())
