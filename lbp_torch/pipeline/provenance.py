"""How a result was made, as its record says."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import Settings
from lbp_torch.core.version import __version__
from lbp_torch.detectors.model_paths import model_files, models_used


def provenance_of(settings: Settings) -> dict[str, Any]:
    provenance: dict[str, Any] = {
        "version": __version__,
        "settings": asdict(settings) | {"detectors": list(settings.detectors)},
        "models": {name: _model_sha256(path, name) for name, path in models_used(settings).items()},
        "decoder": settings.decoder,
    }
    if settings.ignore_mask is not None:
        provenance["ignore_mask_sha256"] = file_sha256(Path(settings.ignore_mask))
    return provenance


def file_sha256(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _model_sha256(folder: Path, name: str) -> str:
    try:
        return hashlib.sha256(
            b"".join(p.read_bytes() for p in model_files(folder, name))
        ).hexdigest()
    except OSError as error:
        raise SettingsError(f"{folder} holds no usable {name} model: {error}") from error


def recipe_of(provenance: dict[str, Any]) -> str:
    """Name all that decides a result: a model's and a mask's content, not where they lie."""
    settings = provenance["settings"] | {"model": None, "ignore_mask": None}
    parts = [settings, *(provenance.get(k) for k in ("version", "models", "ignore_mask_sha256"))]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
