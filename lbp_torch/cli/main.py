"""The ``lbp-torch`` command."""

import argparse
import errno
import logging
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from lbp_torch.archive.resources import keep_freed_memory
from lbp_torch.archive.serve import STOP_SIGNALS
from lbp_torch.cli import compare, evaluate, export, forge, report, review, scan, train
from lbp_torch.cli.logs import logging_to
from lbp_torch.core.errors import LbpTorchError
from lbp_torch.core.version import __version__
from lbp_torch.report.wording import printable

_COULD_NOT_FINISH = 2
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_log = logging.getLogger(__name__)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = _parser().parse_args(arguments)
    keep_freed_memory()  # some commands do their work in this process
    with _stopping_cleanly(), ExitStack() as stack:
        try:
            stack.enter_context(logging_to(options.log, arguments))
            return int(options.run(options))
        # Python's own exit code for a crash, 1, would read as "something is suspect".
        except (Exception, KeyboardInterrupt) as error:
            _log.exception("The command stopped.")
            with suppress(OSError):  # after a hang-up there is no terminal
                print(f"lbp-torch: {_explain(error, options)}", file=sys.stderr)
    return _COULD_NOT_FINISH


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lbp-torch", description="A forensic scanner for video archives."
    )
    parser.add_argument("--version", action="version", version=f"lbp-torch {__version__}")
    parser.set_defaults(resumes=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (scan, review, compare, report, export, forge, evaluate, train):
        command.add_parser(commands.add_parser)
    for own in commands.choices.values():
        own.add_argument("--log", type=Path, metavar="FILE", help="keep errors' tracebacks here")
    return parser


def _explain(error: BaseException, options: argparse.Namespace) -> str:
    if isinstance(error, KeyboardInterrupt):
        advice = ". What was done is kept: run the same command again to resume"
        return "interrupted" + advice * bool(options.resumes)
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        return f"{printable(str(error))}. The disk is full: make room, and run the command again"
    if isinstance(error, LbpTorchError | OSError):
        return printable(str(error))
    if isinstance(error, BrokenExecutor):
        return "a worker process died, so the work could not finish"
    return f"this is a fault in lbp-torch, not in the call or the files:\n{traceback.format_exc()}"


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Take each signal to stop as Ctrl-C, unless it is ignored, as under ``nohup``."""
    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            if (before := signal.getsignal(number)) != signal.SIG_IGN:
                signal.signal(number, signal.default_int_handler)
                stack.callback(signal.signal, number, before)
        yield
