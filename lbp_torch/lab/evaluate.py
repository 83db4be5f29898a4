"""Measure the detectors on a labelled folder, and write the figures."""

import json
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.model_paths import MODEL_OWNERS, model_folder
from lbp_torch.lab.evaluation import Evaluation
from lbp_torch.lab.suites import FIGURES_NAME, Suite, suites_for
from lbp_torch.runtime.analyzer import Analyzer


def evaluate(asked: Evaluation) -> dict[str, Any]:
    """Write a line per clip, ``figures.json`` and the plots. Returns what the second holds."""
    suites = suites_for(asked.folder, asked.settings.detectors)
    if unknown := set(asked.settings.detectors).difference(*(s.detectors for s in suites)):
        raise SettingsError(f"the lab cannot measure the {min(unknown)} detector")
    out, names = OutputFolder(asked.out), [name for suite in suites for name in suite.outputs]
    out.check([FIGURES_NAME, *names])
    analyzer = Analyzer(asked.settings, device=asked.device)
    record: dict[str, Any] = {"provenance": analyzer.provenance, "skipped": asked.skipped}
    with out, out.staging() as staged:
        for suite in suites:
            settings, device = _only(suite, asked.settings), str(analyzer.device)
            measure = resolve_name(f"{__package__}.{suite.folder}.measure:measure")
            record[suite.key] = measure(
                replace(asked, out=staged, settings=settings, device=device)
            )
        (staged / FIGURES_NAME).write_text(json.dumps(record, indent=1) + "\n")
        out.remove(name for name in names if not (staged / name).exists())  # an earlier run's plot
    return record


def _only(suite: Suite, settings: Settings) -> Settings:
    given, detectors = settings.model, tuple(d for d in settings.detectors if d in suite.detectors)
    folders = [
        model_folder(given, name) for name, owner in MODEL_OWNERS.items() if owner in detectors
    ]
    uses_given = given is not None and Path(given) in folders
    return replace(settings, detectors=detectors, model=given if uses_given else None)
