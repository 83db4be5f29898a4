"""``lbp-torch evaluate``."""

import argparse
from pathlib import Path

from lbp_torch.cli.lab_options import add_workers, require_lab, say
from lbp_torch.cli.text import AddParser, comma_list
from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import METHODS, SENSITIVITIES
from lbp_torch.lab.suites import detectors_for
from lbp_torch.pipeline.options import make_settings
from lbp_torch.report.wording import printable

_METHODS = (*METHODS, "hsu", "lin")


def add_parser(add: AddParser) -> None:
    summary = "Measure the detectors on labelled footage."
    parser = add("evaluate", help=summary, description=summary)
    parser.set_defaults(run=run)
    option = parser.add_argument
    option("folder", type=Path, metavar="DIR", help="laid out as forge writes it")
    option(
        "--detectors",
        type=comma_list,
        metavar="LIST",
        help="default: those for which the folder has forgeries",
    )
    option("--out", type=Path, default="lbp-evaluation", metavar="DIR", help="default: %(default)s")
    option(
        "--methods",
        type=comma_list,
        default=_METHODS,
        metavar="LIST",
        help=f"for removal; default: {','.join(_METHODS)}",
    )
    option("--model", metavar="DIR", help="what train wrote; default: the shipped model")
    option("--sensitivity", choices=SENSITIVITIES, default="normal", help="default: %(default)s")
    option("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    add_workers(parser)


def run(options: argparse.Namespace) -> int:
    if not options.methods or not set(options.methods) <= set(_METHODS):
        raise SettingsError(f"--methods takes some of {', '.join(_METHODS)}")
    require_lab()
    from lbp_torch.lab.evaluate import evaluate
    from lbp_torch.lab.evaluation import Evaluation

    detectors = options.detectors or detectors_for(options.folder)
    asked = Evaluation(
        folder=options.folder,
        out=options.out,
        methods=options.methods,
        settings=make_settings(
            detectors=detectors, model=options.model, sensitivity=options.sensitivity
        ),
        device=options.device,
        workers=options.workers,
        say=say,
    )
    record = evaluate(asked)
    from lbp_torch.cli.figures import print_figures

    print_figures(record)
    for name, reason in record["skipped"].items():
        print(printable(f"Left out of the figures: {name}: {reason}"))
    print(f"Brackets hold 95% intervals. All figures and plots: {printable(str(options.out))}")
    return 3 if record["skipped"] else 0
