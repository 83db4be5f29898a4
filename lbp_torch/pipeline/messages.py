"""Pickles for another process of the same scan."""

import io
import pickle
from typing import IO, Any

import torch
from torch import Tensor


def dump(value: object, file: IO[bytes]) -> None:
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    file.flush()


def pickled(value: object) -> bytes:
    dump(value, file := io.BytesIO())
    return file.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A tensor would be copied several times, with all that it is a view of."""
        return (torch.as_tensor, (value.numpy(),)) if type(value) is Tensor else NotImplemented
