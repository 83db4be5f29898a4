"""``lbp-torch train``."""

import argparse
from contextlib import suppress
from pathlib import Path

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.cli.lab_options import add_workers, require_lab, say
from lbp_torch.cli.text import AddParser, comma_list, positive_int, whole_number
from lbp_torch.core.errors import SettingsError
from lbp_torch.detectors.model_paths import model_files
from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.report.wording import printable

_MODELS = ("splice", "removal", "cover-ups", "inpainting", "continuity")


def add_parser(add: AddParser) -> None:
    summary = "Train and calibrate the models on a folder of footage and photos."
    parser = add("train", help=summary, description=summary)
    parser.set_defaults(run=run)
    option, defaults = parser.add_argument, TrainingSettings()
    option(
        "folder",
        type=Path,
        metavar="DIR",
        help="authentic/ (and removed/, silhouettes/) for removal and inpainting; recordings/ "
        "(and authentic/) for cover-ups and continuity; groups/ or DSO-1 for splice",
    )
    option(
        "--detectors",
        type=comma_list,
        metavar="LIST",
        help=f"some of {', '.join(_MODELS)}; default: all for which it has material",
    )
    option(
        "--test-source",
        action="append",
        default=[],
        metavar="NAME",
        help="a folder in groups/ to leave unseen; may be repeated",
    )
    option("--out", type=Path, required=True, metavar="DIR", help="the folder to give to --model")
    option("--seed", type=whole_number, default=defaults.seed, help="default: %(default)s")
    for name, meaning in (("variants", "clips made per source"), ("iterations", "per network")):
        text, default = f"{meaning}; default: %(default)s", getattr(defaults, name)
        option(f"--{name}", type=positive_int, default=default, metavar="N", help=text)
    option(
        "--same-scene",
        nargs="+",
        action="append",
        default=[],
        metavar="SCENE",
        help="scenes that show one place and must stay together; may be repeated",
    )
    option("--work", type=Path, metavar="DIR", help="keep the examples here, for another run")
    option("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    add_workers(parser)


def run(options: argparse.Namespace) -> int:
    folder, detectors = options.folder, options.detectors
    if detectors is None:
        photos = any(
            any(folder.glob(name)) for name in ("groups", "splices", "DSO-1", "splicing-*")
        )
        recordings = (folder / "recordings").is_dir()
        videos = (folder / "authentic").is_dir() or not (photos or recordings)
        detectors = (
            ("removal",) * videos
            + ("inpainting",) * (folder / "removed").is_dir()
            + ("cover-ups", "continuity") * recordings
            + ("splice",) * photos
        )
    if not detectors or not set(detectors) <= set(_MODELS):
        raise SettingsError(f"--detectors takes {', '.join(_MODELS)}; the others have no model")
    require_lab()
    out = OutputFolder(options.out)
    names = [path.name for name in detectors for path in model_files(options.out, name)]
    out.check(names + ["splice-roc.png"] * ("splice" in detectors))
    with out:
        for name in (name for name in _MODELS if name in detectors):
            if name == "splice":
                _train_splice(options, out)
            else:
                _train_on_footage(name, options, out)
    return 0


def _train_splice(options: argparse.Namespace, out: OutputFolder) -> None:
    from lbp_torch.lab.splices.train import train_splice

    with out.staging() as staged:
        model = train_splice(
            options.folder,
            staged,
            seed=options.seed,
            test_sources=options.test_source,
            workers=options.workers,
            say=say,
        )
    areas = ", ".join(f"{n} {auc:.2f}" for n, auc in model.training["cross_validated_auc"].items())
    print(f"Wrote the splice model to {printable(str(options.out))}. Five-fold AUC: {areas}")


def _train_on_footage(name: str, options: argparse.Namespace, out: OutputFolder) -> None:
    from lbp_torch.lab.continuity.train import train as train_continuity
    from lbp_torch.lab.cover_ups.train import train as train_cover_ups
    from lbp_torch.lab.inpainting.train import train as train_inpainting
    from lbp_torch.lab.removal.train import train as train_fills

    settings = TrainingSettings(
        seed=options.seed,
        variants=options.variants,
        iterations=options.iterations,
        same_scene=tuple(map(tuple, options.same_scene)),
    )
    work = options.work or options.out / f"{name}-training.partial"
    if options.work and name == "continuity":
        work /= name  # its recordings are named as those for cover-ups are
    shared = {"work": work, "workers": options.workers, "say": say}
    if name == "removal":
        fills, written = train_fills(options.folder, settings, device=options.device, **shared)
        save = fills.save
        advice = f"{len(fills.test_scenes)} scenes were left unseen: use them with forge --unseen"
    elif name == "inpainting":
        inpainting, written = train_inpainting(
            options.folder, settings, device=options.device, **shared
        )
        advice, save = "Try it on real removals with scan", inpainting.save
    elif name == "continuity":
        continuity, written = train_continuity(
            options.folder, settings, device=options.device, **shared
        )
        advice, save = "Try it on other footage with forge --break", continuity.save
    else:
        cover_ups, written = train_cover_ups(options.folder, settings, **shared)
        found, edits = cover_ups.training["found"].get("hard", (0, 0))
        advice = f"It found {found} of {edits} hard edits in unseen scenes; try forge --cover"
        save = cover_ups.save
    with out.staging() as staged:
        save(staged)
    if options.work is None:
        for path in written:
            path.unlink(missing_ok=True)
        with suppress(OSError):  # it holds something else too
            work.rmdir()
    print(f"Wrote the {name} model to {printable(str(options.out))}. {advice} and evaluate.")
