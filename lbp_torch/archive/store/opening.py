"""Open a folder's store, or say what is wrong with it and how to recover."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from lbp_torch.archive.store.results import STORE_NAME, Store, damaged_store
from lbp_torch.archive.store.schema import FORMAT, upgrade
from lbp_torch.core.errors import InputError, LbpTorchError, OutputError

JOURNAL_NAME = f"{STORE_NAME}-journal"
_BUSY_SECONDS = 60
_RECORD_START = b'{"schema": '


def require_store(folder: Path, *, may_create: bool = False) -> None:
    """A scan may start a store only where none has been, or its results would be written over."""
    path = folder / STORE_NAME
    if path.is_file() and path.stat().st_size:
        with _explaining(folder), closing(_connect(folder, "rw")) as database:
            _format_of(database, folder, may_be_new=may_create)
        return
    if _has_results(folder):
        state = "empty" if path.exists() else "missing"
        raise damaged_store(folder, f"is {state}, though {folder / 'results.jsonl'} is there")
    if not may_create:
        state = f"its {STORE_NAME} is empty" if path.exists() else f"it has no {STORE_NAME}"
        raise InputError(f"{folder} holds no scan: {state}. Name the folder that scan wrote")
    if not path.exists() and (folder / JOURNAL_NAME).exists():  # SQLite would delete it
        raise OutputError(f"will not replace {folder / JOURNAL_NAME}: move it away")


@contextmanager
def open_store(folder: Path, *, create: bool = False) -> Iterator[Store]:
    """Open it for writing, in the present format. The caller holds the folder."""
    require_store(folder, may_create=create)
    with _explaining(folder), closing(_connect(folder, "rwc")) as database:
        found = _format_of(database, folder, may_be_new=create)
        if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise damaged_store(folder, f"is damaged ({verdict.splitlines()[-1]})")
        if found < FORMAT:
            upgrade(database, found, folder)
        yield Store(database, folder)


@contextmanager
def read_store(folder: Path) -> Iterator[Store]:
    """Open it without changing it, even while a scan is writing to it."""
    require_store(folder)
    with _explaining(folder), ExitStack() as stack:
        # Not "ro", which could not undo the last step of a scan that was killed.
        database = stack.enter_context(closing(_connect(folder, "rw")))
        if (found := _format_of(database, folder, may_be_new=False)) < FORMAT:
            database.backup(database := stack.enter_context(closing(sqlite3.connect(""))))
            upgrade(database, found, folder)
        database.execute("PRAGMA query_only = ON")
        yield Store(database, folder)


@contextmanager
def review_store(folder: Path) -> Iterator[Store]:
    """Open one of the present format to add to its reviews, even while a scan is writing to it."""
    with _explaining(folder), closing(_connect(folder, "rw")) as database:
        _format_of(database, folder, may_be_new=False)
        yield Store(database, folder)


def is_of_present_format(folder: Path) -> bool:
    require_store(folder)
    with _explaining(folder), closing(_connect(folder, "rw")) as database:
        return _format_of(database, folder, may_be_new=False) == FORMAT


def _has_results(folder: Path) -> bool:
    if not (path := folder / "results.jsonl").is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_RECORD_START)) == _RECORD_START


def _connect(folder: Path, mode: str) -> sqlite3.Connection:
    uri = (folder / STORE_NAME).absolute().as_uri()
    return sqlite3.connect(f"{uri}?mode={mode}", uri=True, timeout=_BUSY_SECONDS)


def _format_of(database: sqlite3.Connection, folder: Path, *, may_be_new: bool) -> int:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if not tables and may_be_new and not _has_results(folder):
        return 0
    if found < 1 or not {"state", "analyses", "files"} <= tables:
        raise damaged_store(folder, "is not a store that lbp-torch wrote")
    if found > FORMAT:
        raise InputError(
            f"{folder / STORE_NAME} has format {found}, and this version reads up to {FORMAT}: "
            "use the version of lbp-torch that wrote it"
        )
    return found


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise _explain(error, folder) from error


def _explain(error: sqlite3.DatabaseError, folder: Path) -> LbpTorchError:
    path = folder / STORE_NAME
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_BUSY:
            return OutputError(f"{path} is in use by another program; wait, and try again")
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return OutputError(
                f"cannot write {path}: the disk is full or failing ({error}). What was done is "
                "kept: make room, and run the same command again"
            )
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            return OutputError(f"cannot use {path}: {error}. Check its permissions")
    return damaged_store(folder, f"is damaged ({error})")
