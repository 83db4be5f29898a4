"""A file's packet tables as bytes, so that a long file need not be demuxed again to be opened."""

import io
import json
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from lbp_torch.media.packets import PacketTable

_MIN_PACKETS = 10_000  # fewer are demuxed in a moment
_ARRAYS = ("pts", "dts", "positions", "sizes", "flags")


def save_tables(tables: Mapping[int, PacketTable]) -> bytes:
    if sum(map(len, tables.values())) < _MIN_PACKETS:
        return b""
    arrays, rest = dict[str, np.ndarray](), {}
    for index, table in tables.items():
        for name in _ARRAYS:
            values = getattr(table, name)
            arrays[f"{index}.{name}"] = np.diff(values, prepend=values.dtype.type(0))
        rest[index] = {name: value for name, value in vars(table).items() if name not in _ARRAYS}
    text = json.dumps(
        rest, default=lambda own: str(own) if isinstance(own, Fraction) else own.item()
    )
    np.savez_compressed(saved := io.BytesIO(), allow_pickle=False, rest=np.array(text), **arrays)
    return saved.getvalue()


def load_tables(saved: bytes) -> dict[int, PacketTable]:
    """They hold only for the file, and the code, that made them."""
    arrays, tables = np.load(io.BytesIO(saved)), {}
    for index, rest in json.loads(str(arrays["rest"])).items():
        steps = {name: arrays[f"{index}.{name}"] for name in _ARRAYS}
        rest |= {name: own.cumsum(dtype=own.dtype) for name, own in steps.items()}
        rest["time_base"] = Fraction(rest["time_base"])
        rest["gaps"] = {int(row): seconds for row, seconds in rest["gaps"].items()}
        tables[int(index)] = PacketTable(**rest)
    return tables
