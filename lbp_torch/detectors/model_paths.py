"""Where the trained models are. Imports nothing heavy, so that a finished scan resumes at once."""

from pathlib import Path

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.registry import SPECS, chosen

MODEL_OWNERS = {
    model: spec.name
    for spec in SPECS.values()
    if spec.model_methods
    for model in (spec.name, *spec.other_models)
}


def model_files(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.json", folder / f"{name}.safetensors"


def model_folder(given: Path | str | None, name: str) -> Path:
    """Return the given folder if ``train`` wrote this model there, or else the shipped one's."""
    if given is not None:
        there = [n for n in MODEL_OWNERS if any(p.exists() for p in model_files(Path(given), n))]
        if not there:
            wanted = " or ".join(f"{known}.json" for known in MODEL_OWNERS)
            raise SettingsError(f"{given} holds no usable model: no {wanted}")
        if name in there:
            return Path(given)
    return Path(__file__).parent / MODEL_OWNERS[name] / "trained"


def models_used(settings: Settings) -> dict[str, Path]:
    owners = [spec.name for spec in chosen(settings) if settings.method in spec.model_methods]
    names = [model for model, owner in MODEL_OWNERS.items() if owner in owners]
    folders = {name: model_folder(settings.model, name) for name in names}
    if settings.model is not None and Path(settings.model) not in folders.values():
        raise SettingsError(f"none of the chosen detectors would use the model in {settings.model}")
    return folders
