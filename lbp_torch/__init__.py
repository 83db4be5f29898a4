"""A forensic scanner for video archives: removed objects, copies and spliced-in people."""

import importlib
from typing import TYPE_CHECKING, Any

from lbp_torch._version import __version__
from lbp_torch.results import Finding, Result, Status, Verdict
from lbp_torch.settings import PaperSettings, SettingsError

if TYPE_CHECKING:
    from lbp_torch import ops
    from lbp_torch.analysis import analyze

__all__ = [
    "Finding",
    "PaperSettings",
    "Result",
    "SettingsError",
    "Status",
    "Verdict",
    "__version__",
    "analyze",
    "ops",
]


def __getattr__(name: str) -> Any:
    # These two import torch, which takes seconds that --help should not wait for.
    if name == "analyze":
        return importlib.import_module("lbp_torch.analysis").analyze
    if name == "ops":
        return importlib.import_module("lbp_torch.ops")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
