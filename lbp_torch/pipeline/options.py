"""From what a user gives to checked settings, and between those and a record's."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Real
from pathlib import Path
from typing import Any

from lbp_torch.core.codec import to_json
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import Settings, box_of, check_choice
from lbp_torch.detectors.registry import OPTION_GROUPS, SPECS, chosen

SHARED_OPTIONS = tuple(field.name for field in fields(Settings) if field.name != "options")
_ONLY_IF_GIVEN = ("splice_method", "start_seconds", "end_seconds", "region")


def make_settings(**given: Any) -> Settings:
    """Take the shared options, and the detectors' by their keywords. None is the default."""
    if unknown := given.keys() - {*SHARED_OPTIONS, *OPTION_GROUPS}:
        raise SettingsError(f"there is no option {min(unknown)!r}")
    values = {name: value for name, value in given.items() if value is not None}
    values["detectors"] = _detector_names(values.get("detectors", SPECS))
    values["options"] = tuple(_group(key, values.pop(key, {})) for key in OPTION_GROUPS)
    for name in values.keys() & {"model", "ignore_mask"}:
        values[name] = str(path_of(name, values[name]))
    for name in values.keys() & {"start_seconds", "end_seconds"}:
        if isinstance(values[name], bool) or not isinstance(values[name], Real):
            raise SettingsError(f"{name} must be a number of seconds, got {values[name]!r}")
        values[name] = float(values[name])
    if "region" in values:
        values["region"] = box_of("the region", values["region"])
    settings = Settings(**values)
    for spec in SPECS.values():
        spec.check(settings)
    return settings


def settings_record(settings: Settings) -> dict[str, Any]:
    """Return the keywords that make these settings again, in JSON's types."""
    record = {name: to_json(getattr(settings, name)) for name in SHARED_OPTIONS}
    record |= {key: to_json(settings.option(group.kind)) for key, group in OPTION_GROUPS.items()}
    return {n: value for n, value in record.items() if value is not None or n not in _ONLY_IF_GIVEN}


def check_takes_faces(settings: Settings) -> None:
    if not any(spec.takes_faces for spec in chosen(settings)):
        names = " or ".join(name for name, spec in SPECS.items() if spec.takes_faces)
        raise SettingsError(f"face boxes are for the {names} detector")


def path_of(what: str, given: Any) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in (name := os.fsdecode(given)) or not name:
        raise SettingsError(f"{what} must be a path, got {_brief(given)}")
    return Path(name)


def _detector_names(given: Any) -> tuple[str, ...]:
    if not isinstance(given, Iterable):
        raise SettingsError(f"detectors must be a list of names, got {_brief(given)}")
    names = given.replace(",", " ").split() if isinstance(given, str) else list(given)
    if not names:
        raise SettingsError(f"name at least one detector: {', '.join(SPECS)}")
    for name in names:
        check_choice("detector", name, SPECS)
    return tuple(name for name in SPECS if name in names)


def _group(keyword: str, given: Any) -> object:
    kind = OPTION_GROUPS[keyword].kind
    known = [field.name for field in fields(kind)]
    if isinstance(given, kind):
        return given
    if isinstance(given, Mapping) and given.keys() <= set(known):
        return kind(**given)
    raise SettingsError(
        f"{keyword} must be a {kind.__name__}, or a dict with some of {', '.join(known)}; got "
        f"{_brief(given)}"
    )


def _brief(given: object) -> str:
    return text if len(text := repr(given)) <= 80 else f"a {type(given).__name__}"
