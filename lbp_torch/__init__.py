"""A forensic scanner for video archives: removed objects, copies and spliced-in people."""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from lbp_torch.core.comparisons import Comparison
from lbp_torch.core.errors import (
    InputError,
    LbpTorchError,
    OutputError,
    SettingsError,
    WorkerError,
)
from lbp_torch.core.results import Finding, Note, Result, Status, Stream, Verdict
from lbp_torch.core.version import __version__
from lbp_torch.detectors.removal.spec import PaperSettings

if TYPE_CHECKING:
    from lbp_torch import ops
    from lbp_torch.api.analysis import analyze
    from lbp_torch.api.comparing import compare
    from lbp_torch.api.scanning import scan_archive
    from lbp_torch.api.stored import Scan, open_scan

__all__ = [
    "Comparison",
    "Finding",
    "InputError",
    "LbpTorchError",
    "Note",
    "OutputError",
    "PaperSettings",
    "Result",
    "Scan",
    "SettingsError",
    "Status",
    "Stream",
    "Verdict",
    "WorkerError",
    "__version__",
    "analyze",
    "compare",
    "open_scan",
    "ops",
    "scan_archive",
]
logging.getLogger(__name__).addHandler(logging.NullHandler())
# Loaded on first use: importing torch takes seconds that --help should not wait for.
_HOMES = {
    "analyze": "analysis",
    "compare": "comparing",
    "scan_archive": "scanning",
    "open_scan": "stored",
    "Scan": "stored",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"lbp_torch.api.{_HOMES[name]}"), name)
    if name == "ops":
        return importlib.import_module("lbp_torch.ops")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
