"""Bring a store up to date with a set of files, doing only what has not been done."""

import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from lbp_torch.archive.discovery import Found
from lbp_torch.archive.locations import location_of
from lbp_torch.archive.pool import Done, Pool
from lbp_torch.archive.store.history import Scope, Tracked
from lbp_torch.archive.store.results import Store
from lbp_torch.archive.store.rows import Analysis, Known, Sighting, SkipKind, Skipped
from lbp_torch.archive.tasks import Analyse, Identify, Identity, Setup, Unreadable, Unsettled
from lbp_torch.archive.worker import Failure
from lbp_torch.core.errors import InputError
from lbp_torch.core.results import Box, Result, Status
from lbp_torch.pipeline.provenance import code_sha256, provenance_of

_TASKS_AHEAD = 1  # per worker; so a file is analysed while hashing has left it in the cache
_MAX_ATTEMPTS = 2
_TICK_SECONDS = 0.5
_LINKS_PER_COMMIT = 2000
_WALKED = object()
_NOT_MEDIA = "Neither its name nor its content is that of a video, a photo or a sound."
_UNSETTLED = (
    "The file kept changing while it was read, or is still open for writing. The next scan will "
    "try it again."
)


@dataclass
class Tally:
    walked: bool = False
    reused: int = 0
    analysed: int = 0
    files_to_do: int = 0
    files_done: int = 0
    bytes_to_do: int = 0
    bytes_done: int = 0
    bytes_under_way: float = 0
    unused_cameras: Sequence[str] = ()


class Watcher(Protocol):
    def finished(self, path: Path, result: Result, tally: Tally) -> None: ...

    def tick(self, tally: Tally) -> None: ...

    def concluded(self, store: Store, tally: Tally) -> None: ...


class NoMediaError(InputError):
    """Exit code 0 would pass an unmounted archive as clean."""

    def __init__(self, skipped: Iterable[Skipped], missing: int) -> None:
        kinds, self.missing = [one.kind for one in skipped], missing
        excluded = kinds.count(SkipKind.EXCLUDED)
        text = f"found no media files ({len(kinds) - excluded} skipped, {excluded} excluded)"
        if missing:
            text += (
                f". {missing} that were scanned before are missing; changes.csv lists them. Is the "
                "archive mounted?"
            )
        super().__init__(text)


@dataclass(frozen=True, kw_only=True)
class _Job:
    found: Found
    location: Path
    setup: Setup
    settings_hash: str
    last: Tracked | None = None
    attempt: int = 1

    @property
    def size(self) -> int:
        return 1 + (self.found.stamp.size if self.found.stamp else 0)

    def sighting(self, identity: Identity | None = None) -> Sighting:
        stamp, sha256, prefix_sha256 = identity or (self.found.stamp, None, None)
        return Sighting(
            path=self.found.path,
            location=self.location,
            stamp=stamp,
            sha256=sha256,
            prefix_sha256=prefix_sha256,
        )


class Scanner:
    def __init__(
        self,
        store: Store,
        pool: Pool,
        setup_of: Callable[[Path], Setup],
        *,
        faces: Mapping[str, tuple[Box, ...]],
        watcher: Watcher | None = None,
        verify: bool = False,
    ) -> None:
        """``setup_of`` gives each file's setup, and ``faces`` is by real path.

        With ``verify``, no file passes for unchanged by its dates.
        """
        self.tally, self.has_begun = Tally(), False
        self._store, self._pool, self._setup_of = store, pool, setup_of
        self._faces, self._watcher, self._verify = faces, watcher, verify
        self._provenance_of = cache(provenance_of)
        self._request: Any = None
        self._is_new_request = False
        self._met: set[bytes] = set()
        self._present: set[bytes] = set()
        self._skipped: dict[bytes, Skipped] = {}
        self._waiting: deque[_Job] = deque()
        self._running: dict[Path, _Job] = {}
        self._copies: dict[tuple[str | None, str], list[tuple[_Job, Identity]]] = {}
        """For each content being analysed, the other files that have it."""
        self._links: list[tuple[Sighting, int | None]] = []

    def run(self, files: Iterable[Found], request: Any, scope: Scope) -> None:
        """Whatever stops it, the store is left with all that was finished.

        ``request`` says what was asked for, in JSON's types.
        """
        self._request = request
        self._store.forget_other_files(code_sha256())
        threading.Thread(target=self._walk, args=(files,), daemon=True).start()
        try:
            while not self.tally.walked or self._waiting or self._running:
                while self._waiting and len(self._running) < self._pool.size * (1 + _TASKS_AHEAD):
                    self._identify(self._waiting.popleft())
                self._handle_next()
        finally:
            if self.has_begun:
                self._commit_links()
                self._store.put_skipped(self._skipped.values())
        if not self.has_begun:
            raise NoMediaError(self._skipped.values(), self._store.end_empty_scan(scope))
        self._store.end_scan(self._met, self._present, scope)

    def _begin(self) -> None:
        """Put off until there is a result, so that a wrong call leaves an earlier scan's list."""
        if not self.has_begun:
            self.has_begun = True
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
            self.tally.bytes_under_way = sum(
                task.identity.stamp.size * share
                for task, share in list(self._pool.progress.values())
                if isinstance(task, Analyse)
            )
            if self._watcher:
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
        location = location_of(found.path)
        if (key := bytes(location)) in self._met:
            return
        if found.skipped and not self._passes_for_ours(found, location):
            self._skipped[key] = found.skipped
            return
        self._skipped.pop(key, None)  # another of the given paths may have left it out
        self._met.add(key)
        if found.stamp:
            self._present.add(key)
        setup, faces = self._setup_of(found.path), self._faces_of(found.path)
        name = setup.settings_hash if faces is None else f"{setup.settings_hash} {faces}"
        job = _Job(found=found, location=location, setup=setup, settings_hash=name)
        known = self._store.known(location)
        if known and self._is_current(job, known):
            if known.analysis is None:
                self._pass_over(job)
                return
            self.tally.reused += 1
            self._begin()
            if known.sha256 and not known.in_history:  # it is back, or was last seen another way
                self._link(replace(job.sighting(), sha256=known.sha256), known.analysis)
            elif self._is_new_request or not known.listed or known.path != bytes(found.path):
                self._link(job.sighting(), known.analysis)
            return
        self.tally.files_to_do += 1
        self.tally.bytes_to_do += job.size
        if found.problem:
            self._store_fault(job, Status.UNREADABLE, found.problem)
        else:
            self._waiting.append(replace(job, last=self._store.history.last_of(location)))

    def _passes_for_ours(self, found: Found, location: Path) -> bool:
        """A manifest cannot excuse a change to a file that was examined before."""
        if found.skipped is None or found.skipped.kind != SkipKind.OWN_OUTPUT:
            return False
        last = self._store.history.last_of(location)
        return last is not None and last.sha256 != found.written_sha256

    def _is_current(self, job: _Job, known: Known) -> bool:
        found = job.found
        if self._verify or known.stamp != found.stamp:
            return False
        if known.analysis is None:
            return not found.is_media
        if known.settings_hash != job.settings_hash:
            return False
        if found.problem:
            return self._store.analysis(known.analysis).result.reasons == [found.problem]
        return known.sha256 is not None

    def _identify(self, job: _Job) -> None:
        self._running[job.location] = job
        # What was media stays so, or a video replaced by anything else would go unreported.
        task = Identify(
            location=job.location,
            is_media=job.found.is_media or job.last is not None,
            previous_size=job.last.size if job.last else None,
        )
        self._pool.submit(task)

    def _conclude(self, job: _Job, task: Identify | Analyse, outcome: Any) -> None:
        identity = task.identity if isinstance(task, Analyse) else None
        copies = self._copies.pop((identity.sha256, job.settings_hash)) if identity else []
        if isinstance(outcome, Identity):
            self._route(job, outcome)
        elif isinstance(outcome, Unreadable):
            self._store_fault(job, Status.UNREADABLE, outcome.reason)
        elif isinstance(outcome, Failure):
            for failed, own in ((job, identity), *copies):
                self._store_fault(failed, Status.FAILED, outcome.reason, own)
        elif isinstance(outcome, Unsettled):
            self._waiting += [copy for copy, _ in copies]
            if job.attempt < _MAX_ATTEMPTS:
                self._waiting.append(replace(job, attempt=job.attempt + 1))
            else:
                self._store_fault(job, Status.FAILED, _UNSETTLED)
        else:
            number = self._add(job, identity, outcome)
            self.tally.analysed += 1
            for copy, own in copies:
                self._reuse(copy, own, number)

    def _route(self, job: _Job, identity: Identity) -> None:
        content = identity.sha256, job.settings_hash
        if identity.sha256 is None:
            self._pass_over(job)
            self._link(job.sighting(identity), None)
            self._finish(job, None)
        elif (number := self._store.find(identity.sha256, job.settings_hash)) is not None:
            self._reuse(job, identity, number)
        elif content in self._copies:
            self._copies[content].append((job, identity))
        else:
            self._copies[content], self._running[job.location] = [], job
            left = len(self._waiting) + len(self._running)
            task = Analyse(
                location=job.location,
                identity=identity,
                setup=job.setup,
                faces=self._faces_of(job.found.path),
                cores=max(1, self._pool.size // left) if self.tally.walked else 1,
            )
            self._pool.submit(task, first=True)

    def _pass_over(self, job: _Job) -> None:
        skipped = Skipped(str(job.found.path), SkipKind.NOT_MEDIA, _NOT_MEDIA)
        self._skipped[bytes(job.location)] = skipped

    def _reuse(self, job: _Job, identity: Identity, number: int) -> None:
        self.tally.reused += 1
        self._begin()
        self._link(job.sighting(identity), number)
        self._finish(job, self._store.analysis(number).result)

    def _store_fault(
        self, job: _Job, status: Status, reason: str, identity: Identity | None = None
    ) -> None:
        result = Result(
            path=None,
            sha256=identity.sha256 if identity else None,
            status=status,
            reasons=[reason],
            provenance=self._provenance_of(job.setup.settings),
        )
        self._add(job, identity, Analysis.bare(result))

    def _add(self, job: _Job, identity: Identity | None, analysis: Analysis) -> int:
        self._begin()
        number = self._store.add(job.sighting(identity), analysis, job.settings_hash)
        self._finish(job, analysis.result)
        return number

    def _finish(self, job: _Job, result: Result | None) -> None:
        self.tally.files_done += 1
        self.tally.bytes_done += job.size
        self.tally.bytes_under_way = 0
        if result is not None and self._watcher:
            self._watcher.finished(job.found.path, result, self.tally)

    def _link(self, file: Sighting, number: int | None) -> None:
        """These cost no analysis to redo, so many may share a commit."""
        self._links.append((file, number))
        if len(self._links) >= _LINKS_PER_COMMIT:
            self._commit_links()

    def _commit_links(self) -> None:
        if self._links and self.has_begun:
            self._store.link(self._links)
            self._links = []

    def _faces_of(self, path: Path) -> tuple[Box, ...] | None:
        return self._faces.get(os.path.realpath(path)) if self._faces else None
