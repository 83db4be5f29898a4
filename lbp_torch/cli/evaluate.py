"""``lbp-torch evaluate``."""

import argparse
from pathlib import Path
from typing import Any

from lbp_torch.cli.lab_options import add_workers, require_lab, say
from lbp_torch.cli.text import AddParser, comma_list, printable
from lbp_torch.settings import METHODS, SENSITIVITIES, Settings, SettingsError

_METHODS = (*METHODS, "hsu", "lin")


def add_parser(add: AddParser) -> None:
    summary = "Measure the removal methods on labelled footage."
    parser = add("evaluate", help=summary, description=summary)
    parser.set_defaults(run=run)
    option = parser.add_argument
    option("folder", type=Path, metavar="DIR", help="holds authentic/ and removed/")
    option("--out", type=Path, default="lbp-evaluation", metavar="DIR", help="default: %(default)s")
    option(
        "--methods",
        type=comma_list,
        default=_METHODS,
        metavar="LIST",
        help=f"default: {','.join(_METHODS)}",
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

    record = evaluate(
        options.folder,
        options.out,
        methods=options.methods,
        settings=Settings(model=options.model, sensitivity=options.sensitivity),
        device=options.device,
        workers=options.workers,
        say=say,
    )
    _print_tables(record["methods"])
    for name, reason in record["skipped"].items():
        print(printable(f"Left out of the figures: {name}: {reason}"))
    print(f"Brackets hold 95% intervals. All figures and plots: {printable(str(options.out))}")
    return 3 if record["skipped"] else 0


def _print_tables(figures: dict[str, Any]) -> None:
    from rich.table import Table

    from lbp_torch.cli.display import plain_console

    def interval(values: dict[str, Any], name: str, style: str) -> str:
        low, high = values[f"{name}_interval"]
        return f"{values[name]:{style}} [{low:{style}}, {high:{style}}]"

    (first, own), *others = figures.items()
    untouched = Table("Method", "Untouched", "Clips", "Suspect", "Inconclusive", "Alarms per hour")
    for method, groups in figures.items():
        for name, values in groups["untouched"].items():
            if method == first or name == "all":
                untouched.add_row(
                    method,
                    printable(name),
                    str(values["clips"]),
                    interval(values, "suspect", ".1%"),
                    f"{values['inconclusive']:.0%}",
                    interval(values, "alarms_per_hour", ".0f"),
                )
    forged = Table("Forged", "Clips", "Suspect", "Precision", "Recall", "IoU", f"F1 {first}")
    for method, _ in others:
        forged.add_column(f"F1 {method}")
    for name, values in own["forged"].items():
        forged.add_row(
            printable(name),
            str(values["clips"]),
            interval(values, "suspect", ".0%"),
            *(f"{values[measure]:.2f}" for measure in ("precision", "recall", "iou")),
            interval(values, "f1", ".2f"),
            *(f"{groups['forged'][name]['f1']:.2f}" for _, groups in others),
        )
    console = plain_console()
    console.print(*(table for table in (untouched, forged) if table.rows))
    if own["auc"] is not None:
        areas = ", ".join(f"{method} {groups['auc']:.2f}" for method, groups in figures.items())
        console.print(f"File-level AUC: {areas}")
