"""``lbp_torch.scan_archive``, and the scan that the command shares with it."""

import importlib.util
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from secrets import token_hex
from typing import Any

from lbp_torch.api.cameras import Cameras, read_cameras
from lbp_torch.api.faces import faces_by_file
from lbp_torch.api.stored import Scan
from lbp_torch.archive.discovery import Walker
from lbp_torch.archive.locations import location_of
from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.archive.outputs.tables import TOTALS_NAME, write_tables, write_totals
from lbp_torch.archive.pool import Pool, Slot
from lbp_torch.archive.scanner import NoMediaError, Scanner, Watcher
from lbp_torch.archive.store.results import Store, Totals
from lbp_torch.archive.tasks import Setup
from lbp_torch.archive.worker import STALL_SECONDS, local_workers
from lbp_torch.core.errors import LbpTorchError, SettingsError
from lbp_torch.core.results import Box
from lbp_torch.core.settings import Settings, check_count, check_device
from lbp_torch.pipeline.options import check_takes_faces, make_settings, path_of
from lbp_torch.pipeline.provenance import provenance_of, settings_hash_of
from lbp_torch.report.build import build_report, mark_report
from lbp_torch.report.folders import holding_scan
from lbp_torch.runtime.limits import NVDEC_STREAMS

PathName = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class ScanRequest:
    paths: Sequence[Path]
    listed: Iterable[Path] | None = None
    """Further paths, which need not exist and are not taken for media just for being listed."""
    out: Path
    settings: Settings
    faces: Mapping[str, tuple[Box, ...]] = field(default_factory=dict)
    cameras: Cameras = field(default_factory=Cameras)
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    verify: bool = False
    device: str = "auto"
    workers: int | None = None
    nvdec_streams: int = NVDEC_STREAMS
    ray: str | None = None
    stall_seconds: int = STALL_SECONDS
    name: str = field(default_factory=token_hex, init=False)

    def __post_init__(self) -> None:
        for path in self.paths:
            if not os.path.lexists(path):
                raise SettingsError(f"no such file or folder: {path}")
        check_device(self.device)
        for name in ("workers", "nvdec_streams", "stall_seconds"):
            if name != "workers" or self.workers is not None:
                check_count(name, getattr(self, name))
        if self.faces:
            check_takes_faces(self.settings)
        if self.nvdec_streams != NVDEC_STREAMS and self.settings.decoder != "nvdec":
            raise SettingsError("--nvdec-streams needs --decoder nvdec")
        if self.ray and importlib.util.find_spec("ray") is None:
            raise SettingsError("--ray needs the ray extra; in a clone: pip install '.[ray]'")


def scan_archive(
    paths: PathName | Iterable[PathName],
    *,
    out: PathName = "lbp-scan",
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    verify: bool = False,
    faces: PathName | Mapping[PathName, Iterable[Iterable[float]]] | None = None,
    cameras: PathName | None = None,
    device: Any = "auto",
    workers: int | None = None,
    nvdec_streams: int = NVDEC_STREAMS,
    ray: str | None = None,
    stall_seconds: int = STALL_SECONDS,
    **options: Any,
) -> Scan:
    """Do what ``lbp-torch scan`` does, without printing. Further options are ``analyze``'s.

    A bad file does not raise: its result has a ``status`` and ``reasons``. After an interrupt,
    the same call resumes.

    Raises:
        SettingsError: If an option is wrong.
        InputError: If there is no media, or the folder's store is damaged.
        OutputError: If ``out`` is in use, or holds someone else's files where results would go.
    """
    request = ScanRequest(
        paths=[path_of("each path", path) for path in _several("paths", paths)],
        out=path_of("out", out),
        settings=make_settings(**options),
        faces={} if faces is None else faces_by_file(faces),
        cameras=Cameras() if cameras is None else read_cameras(cameras),
        include=[str(pattern) for pattern in _several("include", include)],
        exclude=[str(pattern) for pattern in _several("exclude", exclude)],
        verify=verify,
        device=str(device),
        workers=workers,
        nvdec_streams=nvdec_streams,
        ray=ray,
        stall_seconds=stall_seconds,
    )
    run_scan(request)
    return Scan(request.out)


def run_scan(request: ScanRequest, watcher: Watcher | None = None) -> Totals:
    setup, cameras, unused = _setup(request, request.settings), request.cameras, set[str]()
    camera_setup = cache(lambda own: _setup(request, cameras.settings_for(own, request.settings)))
    hashes = {pattern: camera_setup((pattern,)).settings_hash for pattern in cameras.options}
    unused.update(hashes)

    def setup_of(path: Path) -> Setup:
        unused.difference_update(patterns := cameras.patterns_for(path))
        return camera_setup(patterns) if patterns else setup

    walker = Walker(include=request.include, exclude=request.exclude, out=request.out)
    paths = [str(location_of(path)) for path in request.paths] + ["-"] * (
        request.listed is not None
    )
    asked: list[Any] = [paths, list(request.include), list(request.exclude), setup.settings_hash]
    asked += [[*map(list, hashes.items())]] if hashes else []
    with (
        holding_scan(request.out, create=True, will_mend=request.verify) as (out, store),
        Pool(partial(_slots, request)) as pool,
    ):
        scanner = Scanner(
            store,
            pool,
            setup_of if hashes else lambda _: setup,
            faces=request.faces,
            watcher=watcher,
            verify=request.verify,
        )
        was_complete = store.get("complete")
        _mark(store, out, complete=False)  # first, since a kill leaves no time to say so
        try:
            scanner.run(walker.walk(request.paths, request.listed or ()), asked, walker.covers)
        except (KeyboardInterrupt, LbpTorchError) as stop:
            if isinstance(stop, NoMediaError) and stop.missing:
                _write_outputs(store, out, pool, request)
                store.put("delivered", store.scan_number)
            elif scanner.has_begun:
                pool.close()
                write_tables(store, out)
            elif isinstance(stop, LbpTorchError):  # a wrong call
                _mark(store, out, complete=was_complete)
            raise
        _write_outputs(store, out, pool, request)
        scanner.tally.unused_cameras = [pattern for pattern in hashes if pattern in unused]
        if watcher:
            watcher.concluded(store, scanner.tally)
        # Until now, the next scan would have shown this one's changes again.
        store.put("delivered", store.scan_number)
        return store.totals()


def _write_outputs(store: Store, out: OutputFolder, pool: Pool, request: ScanRequest) -> None:
    write_tables(store, out)
    # With Ray, the pictures are drawn here: the output folder need not be shared.
    with Pool(partial(local_workers, None)) if request.ray else nullcontext(pool) as painters:
        build_report(store, painters, only_if_changed=True)


def _mark(store: Store, out: OutputFolder, *, complete: bool) -> None:
    store.put("complete", complete)
    if out.owns(TOTALS_NAME):
        write_totals(store.totals(), out)
    mark_report(out.path, current=complete)


def _setup(request: ScanRequest, given: Settings) -> Setup:
    # Workers on other machines have other working folders.
    model, mask = (name and str(Path(name).absolute()) for name in (given.model, given.ignore_mask))
    settings = replace(given, model=model, ignore_mask=mask)
    return Setup(
        settings=settings,
        device=request.device,
        settings_hash=settings_hash_of(provenance_of(settings)),
        may_decline=request.workers is None,
        nvdec_streams=request.nvdec_streams,
        scan=request.name
        if sys.platform == "linux" and request.workers != 1 and not request.ray
        else None,
    )


def _slots(request: ScanRequest) -> Sequence[Slot]:
    if not request.ray:
        return local_workers(request.workers, request.stall_seconds)
    from lbp_torch.archive.ray_cluster import Cluster

    return Cluster(
        request.ray,
        workers=request.workers,
        device=request.device,
        stall_seconds=request.stall_seconds,
    ).slots()


def _several(what: str, given: Any) -> list[Any]:
    if isinstance(given, str | os.PathLike):
        return [given]
    if isinstance(given, bytes) or not isinstance(given, Iterable):
        raise SettingsError(f"{what} must be text or a list of it, got {given!r}")
    return list(given)
