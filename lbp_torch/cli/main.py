"""The ``lbp-torch`` command."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor

from lbp_torch._version import __version__
from lbp_torch.cli import evaluate, forge, scan, train
from lbp_torch.cli.text import printable
from lbp_torch.settings import SettingsError

_COULD_NOT_FINISH = 2


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="lbp-torch", description="A forensic scanner for video archives."
    )
    parser.add_argument("--version", action="version", version=f"lbp-torch {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (scan, forge, evaluate, train):
        command.add_parser(commands.add_parser)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except (SettingsError, OSError) as error:
        print(f"lbp-torch: {printable(str(error))}", file=sys.stderr)
    except BrokenExecutor:
        print("lbp-torch: a worker process died, so the work could not finish", file=sys.stderr)
    except KeyboardInterrupt:
        print("lbp-torch: interrupted", file=sys.stderr)
    except Exception:
        # Python's own exit code for a crash, 1, would read as "something is suspect".
        traceback.print_exc()
    return _COULD_NOT_FINISH
