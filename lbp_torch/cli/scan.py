"""``lbp-torch scan``."""

import argparse
from pathlib import Path

from lbp_torch.cli.text import AddParser, comma_list, positive_int
from lbp_torch.results import Result, Status, Verdict
from lbp_torch.settings import (
    DECODERS,
    DETECTORS,
    METHODS,
    SENSITIVITIES,
    PaperSettings,
    Settings,
    SettingsError,
)

_EXIT_CODES = (
    "Exit codes: 0, nothing suspect; 1, something suspect; 2, a wrong call or an unfinished scan; "
    "3, finished, but some file is partial, unreadable, refused or failed."
)


def add_parser(add: AddParser) -> None:
    summary = "Scan videos for removed objects."
    parser = add("scan", help=summary, description=summary, epilog=_EXIT_CODES)
    parser.set_defaults(run=run)
    option = parser.add_argument
    option("paths", nargs="+", type=Path, metavar="PATH", help="a file, or a folder to search")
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
    option("--workers", type=positive_int, default=1, metavar="N", help="processes; default: 1")
    option("--decoder", choices=DECODERS, default=DECODERS[0], help="default: %(default)s")
    option(
        "--sensitivity",
        choices=SENSITIVITIES,
        default="normal",
        help="aim at one false alarm in 1000, 100 (the default) or 20 files",
    )
    option("--model", metavar="DIR", help="what train wrote; default: the shipped model")
    option("--ignore-mask", metavar="PNG", help="white marks a part of the picture to leave out")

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
    settings = Settings(
        method=options.method,
        detectors=options.detectors,
        decoder=options.decoder,
        sensitivity=options.sensitivity,
        model=options.model,
        ignore_mask=options.ignore_mask,
        paper=PaperSettings(
            t1=options.t1,
            t2=options.t2,
            t3=options.t3,
            search_radius=options.search_radius,
            full_search=options.full_search,
        ),
    )
    for path in options.paths:
        if not path.exists():
            raise SettingsError(f"no such file or folder: {path}")
    if options.out.exists() and not options.out.is_dir():
        raise SettingsError(f"--out must be a folder, but {options.out} is a file")

    from lbp_torch.analysis import Analyzer
    from lbp_torch.archive.discovery import discover
    from lbp_torch.archive.output import write_results
    from lbp_torch.archive.runner import analyze_files
    from lbp_torch.cli.display import ScanDisplay

    analyzer = Analyzer(settings, device=options.device)
    inventory = discover(options.paths)
    if not inventory.media and not inventory.unlisted:
        # Exit code 0 would pass an unmounted archive as clean.
        raise SettingsError(f"found no media files ({inventory.ignored} other files ignored)")
    display = ScanDisplay(inventory.media, device=str(analyzer.device))
    with write_results(options.out, ignored=inventory.ignored) as writer, display.running():
        for result in analyze_files(
            inventory.media, analyzer, workers=options.workers, progress=display.advance_within
        ):
            writer.add(result)
            display.add(result)
        for folder, cause in inventory.unlisted.items():
            result = Result(
                path=str(folder),
                status=Status.UNREADABLE,
                reasons=[f"The folder could not be listed: {cause}."],
                provenance=analyzer.provenance,
            )
            writer.add(result)
            display.remember(result)
    display.close(writer.totals, options.out, settings)

    if any(count for status, count in writer.totals.status.items() if status.is_fault):
        return 3
    return 1 if writer.totals.verdict[Verdict.SUSPECT] else 0
