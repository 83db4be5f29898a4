"""Write a source's training files once, so that an interrupted run resumes."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from lbp_torch.core.codec import from_json

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")


def written_once(
    index: Path, kind: type[Record], write: Callable[[], Iterable[Record]]
) -> tuple[Path, list[Record]]:
    """``index`` lists what ``write`` yielded, and appears only when all of it is there."""
    if not index.exists():
        unfinished = index.with_suffix(".partial")
        unfinished.write_text(json.dumps([asdict(one) for one in write()]))
        unfinished.replace(index)
    return index, [from_json(kind, one) for one in json.loads(index.read_bytes())]
