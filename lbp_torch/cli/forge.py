"""``lbp-torch forge``."""

import argparse
import math
import re
from collections import Counter
from functools import partial
from pathlib import Path

from lbp_torch.cli.lab_options import add_workers, require_lab, say
from lbp_torch.cli.text import AddParser, comma_list, positive_int, whole_number
from lbp_torch.core.errors import SettingsError
from lbp_torch.lab.choices import (
    BREAK_NAMES,
    CODEC_NAMES,
    COVER_NAMES,
    COVER_STYLES,
    EDIT_NAMES,
    FILL_NAMES,
    HABIT_NAMES,
    LOOKALIKE_NAMES,
)
from lbp_torch.report.wording import printable


def add_parser(add: AddParser) -> None:
    summary = "Forge real footage, and write the videos with the truth about them."
    parser = add("forge", help=summary, description=summary)
    parser.set_defaults(run=run)
    option = parser.add_argument
    option(
        "paths", nargs="+", type=Path, metavar="PATH", help="untouched videos or photos, or folders"
    )
    option("--out", type=Path, required=True, metavar="DIR", help="the folder to give to evaluate")
    for flag, names, meaning in (
        ("--fill", FILL_NAMES, "removals, all of which are made if nothing else is asked for"),
        ("--edit", EDIT_NAMES, "copies and timeline edits"),
        ("--lookalike", LOOKALIKE_NAMES, "innocent things that resemble those"),
        ("--cover", COVER_NAMES, "instead, cover-ups in whole recordings"),
        ("--style", COVER_STYLES, "their edges, by default hard"),
        ("--break", BREAK_NAMES, "instead, breaks in the time of whole recordings"),
        ("--habit", HABIT_NAMES, "innocent things that resemble those"),
        ("--codec", CODEC_NAMES, "by default h264"),
    ):
        text = f"{meaning}: all, or some of {', '.join(names)}"
        option(flag, type=partial(_some_of, names), default=(), metavar="LIST", help=text)
    option(
        "--splice",
        type=positive_int,
        metavar="N",
        help="instead, make N composites on each group photo",
    )
    option(
        "--seconds",
        type=_seconds,
        metavar="N",
        help="of each cover-up or break, or all; default: 2 to 8",
    )
    option("--camera", choices=("still", "moving"), help="use only such sources")
    option("--crf", type=_crfs, default=(), metavar="LIST", help="qualities; default: 23")
    option("--bitrate", type=_kilobits, default=(), metavar="LIST", help="such as 800k,1M,2.5M")
    option("--edge", choices=("hard", "blended", "mixed"), default="mixed", help="default: mixed")
    option(
        "--span",
        choices=("all", "part", "mixed"),
        default="mixed",
        help="frames to forge; default: mixed",
    )
    option("--size", type=_size, metavar="WxH", help="resize first; default: the source's size")
    option("--fps", type=positive_int, metavar="N", help="default: the source's rate")
    option(
        "--start", type=whole_number, default=0, metavar="N", help="first frame to use; default: 0"
    )
    option(
        "--frames",
        type=positive_int,
        metavar="N",
        help="at most N; default: 96, or all of a recording",
    )
    option(
        "--silhouettes", type=Path, metavar="DIR", help="folders of PNG outlines, as extra shapes"
    )
    option(
        "--unseen", action="store_true", help="use only scenes that the model was not trained on"
    )
    option("--model", type=Path, metavar="DIR", help="for --unseen; default: the shipped model")
    option("--seed", type=whole_number, default=0, help="default: 0")
    add_workers(parser)


def run(options: argparse.Namespace) -> int:
    written = "splices" if options.splice else "recordings" if _whole(options) else "authentic"
    if options.style and not options.cover:
        raise SettingsError("--style needs --cover")
    if options.seconds and not _whole(options):
        raise SettingsError("--seconds needs --cover or --break")
    others = ["fill", "edit", "lookalike", "splice", "camera", "fps", "silhouettes"]
    others += ["break", "habit"] * bool(options.cover)
    if (flag := _whole(options)) and (clash := [name for name in others if getattr(options, name)]):
        raise SettingsError(f"--{flag} edits whole recordings, and does not go with --{clash[0]}")
    for path in options.paths:
        if not path.exists():
            raise SettingsError(f"no such file or folder: {path}")
        if path.is_dir() and (options.out / written).resolve().is_relative_to(path.resolve()):
            raise SettingsError(f"--out would write into {path}, among the untouched footage")
    require_lab()
    return _forge_photos(options) if options.splice else _forge_videos(options)


def _whole(options: argparse.Namespace) -> str | None:
    """The option that asks for whole recordings, if any does."""
    return next((name for name in ("cover", "break", "habit") if getattr(options, name)), None)


def _forge_photos(options: argparse.Namespace) -> int:
    from lbp_torch.archive.discovery import media_in
    from lbp_torch.detectors.splice.model import load_splice_model
    from lbp_torch.lab.splices.forge import forge_photos
    from lbp_torch.media.still import is_still

    if options.fill or options.edit or options.lookalike:
        raise SettingsError("--splice forges photos; ask for video forgeries in another call")
    paths = [path for path in media_in(options.paths) if is_still(path)]
    if options.unseen:
        model = load_splice_model(options.model)
        paths = [path for path in paths if path.parent.name not in model.training["sources"]]
    if not paths:
        raise SettingsError("found no photo to forge")
    if len({(path.parent.name, path.stem) for path in paths}) < len(paths):
        raise SettingsError(
            "two photos have the same folder name and stem; their files would collide"
        )
    made, unused = forge_photos(
        paths,
        options.out,
        count=options.splice,
        seed=options.seed,
        workers=options.workers,
        say=say,
    )
    print(
        f"Wrote {made} forgeries to {printable(str(options.out))}; {unused} photo(s) had no colour "
        "or fewer than two clear faces"
    )
    return 0 if made else 3


def _forge_videos(options: argparse.Namespace) -> int:
    from lbp_torch.archive.discovery import media_in
    from lbp_torch.detectors.continuity.model import load_continuity_model
    from lbp_torch.detectors.removal.cover_ups.model import load_cover_up_model
    from lbp_torch.detectors.removal.model import load_model
    from lbp_torch.lab.continuity.forge import BreakOrder
    from lbp_torch.lab.cover_ups.forge import CoverOrder
    from lbp_torch.lab.dataset import scene_of
    from lbp_torch.lab.forge import Order, forge_videos
    from lbp_torch.lab.recordings import RecordingOrder, forge_recordings
    from lbp_torch.lab.regions import read_silhouettes
    from lbp_torch.lab.video import Encoding

    sources = media_in(options.paths)
    if options.unseen:
        model = (
            load_cover_up_model(options.model)
            if options.cover
            else load_continuity_model(options.model)
            if _whole(options)
            else load_model(options.model)
        )
        sources = [path for path in sources if model.blind_to(scene_of(path)) is model]
    if not sources:
        raise SettingsError("found no video to forge")
    twins = options.out / ("recordings" if _whole(options) else "authentic")
    if any(path.parent.resolve() == twins.resolve() for path in sources):
        raise SettingsError("--out would write among the sources; choose another folder")
    scene, count = Counter(map(scene_of, sources)).most_common(1)[0]
    if count > 1:
        raise SettingsError(f"{count} sources are named {scene!r}; their forgeries would collide")
    crfs = options.crf or (() if options.bitrate else (23,))
    codecs = options.codec or ("h264",)
    encodings = [Encoding.of(codec, crf=crf) for codec in codecs for crf in crfs]
    encodings += [Encoding.of(codec, kilobits=rate) for codec in codecs for rate in options.bitrate]
    if _whole(options):
        shared = {
            name: getattr(options, name) for name in ("seconds", "size", "start", "frames", "seed")
        }
        whole: RecordingOrder = (
            CoverOrder(
                covers=options.cover,
                styles=options.style or ("hard",),
                encodings=encodings,
                **shared,
            )
            if options.cover
            else BreakOrder(
                breaks=getattr(options, "break"),
                habits=options.habit,
                encodings=encodings,
                **shared,
            )
        )
        outcomes = forge_recordings(whole, sources, options.out, workers=options.workers)
    else:
        order = Order(
            fills=options.fill or (() if options.edit or options.lookalike else FILL_NAMES),
            edits=options.edit,
            lookalikes=options.lookalike,
            camera=options.camera,
            encodings=encodings,
            edge=options.edge,
            span=options.span,
            size=options.size,
            rate=options.fps,
            start=options.start,
            frames=options.frames or Order.frames,
            seed=options.seed,
            silhouettes=read_silhouettes(options.silhouettes) if options.silhouettes else (),
        )
        outcomes = forge_videos(order, sources, options.out, workers=options.workers)
    made = skipped = 0
    for done, (source, outcome) in enumerate(zip(sources, outcomes, strict=True), 1):
        line = f"{done}/{len(sources)} sources: {source}"
        if isinstance(outcome, str):
            line, skipped = f"{line}: skipped. {outcome}", skipped + 1
        else:
            made += outcome
        say(line)
    print(f"Wrote {made} forgeries to {printable(str(options.out))}; skipped {skipped} source(s)")
    return 3 if skipped else 0


def _some_of(names: tuple[str, ...], text: str) -> tuple[str, ...]:
    chosen = names if text == "all" else comma_list(text)
    if not chosen or not set(chosen) <= set(names):
        raise argparse.ArgumentTypeError(f"takes all, or some of {', '.join(names)}; got {text!r}")
    return chosen


def _seconds(text: str) -> float:
    if text == "all":
        return math.inf
    if not re.fullmatch(r"\d*\.?\d+", text) or float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, or all, got {text!r}")
    return float(text)


def _crfs(text: str) -> list[int]:
    if not all(item.isdecimal() and int(item) <= 51 for item in comma_list(text)):
        raise argparse.ArgumentTypeError(f"each must be from 0 to 51, got {text!r}")
    return [int(item) for item in comma_list(text)]


def _kilobits(text: str) -> list[int]:
    rates = [re.fullmatch(r"(\d+(?:\.\d+)?)([km])", item.lower()) for item in comma_list(text)]
    kilobits = [round(float(m[1]) * (1000 if m[2] == "m" else 1)) if m else 0 for m in rates]
    if not all(kilobits):
        raise argparse.ArgumentTypeError(f"each needs a unit, as in 800k or 2.5M, got {text!r}")
    return kilobits


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d+)x([1-9]\d+)", text.lower())):
        raise argparse.ArgumentTypeError(f"must be like 352x288, got {text!r}")
    return int(match[1]), int(match[2])
