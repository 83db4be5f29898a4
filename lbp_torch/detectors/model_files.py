"""What the trained models' files have in common: JSON and safetensors, with no pickle."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from lbp_torch.core.errors import SettingsError
from lbp_torch.detectors.model_paths import model_files


def write_model(
    folder: Path, name: str, description: Mapping[str, Any], weights: Mapping[str, Tensor]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text, numbers = model_files(folder, name)
    numbers.write_bytes(save({key: value.contiguous() for key, value in weights.items()}))
    text.write_text(json.dumps(description, indent=1) + "\n")


@contextmanager
def reading_model(
    folder: Path, name: str, known_format: int
) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """Yield the description and the weights. A fault in either becomes a ``SettingsError``."""
    try:
        text, numbers = (path.read_bytes() for path in model_files(folder, name))
        description = json.loads(text)
        if (found := description["format"]) != known_format:
            raise ValueError(f"its format is {found}; this version reads {known_format}")
        yield description, load(numbers)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = str(error).splitlines()[0]
        raise SettingsError(f"{folder} holds no usable {name} model: {cause}") from error
