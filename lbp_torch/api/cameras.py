"""Options for each camera, from a TOML file of tables that are named by folder or glob."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lbp_torch.archive.discovery import matching
from lbp_torch.archive.locations import location_of
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import Settings
from lbp_torch.pipeline.options import make_settings, path_of, settings_record

_OPTIONS = ("ignore_mask", "region", "sensitivity", "detectors", "model", "method", "splice_method")
_EXAMPLE = '["gate"] and below it ignore_mask = "gate.png"'


@dataclass(frozen=True)
class Cameras:
    options: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By pattern, in the file's order."""

    def patterns_for(self, path: Path) -> tuple[str, ...]:
        location = location_of(path)
        return tuple(pattern for pattern in self.options if matching(location, [pattern]))

    def settings_for(self, patterns: tuple[str, ...], shared: Settings) -> Settings:
        """A later table overrides an earlier one, and any overrides the command line."""
        given = settings_record(shared)
        for pattern in patterns:
            given |= self.options[pattern]
        try:
            return make_settings(**given)
        except SettingsError as error:
            raise SettingsError(f"camera {' and '.join(map(repr, patterns))}: {error}") from error


def read_cameras(given: Any) -> Cameras:
    path = path_of("cameras", given)
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, OSError) as error:
        raise SettingsError(f"{path} must be TOML in UTF-8, like {_EXAMPLE}: {error}") from error
    if not tables:
        raise SettingsError(f"{path} names no camera; it should be like {_EXAMPLE}")
    return Cameras({_slashed(name): _options(path, name, own) for name, own in tables.items()})


def _options(path: Path, pattern: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise SettingsError(f"{path}: {pattern!r} stands under no camera, as in {_EXAMPLE}")
    options = {name.lstrip("-").replace("-", "_").lower(): value for name, value in table.items()}
    for name, value in options.items():
        if isinstance(value, dict):
            raise SettingsError(f'{path}: put a name with a dot in quotes: ["{pattern}.{name}"]')
        if name not in _OPTIONS:
            raise SettingsError(
                f"{path}: camera {pattern!r} has no option {name!r}; there are "
                + ", ".join(_OPTIONS)
            )
    for name in options.keys() & {"ignore_mask", "model"}:
        own = path_of(f"{path}: the {name} of {pattern!r}", options[name])
        options[name] = path.absolute().parent / Path(_slashed(str(own))).expanduser()
        if not options[name].exists():
            raise SettingsError(f"{path}: the {name} of {pattern!r} is not there: {options[name]}")
    if isinstance(options.get("region"), str):
        options["region"] = options["region"].replace(",", " ").split()
    return options


def _slashed(name: str) -> str:
    return name.replace("\\", "/")
