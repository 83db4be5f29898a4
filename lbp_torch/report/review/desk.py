"""What the review server knows between requests: a scan's files, and the work under way."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

from lbp_torch.archive.locations import Stamp, as_path
from lbp_torch.archive.pool import Pool
from lbp_torch.archive.store.evidence import unpack
from lbp_torch.archive.store.opening import is_of_present_format, read_store, review_store
from lbp_torch.archive.store.results import Store
from lbp_torch.archive.store.rows import Analysis, Listed
from lbp_torch.archive.tasks import Analyse, Identity, Setup
from lbp_torch.archive.worker import Failure, local_workers
from lbp_torch.core.errors import InputError, SettingsError
from lbp_torch.core.hashing import file_sha256
from lbp_torch.core.results import MIN_VIDEO_FRAMES, Box, Result
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.provenance import provenance_of, settings_hash_of
from lbp_torch.report import pages
from lbp_torch.report.build import rebuild
from lbp_torch.report.folders import holding_scan, report_folder
from lbp_torch.report.illustrate import Source
from lbp_torch.report.layout import PICTURES_NAME
from lbp_torch.report.listing import Listing
from lbp_torch.report.review.frames import Reels


class Desk:
    def __init__(self, folder: Path) -> None:
        if not is_of_present_format(folder):
            with holding_scan(folder):
                pass  # which migrates it
        self.folder, self._listing, self._lock = folder, Listing(), threading.Lock()
        self._overview: tuple[object, str] = None, ""
        self._locations: dict[str, bytes] = {}
        self._examiner, self.reels = ThreadPoolExecutor(1), Reels(self._packets_of)
        self._pool = Pool(partial(local_workers, 1))
        self.examinations: dict[Path, Future[None]] = {}
        self.overview()

    def close(self) -> None:
        self._examiner.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self._pool.events.put(InputError("The server stopped."))  # to whoever waits for it

    @contextmanager
    def reading(self) -> Iterator[Store]:
        with read_store(self.folder) as store:
            yield store

    @contextmanager
    def writing(self) -> Iterator[Store]:
        with review_store(self.folder) as store:
            yield store

    def drawn(self) -> set[str]:
        names = (name.split("/") for name in report_folder(self.folder).names)
        return {parts[1] for parts in names if parts[-1] == PICTURES_NAME}

    def overview(self) -> str:
        with self._lock, self.reading() as store:
            state = (
                store.revision,
                store.get("complete"),
                store.get("reported"),
                store.reviews.revision,
                changed := changed_since_marked(store),
            )
            if state != self._overview[0]:
                rows = self._listing.rows(store, self.drawn(), None, changed)
                self._locations = {name: location for location, name in rows.pages.items()}
                self._overview = state, "".join(pages.overview(store, rows, live=True))
            return self._overview[1]

    def file(self, store: Store, name: str) -> Listed | None:
        """By its page's name. No request can name a path."""
        if name not in self._locations:
            self.overview()
        location = self._locations.get(name)
        return None if location is None else store.file_at(as_path(location))

    def _packets_of(self, location: Path) -> bytes:
        with self.reading() as store:
            return store.packets_of(location)

    def examine(self, file: Listed, region: Box | None, frames: range) -> None:
        """Start to examine a part of the main stream again, as the scan did the whole."""
        if (running := self.examinations.get(file.location)) and not running.done():
            raise SettingsError("This file is being examined already.")
        stamp, result, times = unchanged(file), file.result, dict[str, float | None]()
        if result.media == "video":
            if len(frames) < MIN_VIDEO_FRAMES:
                raise SettingsError(f"Choose {MIN_VIDEO_FRAMES} frames or more.")
            reel = self.reels.of(file.location, stamp, result)
            reel.frame(frames[-1])  # which settles the times up to there
            seconds = reel.stream.seconds
            times["start_seconds"] = float(seconds[frames.start])
            times["end_seconds"] = (
                float(seconds[frames.stop]) if frames.stop < len(seconds) else None
            )
        settings = make_settings(**result.provenance["settings"] | times | {"region": region})
        name, faces = settings_hash_of(provenance_of(settings)), result.provenance.get("faces")
        task = Analyse(
            location=file.location,
            identity=Identity(stamp, result.sha256),
            setup=Setup(settings=settings, device="auto", settings_hash=name, may_decline=False),
            faces=None if faces is None else tuple((x, y, w, h) for x, y, w, h in faces),
        )
        self.examinations[file.location] = self._examiner.submit(self._run, file, task)

    def _run(self, file: Listed, task: Analyse) -> None:
        ((_, outcome),) = self._pool.each([task])
        if not isinstance(outcome, Analysis):
            changed = "The file changed while it was read."
            raise InputError(outcome.reason if isinstance(outcome, Failure) else changed)
        with self.writing() as store:
            store.reviews.add_examination(file, outcome)

    @property
    def has_unwritten(self) -> bool:
        with self.reading() as store:
            reported = store.get("reported") or [0]
            written = {store.get("reviews_written", 0), reported[-1]}
            return store.reviews.revision > 0 and written != {store.reviews.revision}

    def write_outputs(self) -> Path:
        """Bring the tables and the static report up to date. A running scan refuses this."""
        with Pool(partial(local_workers, None)) as pool:
            return rebuild(self.folder, pool)


def source_of(file: Listed) -> Source:
    try:
        stamp = Stamp.of(file.location.stat())
        known = stamp == file.stamp or file.result.sha256 is None
        if not (known or file.location.is_file()):
            return Source(file, "missing")
        is_same = known or _sha256(file.location, stamp) == file.result.sha256
    except (OSError, ValueError):
        return Source(file, "missing")
    return Source(file, "same", stamp) if is_same else Source(file, "changed")


def changed_since_marked(store: Store) -> set[Path]:
    marked = filter(None, map(store.file_at, store.reviews.marks()))
    return {file.location for file in marked if source_of(file).state == "changed"}


def unchanged(file: Listed) -> Stamp:
    source = source_of(file)
    if source.stamp is None or not file.result.frames:
        states = {"changed": "has changed since the scan", "missing": "is no longer there"}
        raise InputError(f"The file {states.get(source.state, 'has no frames to show')}.")
    return source.stamp


@lru_cache(maxsize=2)
def with_masks(analysis: Analysis) -> Result:
    return unpack(analysis.result, analysis)


@lru_cache(maxsize=1024)
def _sha256(location: Path, stamp: Stamp) -> str | None:
    return file_sha256(location)
