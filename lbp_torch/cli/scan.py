"""``lbp-torch scan``."""

import argparse
import os
import sys
from dataclasses import fields
from pathlib import Path

from lbp_torch.api.cameras import Cameras, read_cameras
from lbp_torch.api.faces import faces_by_file
from lbp_torch.api.scanning import ScanRequest, run_scan
from lbp_torch.archive.file_list import read_file_list
from lbp_torch.archive.worker import STALL_SECONDS
from lbp_torch.cli.display import ScanDisplay
from lbp_torch.cli.text import AddParser, comma_list, positive_int, time_seconds, words
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box, Verdict
from lbp_torch.core.settings import DECODERS, METHODS, SENSITIVITIES, face_boxes
from lbp_torch.detectors.registry import OPTION_GROUPS, SPECS
from lbp_torch.pipeline.options import SHARED_OPTIONS, make_settings
from lbp_torch.report.command import flag
from lbp_torch.runtime.limits import NVDEC_STREAMS

_STANDARD_INPUT = Path("-")
_EXIT_CODES = (
    "Exit codes: 0, nothing suspect; 1, something suspect; 2, a wrong call or an unfinished scan; "
    "3, finished, but some file is partial, unreadable, refused or failed."
)


def add_parser(add: AddParser) -> None:
    summary = "Scan videos and photos for removed objects, copies and spliced-in people."
    parser = add("scan", help=summary, description=summary, epilog=_EXIT_CODES)
    parser.set_defaults(run=run, resumes=True)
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
    option("--splice-method", choices=METHODS, help="for splices alone; default: as --method")
    option("--detectors", type=comma_list, metavar="LIST", help=f"default: {','.join(SPECS)}")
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
    option("--cameras", type=Path, metavar="TOML", help="options for each folder or glob")
    option(
        "--faces", type=Path, metavar="JSON", help='boxes by file: {"a.jpg": [[x, y, w, h], ...]}'
    )
    option(
        "--face",
        type=words,
        action="append",
        metavar="X,Y,W,H",
        help="a box in the one file scanned; repeat it",
    )
    _add_part_options(parser)
    _add_archive_options(parser)
    _add_detector_options(parser)


def _add_part_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("part of each file").add_argument
    for name, meaning in (("start_seconds", "start"), ("end_seconds", "stop")):
        text = f"{meaning} at this time, in seconds or as H:MM:SS"
        option(flag(name), dest=name, type=time_seconds, metavar="TIME", help=text)
    option("--region", type=words, metavar="X,Y,W,H", help="judge only this part of the picture")


def _add_archive_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("archives").add_argument
    option(
        "--verify", action="store_true", help="hash every file again, whatever its size and dates"
    )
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


def _add_detector_options(parser: argparse.ArgumentParser) -> None:
    for group in OPTION_GROUPS.values():
        option = parser.add_argument_group(group.title).add_argument
        for field in fields(group.kind):
            name, default, text = flag(field.name), field.default, field.metadata["help"]
            if default is False:
                option(name, action="store_true", help=text)
            else:
                text += "; default: %(default)s"
                option(name, type=type(default), default=default, metavar="N", help=text)


def run(options: argparse.Namespace) -> int:
    request = _request(options)
    display = ScanDisplay(request.settings)
    with display.bar:
        totals = run_scan(request, display)
    if any(count for status, count in totals.status.items() if status.is_fault):
        return 3
    return 1 if totals.verdict[Verdict.SUSPECT] else 0


def _request(options: argparse.Namespace) -> ScanRequest:
    given = vars(options)
    own = {
        keyword: {field.name: given[field.name] for field in fields(group.kind)}
        for keyword, group in OPTION_GROUPS.items()
    }
    has_list = _STANDARD_INPUT in options.paths
    return ScanRequest(
        paths=[path for path in options.paths if path != _STANDARD_INPUT],
        listed=read_file_list(sys.stdin.buffer, null=options.null) if has_list else None,
        out=options.out,
        settings=make_settings(**{name: given[name] for name in SHARED_OPTIONS}, **own),
        faces=_faces(options),
        cameras=read_cameras(options.cameras) if options.cameras else Cameras(),
        include=options.include,
        exclude=options.exclude,
        verify=options.verify,
        device=options.device,
        workers=options.workers,
        nvdec_streams=options.nvdec_streams,
        ray=options.ray,
        stall_seconds=options.stall_seconds,
    )


def _faces(options: argparse.Namespace) -> dict[str, tuple[Box, ...]]:
    faces = faces_by_file(options.faces) if options.faces else {}
    if options.face:
        if len(options.paths) > 1 or not options.paths[0].is_file():
            raise SettingsError("--face is for one file; for several, give --faces")
        faces[os.path.realpath(options.paths[0])] = face_boxes(options.face)
    return faces
