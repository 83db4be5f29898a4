"""``lbp-torch report``."""

import argparse
from functools import partial
from pathlib import Path

from lbp_torch.archive.outputs.tables import write_tables
from lbp_torch.archive.pool import Pool
from lbp_torch.archive.worker import local_workers
from lbp_torch.cli.text import AddParser, positive_int, whole_number
from lbp_torch.report.build import OTHER_PAGES, build_report
from lbp_torch.report.folders import holding_scan
from lbp_torch.report.wording import printable


def add_parser(add: AddParser) -> None:
    summary = "Rebuild a scan's report and result files from its store."
    parser = add("report", help=summary, description=summary)
    parser.set_defaults(run=run)
    option = parser.add_argument
    option("out", type=Path, metavar="OUT", help="the scan's output folder")
    option(
        "--pages",
        type=whole_number,
        default=OTHER_PAGES,
        metavar="N",
        help="pages for files that need a look but are not suspect; default: %(default)s",
    )
    option("--workers", type=positive_int, metavar="N", help="default: as for scan")


def run(options: argparse.Namespace) -> int:
    workers = partial(local_workers, options.workers)
    with holding_scan(options.out) as (out, store), Pool(workers) as pool:
        write_tables(store, out)
        index = build_report(store, pool, other_pages=options.pages)
    print(f"Report: {printable(str(index))}")
    return 0
