"""``lbp-torch train``."""

import argparse
import shutil
from pathlib import Path

from lbp_torch.cli.lab_options import add_workers, require_lab, say
from lbp_torch.cli.text import AddParser, positive_int, printable, whole_number
from lbp_torch.settings import TrainingSettings

_WORK_FOLDER = "removal-training.partial"


def add_parser(add: AddParser) -> None:
    summary = "Train and calibrate a removal model on a folder of footage."
    parser = add("train", help=summary, description=summary)
    parser.set_defaults(run=run)
    option, defaults = parser.add_argument, TrainingSettings()
    option(
        "folder",
        type=Path,
        metavar="DIR",
        help="holds authentic/, and perhaps removed/ and silhouettes/",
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
    require_lab()
    from lbp_torch.lab.train import train

    settings = TrainingSettings(
        seed=options.seed,
        variants=options.variants,
        iterations=options.iterations,
        same_scene=tuple(map(tuple, options.same_scene)),
    )
    work = options.work or options.out / _WORK_FOLDER
    model = train(
        options.folder,
        options.out,
        settings,
        work=work,
        device=options.device,
        workers=options.workers,
        say=say,
    )
    if options.work is None:
        shutil.rmtree(work)
    print(
        f"Wrote the model to {printable(str(options.out))}. {len(model.test_scenes)} scenes were "
        "left unseen: measure it on them with forge --unseen and evaluate before relying on it."
    )
    return 0
