"""``lbp-torch report``."""

import argparse
from functools import partial
from pathlib import Path

from lbp_torch.archive.pool import Pool
from lbp_torch.archive.store.reviews import Case
from lbp_torch.archive.worker import local_workers
from lbp_torch.cli.text import AddParser, positive_int, whole_number
from lbp_torch.report.build import OTHER_PAGES, rebuild
from lbp_torch.report.layout import CASE_NAME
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
        help="pages for files that are neither suspect nor reviewed; default: %(default)s",
    )
    option("--case", default="", metavar="NAME", help="for the case report; it is remembered")
    option("--examiner", default="", metavar="NAME", help="the same")
    option("--workers", type=positive_int, metavar="N", help="default: as for scan")


def run(options: argparse.Namespace) -> int:
    case = Case(name=options.case.strip(), examiner=options.examiner.strip())
    with Pool(partial(local_workers, options.workers)) as pool:
        index = rebuild(options.out, pool, other_pages=options.pages, case=case)
    print(f"Report: {printable(str(index))}")
    print(f"Case report: {printable(str(index.with_name(CASE_NAME)))}")
    return 0
