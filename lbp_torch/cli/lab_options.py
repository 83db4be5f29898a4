"""What the lab's commands have in common."""

import argparse
import importlib.util
import os
import sys

from lbp_torch.cli.text import positive_int
from lbp_torch.core.errors import SettingsError
from lbp_torch.report.wording import printable

_LAB_MODULES = ("cv2", "matplotlib")
# Each worker holds whole clips in memory.
_MAX_DEFAULT_WORKERS = 4


def add_workers(parser: argparse.ArgumentParser) -> None:
    default = min(os.cpu_count() or 1, _MAX_DEFAULT_WORKERS)
    parser.add_argument(
        "--workers", type=positive_int, default=default, metavar="N", help=f"default: {default}"
    )


def require_lab() -> None:
    if any(importlib.util.find_spec(name) is None for name in _LAB_MODULES):
        raise SettingsError("this command needs the lab extra; in a clone: pip install '.[lab]'")


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
