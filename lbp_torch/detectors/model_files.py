"""What the trained models' files have in common: JSON and safetensors, with no pickle."""

import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from lbp_torch.core.errors import SettingsError
from lbp_torch.detectors.model_paths import model_files, model_folder

Network = TypeVar("Network", bound=nn.Module)
Model = TypeVar("Model")
Loader = Callable[[Path | str | None], Model]


def write_model(
    folder: Path, name: str, description: Mapping[str, Any], weights: Mapping[str, Tensor]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    text, numbers = model_files(folder, name)
    numbers.write_bytes(save({key: value.contiguous() for key, value in weights.items()}))
    text.write_text(json.dumps(description, indent=1) + "\n")


def network_weights(network: nn.Module, name: str) -> dict[str, Tensor]:
    """Convolutions are most of a file, and lose nothing that matters at half precision."""
    own = network.state_dict(prefix=f"{name}.")
    return {key: weights.half() if weights.ndim > 2 else weights for key, weights in own.items()}


def load_network(make: Callable[[], Network], weights: Mapping[str, Tensor], name: str) -> Network:
    with torch.random.fork_rng(devices=[]):  # leave the caller's random stream alone
        network = make()
    network.load_state_dict({key: weights[f"{name}.{key}"] for key in network.state_dict()})
    return network.eval()


def kept_loaded(name: str) -> Callable[[Loader[Model]], Loader[Model]]:
    """Load a model only once, while its files hold the same bytes."""

    def decorate(load: Loader[Model]) -> Loader[Model]:
        @lru_cache(maxsize=2)
        def load_once(folder: Path | str | None, checksums: tuple[int, ...]) -> Model:
            with torch.inference_mode(False):  # later callers may not be in it
                return load(folder)

        @wraps(load)
        def loaded(folder: Path | str | None) -> Model:
            try:
                files = model_files(model_folder(folder, name), name)
                checksums = tuple(zlib.crc32(path.read_bytes()) for path in files)
            except OSError:
                return load(folder)  # which names the fault
            return load_once(folder, checksums)

        return loaded

    return decorate


@contextmanager
def reading_model(
    folder: Path, name: str, *formats: int
) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """Yield the description and the weights. A fault in either becomes a ``SettingsError``."""
    try:
        text, numbers = (path.read_bytes() for path in model_files(folder, name))
        description = json.loads(text)
        if (found := description["format"]) not in formats:
            raise ValueError(f"its format is {found}; this version reads {formats[-1]}")
        yield description, load(numbers)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = str(error).splitlines()[0]
        raise SettingsError(f"{folder} holds no usable {name} model: {cause}") from error
