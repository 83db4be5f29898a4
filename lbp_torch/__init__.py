"""A forensic scanner for video archives: removed objects, copies and spliced-in people."""

import importlib
from typing import TYPE_CHECKING, Any

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Finding, Result, Status, Verdict
from lbp_torch.core.settings import PaperSettings
from lbp_torch.core.version import __version__

if TYPE_CHECKING:
    from lbp_torch import ops
    from lbp_torch.runtime.analyzer import analyze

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
        return importlib.import_module("lbp_torch.runtime.analyzer").analyze
    if name == "ops":
        return importlib.import_module("lbp_torch.ops")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
