"""What the trained models' files have in common: JSON and safetensors, with no pickle."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from lbp_torch.core.errors import SettingsError
from lbp_torch.detectors.model_paths import model_files

Network = TypeVar("Network", bound=nn.Module)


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
