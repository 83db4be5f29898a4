"""``lbp_torch.open_scan``."""

import os
from collections.abc import Iterator
from pathlib import Path

from lbp_torch.archive.locations import location_of
from lbp_torch.archive.store.opening import read_store
from lbp_torch.archive.store.results import Totals
from lbp_torch.archive.store.rows import Change, Skipped
from lbp_torch.core.results import Result
from lbp_torch.pipeline.options import path_of


class Scan:
    """The latest scan into a folder. Each use reads the store afresh, and none changes it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def __repr__(self) -> str:
        return f"Scan({str(self.folder)!r})"

    def __iter__(self) -> Iterator[Result]:
        """Yield the results, with their masks, in path order."""
        with read_store(self.folder) as store:
            for file in store.listed():
                result = file.result
                if file.analysis.evidence:
                    from lbp_torch.archive.store.evidence import unpack  # masks need torch

                    result = unpack(result, file.analysis)
                yield result

    def __len__(self) -> int:
        return self.totals.files

    @property
    def totals(self) -> Totals:
        with read_store(self.folder) as store:
            return store.totals()

    @property
    def changes(self) -> list[Change]:
        """The rows of ``changes.csv``."""
        with read_store(self.folder) as store:
            return list(store.changes())

    @property
    def skipped(self) -> list[Skipped]:
        """The rows of ``skipped.csv``."""
        with read_store(self.folder) as store:
            return list(store.skipped())

    def history(self, path: str | os.PathLike[str]) -> list[Change]:
        """Return every hash that a path has had, the oldest first."""
        given = path_of("the path", path)
        with read_store(self.folder) as store:
            return store.history.of_file(location_of(given))


def open_scan(out: str | os.PathLike[str] = "lbp-scan") -> Scan:
    """Open a scan's output folder to read it, even while a scan is running.

    Raises:
        InputError: If it holds no scan, or a damaged one.
    """
    folder = path_of("the folder", out)
    with read_store(folder):
        return Scan(folder)
