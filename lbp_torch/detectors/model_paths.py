"""Where the trained models are. Imports nothing heavy, so that a finished scan resumes at once."""

from pathlib import Path

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import Settings

MODEL_NAMES = ("removal", "splice")


def model_files(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.json", folder / f"{name}.safetensors"


def model_folder(given: Path | str | None, name: str) -> Path:
    """Return the given folder if ``train`` wrote this model there, or else the shipped one's."""
    if given is not None:
        there = [n for n in MODEL_NAMES if any(p.exists() for p in model_files(Path(given), n))]
        if not there:
            raise SettingsError(f"{given} holds no usable model: no removal.json or splice.json")
        if name in there:
            return Path(given)
    return Path(__file__).parent / name / "trained"


def models_used(settings: Settings) -> dict[str, Path]:
    names = [name for name in MODEL_NAMES if name in settings.detectors]
    if settings.method == "paper" and "removal" in names:
        names.remove("removal")
    folders = {name: model_folder(settings.model, name) for name in names}
    if settings.model is not None and Path(settings.model) not in folders.values():
        raise SettingsError(f"none of the chosen detectors would use the model in {settings.model}")
    return folders
