"""``lbp-torch review``."""

import argparse
import importlib.util
from pathlib import Path

from lbp_torch.cli.text import AddParser, whole_number
from lbp_torch.core.errors import OutputError, SettingsError
from lbp_torch.report.wording import printable

_EXTRA = ("flask", "waitress", "tomli_w")


def add_parser(add: AddParser) -> None:
    summary = "Look at any frame of a scan's files in a browser, and record what you decide."
    parser = add("review", help=summary, description=summary)
    parser.set_defaults(run=run)
    parser.add_argument("out", type=Path, metavar="OUT", help="the scan's output folder")
    parser.add_argument(
        "--port", type=whole_number, default=0, metavar="N", help="default: any that is free"
    )


def run(options: argparse.Namespace) -> int:
    if options.port > 65535:
        raise SettingsError(f"a port is at most 65535, got {options.port}")
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise SettingsError("review needs the review extra; in a clone: pip install '.[review]'")
    from lbp_torch.report.review.server import ReviewServer

    server = ReviewServer(options.out, options.port)
    print(
        f"Open {server.address}\n"
        f"From another machine, first run there: ssh -N -L {server.port}:127.0.0.1:{server.port} "
        "THIS-MACHINE\nThe address holds a secret: whoever has it can see the footage and mark it. "
        "Ctrl-C stops the server.",
        flush=True,
    )
    server.run()
    if server.desk.has_unwritten:
        try:
            index = server.desk.write_outputs()
        except OutputError as error:
            raise OutputError(
                f"the marks are kept, but are not yet in the tables and the report: {error}. "
                "lbp-torch report writes them"
            ) from error
        print(f"The marks are now in summary.csv and {printable(str(index))}")
    return 0
