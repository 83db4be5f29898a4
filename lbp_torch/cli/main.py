"""The ``lbp-torch`` command."""

import argparse
import errno
import signal
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor

from lbp_torch.cli import evaluate, export, forge, report, scan, train
from lbp_torch.core.errors import LbpTorchError
from lbp_torch.core.version import __version__
from lbp_torch.report.wording import printable

_COULD_NOT_FINISH = 2


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="lbp-torch", description="A forensic scanner for video archives."
    )
    parser.add_argument("--version", action="version", version=f"lbp-torch {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (scan, report, export, forge, evaluate, train):
        command.add_parser(commands.add_parser)
    options = parser.parse_args(arguments)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return int(options.run(options))
    except (LbpTorchError, OSError) as error:
        full = isinstance(error, OSError) and error.errno in (
            errno.ENOSPC,
            errno.EDQUOT,
            errno.EFBIG,
        )
        advice = ". The disk is full: make room, and run the same command again" * full
        print(f"lbp-torch: {printable(str(error))}{advice}", file=sys.stderr)
    except BrokenExecutor:
        print("lbp-torch: a worker process died, so the work could not finish", file=sys.stderr)
    except KeyboardInterrupt:
        print("lbp-torch: interrupted", file=sys.stderr)
    except Exception:
        # Python's own exit code for a crash, 1, would read as "something is suspect".
        traceback.print_exc()
    finally:
        signal.signal(signal.SIGTERM, before)
    return _COULD_NOT_FINISH
