"""Bring a store up to date with a set of files, doing only what has not been done."""

import os
import queue
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from lbp_torch.archive.discovery import Found, Stamp
from lbp_torch.archive.pool import Done, Pool
from lbp_torch.archive.store import Analysis, Store, location_of
from lbp_torch.archive.tasks import Analyse, Changed, Identify, Identity, Setup, Unreadable
from lbp_torch.archive.worker import Failure
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box, Result, Status
from lbp_torch.pipeline.provenance import provenance_of

_TASKS_AHEAD = 1  # per worker; so a file is analysed while hashing has left it in the cache
_MOST_ATTEMPTS = 2
_TICK_SECONDS = 0.5
_LINKS_PER_COMMIT = 2000
_WALKED = object()


class Watcher(Protocol):
    def finished(self, path: Path, record: dict[str, Any], tally: "Tally") -> None: ...

    def tick(self, tally: "Tally") -> None: ...


@dataclass
class Tally:
    walked: bool = False
    reused: int = 0
    analysed: int = 0
    ignored: int = 0
    excluded: int = 0
    files_to_do: int = 0
    files_done: int = 0
    bytes_to_do: int = 0
    bytes_done: int = 0
    bytes_under_way: float = 0


@dataclass(frozen=True)
class _Job:
    found: Found
    attempt: int = 1

    @property
    def size(self) -> int:
        return 1 + (self.found.stamp.size if self.found.stamp else 0)


class Scanner:
    def __init__(
        self,
        store: Store,
        pool: Pool,
        setup: Setup,
        faces: Mapping[str, tuple[Box, ...]],
        watcher: Watcher,
    ) -> None:
        """``faces`` is by real path."""
        self.tally = Tally()
        self._store, self._pool, self._setup = store, pool, setup
        self._faces, self._watcher = faces, watcher
        self._provenance = provenance_of(setup.settings)
        self._request: Any = None
        self._listed_media = self._is_new_request = False
        self._seen: set[bytes] = set()
        self._waiting: deque[_Job] = deque()
        self._running: dict[Path, _Job] = {}
        self._copies: dict[tuple[str, str], list[tuple[_Job, Stamp]]] = {}
        """For each content being analysed, the other files that have it."""
        self._links: list[tuple[Path, Stamp | None, int | None]] = []

    def run(self, files: Iterable[Found], request: Any) -> None:
        """Whatever stops it, the store is left with all that was finished.

        ``request`` says what was asked for, in JSON's types.
        """
        self._request = request
        threading.Thread(target=self._walk, args=(files,), daemon=True).start()
        complete = False
        try:
            while not self.tally.walked or self._waiting or self._running:
                while self._waiting and len(self._running) < self._pool.size * (1 + _TASKS_AHEAD):
                    job = self._waiting.popleft()
                    location = job.found.path.absolute()
                    self._running[location] = job
                    self._pool.submit(Identify(location=location, is_media=job.found.is_media))
                self._handle_next()
            if not self._listed_media:
                # Exit code 0 would pass an unmounted archive as clean.
                raise SettingsError(
                    f"found no media files ({self.tally.ignored} other files ignored, "
                    f"{self.tally.excluded} excluded)"
                )
            complete = True
        finally:
            if self._listed_media:
                self._commit_links()
                counts = {"ignored": self.tally.ignored, "excluded": self.tally.excluded}
                self._store.end_scan(
                    self._seen if complete else None, counts | {"complete": complete}
                )

    def _begin(self) -> None:
        """Put off until there is a result, so that a wrong call leaves an earlier scan's list."""
        if not self._listed_media:
            self._listed_media = True
            self._is_new_request = self._store.begin_scan(self._request)

    def _walk(self, files: Iterable[Found]) -> None:
        try:
            for found in files:
                self._pool.events.put(found)
            self._pool.events.put(_WALKED)
        except Exception as error:
            self._pool.events.put(error)

    def _handle_next(self) -> None:
        try:
            event = self._pool.events.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            self._commit_links()
            running = [
                (t, share)
                for t, share in list(self._pool.progress.values())
                if isinstance(t, Analyse)
            ]
            self.tally.bytes_under_way = sum(t.identity.stamp.size * share for t, share in running)
            self._watcher.tick(self.tally)
            return
        if isinstance(event, Exception):
            raise event
        if isinstance(event, Found):
            self._consider(event)
        elif isinstance(event, Done):
            self._conclude(self._running.pop(event.task.location), *event)
        else:
            self.tally.walked = True

    def _consider(self, found: Found) -> None:
        if (location := location_of(found.path)) in self._seen:
            return
        if found.excluded:
            self.tally.excluded += 1
            return
        if found.problem and not found.is_media:
            self.tally.ignored += 1
            return
        self._seen.add(location)
        known = self._store.known(location)
        if known is None or known.stamp != found.stamp:
            current = False
        elif known.analysis is None:
            current = not found.is_media
        elif found.problem:
            same = self._store.record(known.analysis)["reasons"] == [found.problem]
            current = same and known.recipe == self._recipe(found.path)
        else:
            current = known.sha256 is not None and known.recipe == self._recipe(found.path)

        if known and current:
            if known.analysis is None:
                self.tally.ignored += 1
                return
            self.tally.reused += 1
            self._begin()
            if self._is_new_request or not known.listed or known.path != os.fsencode(found.path):
                self._link(found.path, found.stamp, known.analysis)
            return
        job = _Job(found)
        self.tally.files_to_do += 1
        self.tally.bytes_to_do += job.size
        if found.problem:
            self._store_fault(job, Status.UNREADABLE, found.problem)
        else:
            self._waiting.append(job)

    def _conclude(self, job: _Job, task: Identify | Analyse, outcome: Any) -> None:
        path, recipe = job.found.path, self._recipe(job.found.path)
        copies = []
        if isinstance(task, Analyse):
            copies = self._copies.pop((str(task.identity.sha256), recipe))
        if isinstance(outcome, Identity):
            self._route(job, outcome)
        elif isinstance(outcome, Unreadable):
            self._store_fault(job, Status.UNREADABLE, outcome.reason)
        elif isinstance(outcome, Failure):
            sha256 = task.identity.sha256 if isinstance(task, Analyse) else None
            for failed in (job, *(copy for copy, _ in copies)):
                self._store_fault(failed, Status.FAILED, outcome.reason, sha256)
        elif isinstance(outcome, Changed):
            self._waiting += [copy for copy, _ in copies]
            if job.attempt < _MOST_ATTEMPTS:
                self._waiting.append(replace(job, attempt=job.attempt + 1))
            else:
                self._store_fault(job, Status.FAILED, "The file kept changing while it was read.")
        else:
            assert isinstance(task, Analyse)
            self._begin()
            analysis = self._store.add(path, task.identity.stamp, outcome, recipe)
            self.tally.analysed += 1
            self._finish(job, outcome.record)
            for copy, stamp in copies:
                self._reuse(copy, stamp, analysis)

    def _route(self, job: _Job, identity: Identity) -> None:
        path, recipe = job.found.path, self._recipe(job.found.path)
        if identity.sha256 is None:
            self.tally.ignored += 1
            self._link(path, identity.stamp, None)
            self._finish(job, None)
        elif (analysis := self._store.find(identity.sha256, recipe)) is not None:
            self._reuse(job, identity.stamp, analysis)
        elif (identity.sha256, recipe) in self._copies:
            self._copies[identity.sha256, recipe].append((job, identity.stamp))
        else:
            self._copies[identity.sha256, recipe] = []
            self._running[path.absolute()] = job
            task = Analyse(
                location=path.absolute(),
                identity=identity,
                setup=self._setup,
                faces=self._faces_of(path),
            )
            self._pool.submit(task, first=True)

    def _reuse(self, job: _Job, stamp: Stamp, analysis: int) -> None:
        self.tally.reused += 1
        self._begin()
        self._link(job.found.path, stamp, analysis)
        self._finish(job, self._store.record(analysis))

    def _store_fault(
        self, job: _Job, status: Status, reason: str, sha256: str | None = None
    ) -> None:
        record = Result(
            path=None, sha256=sha256, status=status, reasons=[reason], provenance=self._provenance
        ).to_dict()
        analysis = Analysis(record=record, scores={})
        self._begin()
        self._store.add(job.found.path, job.found.stamp, analysis, self._recipe(job.found.path))
        self._finish(job, record)

    def _finish(self, job: _Job, record: dict[str, Any] | None) -> None:
        self.tally.files_done += 1
        self.tally.bytes_done += job.size
        self.tally.bytes_under_way = 0
        if record is not None:
            self._watcher.finished(job.found.path, record, self.tally)

    def _link(self, path: Path, stamp: Stamp | None, analysis: int | None) -> None:
        """These cost no analysis to redo, so many may share a commit."""
        self._links.append((path, stamp, analysis))
        if len(self._links) >= _LINKS_PER_COMMIT:
            self._commit_links()

    def _commit_links(self) -> None:
        if self._links and self._listed_media:
            self._store.link(self._links)
            self._links = []

    def _faces_of(self, path: Path) -> tuple[Box, ...] | None:
        return self._faces.get(os.path.realpath(path)) if self._faces else None

    def _recipe(self, path: Path) -> str:
        faces = self._faces_of(path)
        return self._setup.recipe if faces is None else f"{self._setup.recipe} {faces}"
