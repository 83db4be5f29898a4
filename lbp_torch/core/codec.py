"""Typed records to JSON's types and back, guided by their annotations."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

Record = TypeVar("Record")
Reader = Callable[[Any], Any]


def to_json(value: Any, *, keep_unset: bool = False) -> Any:
    """Leave out evidence (``compare=False``), and the optional fields that are not set.

    A field that is ``kept_with`` another is there, if only as null, whenever that one is.
    """
    if is_dataclass(value):
        return {
            f.name: to_json(getattr(value, f.name))
            for f in fields(value)
            if f.compare
            and (keep_unset or getattr(value, f.metadata.get("kept_with", f.name)) is not None)
        }
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    return [to_json(item) for item in value] if isinstance(value, list | tuple) else value


def from_json(kind: Callable[..., Record], value: Any) -> Record:
    """Raises ``TypeError``, ``ValueError`` or ``AttributeError`` if the value is no such record."""
    record: Record = _reader(kind)(value)
    return record


@cache
def _reader(kind: Any) -> Reader:
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        readers = {f.name: _reader(hints[f.name]) for f in fields(kind) if f.compare}
        return lambda given: kind(**{n: readers[n](v) for n, v in given.items() if n in readers})
    if origin is UnionType:
        read = _reader(next(part for part in parts if part is not NoneType))
        return lambda given: None if given is None else read(given)
    if origin in (list, tuple):  # the items of every tuple in a record are of one type
        read = _reader(parts[0])
        return lambda given: origin(map(read, given))
    if origin is dict:
        read = _reader(parts[1])
        return lambda given: {key: read(item) for key, item in given.items()}
    return kind if isinstance(kind, type) and issubclass(kind, Enum) else lambda given: given
