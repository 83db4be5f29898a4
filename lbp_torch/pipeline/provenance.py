"""How a result was made, as its record says."""

import hashlib
import json
from functools import cache
from pathlib import Path

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.hashing import file_sha256
from lbp_torch.core.results import Provenance
from lbp_torch.core.settings import Settings
from lbp_torch.core.version import __version__
from lbp_torch.detectors.model_paths import model_files, models_used
from lbp_torch.pipeline.options import settings_record

_PACKAGE = Path(__file__).parents[1]
# The rooms above these only hand out work and show results.
_DECIDING_ROOMS = ("core", "ops", "media", "detectors", "pipeline", "runtime")


def provenance_of(settings: Settings) -> Provenance:
    provenance: Provenance = {
        "version": __version__,
        "code_sha256": code_sha256(),
        "settings": settings_record(settings),
        "models": {name: _model_sha256(path, name) for name, path in models_used(settings).items()},
        "decoder": settings.decoder,
    }
    if settings.ignore_mask is not None:
        provenance["ignore_mask_sha256"] = file_sha256(Path(settings.ignore_mask))
    return provenance


def settings_hash_of(provenance: Provenance) -> str:
    """Name all that decides a result: a model's and a mask's content, not where they lie."""
    settings = provenance["settings"] | {"model": None, "ignore_mask": None}
    parts = [settings, *map(provenance.get, ("code_sha256", "models", "ignore_mask_sha256"))]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


@cache
def code_sha256() -> str:
    """Hash the source that can change a result, since a version number need not rise with it."""
    files = (path for room in _DECIDING_ROOMS for path in (_PACKAGE / room).rglob("*.py"))
    hashes = {path.relative_to(_PACKAGE).as_posix(): file_sha256(path) for path in files}
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()


def _model_sha256(folder: Path, name: str) -> str:
    try:
        content = b"".join(path.read_bytes() for path in model_files(folder, name))
    except OSError as error:
        raise SettingsError(f"{folder} holds no usable {name} model: {error}") from error
    return hashlib.sha256(content).hexdigest()
