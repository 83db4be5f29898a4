"""The detectors. Each is a folder here, with its ``SPECS`` in ``spec.py``."""

from importlib import import_module

from lbp_torch.core.settings import Settings
from lbp_torch.detectors.spec import DetectorSpec

_FOLDERS = [
    "removal",
    "copy_move",
    "continuity",
    "splice",
]

SPECS: dict[str, DetectorSpec] = {
    spec.name: spec
    for folder in _FOLDERS
    for spec in import_module(f"{__package__}.{folder}.spec").SPECS
}
OPTION_GROUPS = {spec.options.keyword: spec.options for spec in SPECS.values() if spec.options}


def chosen(settings: Settings) -> list[DetectorSpec]:
    return [SPECS[name] for name in settings.detectors]


def warnings_for(settings: Settings) -> list[str]:
    warnings = (spec.warnings.get(settings.method) for spec in chosen(settings))
    return [warning for warning in warnings if warning]
