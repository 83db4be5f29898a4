"""``lbp-torch scan``."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path

from lbp_torch.archive.discovery import Walker, read_file_list
from lbp_torch.archive.output import own_paths, totals_of, write_results
from lbp_torch.archive.pool import Pool, Seat
from lbp_torch.archive.resources import NVDEC_STREAMS
from lbp_torch.archive.scanner import Scanner
from lbp_torch.archive.store import open_store
from lbp_torch.archive.tasks import Setup
from lbp_torch.archive.worker import STALL_SECONDS, local_workers
from lbp_torch.cli.display import ScanDisplay, print_summary
from lbp_torch.cli.faces import given_faces
from lbp_torch.cli.text import AddParser, comma_list, positive_int
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Verdict
from lbp_torch.core.settings import (
    DECODERS,
    DETECTORS,
    METHODS,
    SENSITIVITIES,
    PaperSettings,
    Settings,
    check_device,
)
from lbp_torch.pipeline.provenance import provenance_of, recipe_of
from lbp_torch.report.build import build_report

_STANDARD_INPUT = Path("-")
_EXIT_CODES = (
    "Exit codes: 0, nothing suspect; 1, something suspect; 2, a wrong call or an unfinished scan; "
    "3, finished, but some file is partial, unreadable, refused or failed."
)


def add_parser(add: AddParser) -> None:
    summary = "Scan videos and photos for removed objects, copies and spliced-in people."
    parser = add("scan", help=summary, description=summary, epilog=_EXIT_CODES)
    parser.set_defaults(run=run)
    option = parser.add_argument
    option(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a file, a folder to search, or - for a list of them on standard input",
    )
    option("--out", type=Path, default="lbp-scan", metavar="DIR", help="default: %(default)s")
    option("--method", choices=METHODS, default=METHODS[0], help="default: %(default)s")
    option(
        "--detectors",
        type=comma_list,
        default=DETECTORS,
        metavar="LIST",
        help=f"default: {','.join(DETECTORS)}",
    )
    option("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    option(
        "--decoder",
        choices=DECODERS,
        default=DECODERS[0],
        help="nvdec decodes on the GPU, but can overlook damage; default: %(default)s",
    )
    option(
        "--sensitivity",
        choices=SENSITIVITIES,
        default="normal",
        help="low raises the fewest false alarms and finds the least; default: %(default)s",
    )
    option("--model", metavar="DIR", help="what train wrote; default: the shipped model")
    option("--ignore-mask", metavar="PNG", help="white marks a part of the picture to leave out")
    option(
        "--faces", type=Path, metavar="JSON", help='boxes by file: {"a.jpg": [[x, y, w, h], ...]}'
    )
    option(
        "--face",
        action="append",
        metavar="X,Y,W,H",
        help="a box in the one file scanned; repeat it",
    )

    option = parser.add_argument_group("archives").add_argument
    for name, meaning in (("include", "scan only"), ("exclude", "leave out")):
        text = f"{meaning} files and folders that match; may be repeated"
        option(f"--{name}", action="append", default=[], metavar="GLOB", help=text)
    option(
        "--null",
        action="store_true",
        help="names on standard input end with NUL, as from find -print0",
    )
    option(
        "--workers",
        type=positive_int,
        metavar="N",
        help="processes; default: what cores, memory and GPUs allow",
    )
    option(
        "--nvdec-streams",
        type=positive_int,
        default=NVDEC_STREAMS,
        metavar="N",
        help="with --decoder nvdec, the workers per GPU that decode on it; default: %(default)s",
    )
    option("--ray", metavar="ADDRESS", help="work on a Ray cluster; local starts one here")
    option(
        "--stall-seconds",
        type=positive_int,
        default=STALL_SECONDS,
        metavar="N",
        help="fail a file after this long with no progress; default: %(default)s",
    )

    paper, option = PaperSettings(), parser.add_argument_group("--method paper").add_argument
    for name, meaning in (
        ("t1", "flag a block with at most N unchanged S-LBP codes"),
        ("t2", "flag a block with at least N unchanged S-LBP codes"),
        ("t3", "a block with over N unchanged T-LBP codes is smooth"),
        ("search_radius", "follow camera motion of up to N pixels a frame"),
    ):
        flag, text = "--" + name.replace("_", "-"), f"{meaning}; default: %(default)s"
        option(flag, type=int, default=getattr(paper, name), metavar="N", help=text)
    option("--full-search", action="store_true", help="align on every block, not on a sample")


def run(options: argparse.Namespace) -> int:
    settings = _checked_settings(options)
    faces, recipe = given_faces(options), recipe_of(provenance_of(settings))
    setup = Setup(
        settings=settings,
        device=options.device,
        recipe=recipe,
        may_decline=options.workers is None,
        nvdec_streams=options.nvdec_streams,
    )
    walker = Walker(include=options.include, exclude=options.exclude, skip=own_paths(options.out))
    named = [path for path in options.paths if path != _STANDARD_INPUT]
    files = walker.walk(named)
    if _STANDARD_INPUT in options.paths:
        listed = read_file_list(sys.stdin.buffer, null=options.null)
        files = chain(files, walker.walk(listed, named=False))
    request = [[str(p.absolute()) for p in options.paths], options.include, options.exclude, recipe]

    with open_store(options.out, create=True) as store, Pool(partial(_seats, options)) as pool:
        display = ScanDisplay()
        scanner = Scanner(store, pool, setup, faces, display)
        try:
            with display.bar:
                scanner.run(files, request)
        except KeyboardInterrupt:
            pool.close()
            write_results(store)
            raise SettingsError(
                "interrupted. What was done is kept: run the same command again to resume"
            ) from None
        write_results(store)
        # With Ray, the pictures are drawn here: the output folder need not be shared.
        with Pool(partial(local_workers, None)) if options.ray else nullcontext(pool) as painters:
            build_report(store, painters, only_if_changed=True)
        print_summary(store, scanner.tally, settings, display.fallbacks)
        totals = totals_of(store)
    if any(count for status, count in totals["status"].items() if status.is_fault):
        return 3
    return 1 if totals["verdict"][Verdict.SUSPECT] else 0


def _checked_settings(options: argparse.Namespace) -> Settings:
    for path in options.paths:
        if path != _STANDARD_INPUT and not path.exists():
            raise SettingsError(f"no such file or folder: {path}")
    if options.out.exists() and not options.out.is_dir():
        raise SettingsError(f"--out must be a folder, but {options.out} is a file")
    check_device(options.device)
    if options.nvdec_streams != NVDEC_STREAMS and options.decoder != "nvdec":
        raise SettingsError("--nvdec-streams needs --decoder nvdec")
    if options.ray and importlib.util.find_spec("ray") is None:
        raise SettingsError("--ray needs the ray extra; in a clone: pip install '.[ray]'")
    # Workers on other machines have other working folders.
    model, mask = (
        name and str(Path(name).absolute()) for name in (options.model, options.ignore_mask)
    )
    return Settings(
        method=options.method,
        detectors=tuple(sorted(options.detectors, key=lambda name: (*DETECTORS, name).index(name))),
        decoder=options.decoder,
        sensitivity=options.sensitivity,
        model=model,
        ignore_mask=mask,
        paper=PaperSettings(
            t1=options.t1,
            t2=options.t2,
            t3=options.t3,
            search_radius=options.search_radius,
            full_search=options.full_search,
        ),
    )


def _seats(options: argparse.Namespace) -> Sequence[Seat]:
    if not options.ray:
        return local_workers(options.workers, options.stall_seconds)
    from lbp_torch.archive.ray_cluster import Cluster

    return Cluster(
        options.ray,
        workers=options.workers,
        device=options.device,
        stall_seconds=options.stall_seconds,
    ).seats()
