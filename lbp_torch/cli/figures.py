"""The tables that ``evaluate`` prints."""

from typing import Any

from rich.table import Table

from lbp_torch.cli.display import plain_console
from lbp_torch.core.settings import METHODS
from lbp_torch.report.wording import printable


def print_figures(record: dict[str, Any]) -> None:
    tables = {
        "methods": _removal,
        "cover_ups": _cover_ups,
        "copies": _copies,
        "breaks": _continuity,
        "splices": _splices,
    }
    for name, show in tables.items():
        if name in record:
            show(record[name])


def _removal(figures: dict[str, Any]) -> None:
    (first, own), *others = figures.items()
    untouched = Table("Method", "Untouched", "Clips", "Suspect", "Inconclusive", "Alarms per hour")
    for method, groups in figures.items():
        for name, values in groups["untouched"].items():
            if method == first or name == "all":
                untouched.add_row(
                    method,
                    printable(name),
                    str(values["clips"]),
                    _interval(values, "suspect", ".1%"),
                    f"{values['inconclusive']:.0%}",
                    _interval(values, "alarms_per_hour", ".0f"),
                )
    forged = Table("Forged", "Clips", "Suspect", "Precision", "Recall", "IoU", f"F1 {first}")
    for method, _ in others:
        forged.add_column(f"F1 {method}")
    for name, values in own["forged"].items():
        forged.add_row(
            printable(name),
            str(values["clips"]),
            _interval(values, "suspect", ".0%"),
            *(f"{values[measure]:.2f}" for measure in ("precision", "recall", "iou")),
            _interval(values, "f1", ".2f"),
            *(f"{groups['forged'][name]['f1']:.2f}" for _, groups in others),
        )
    console = plain_console()
    console.print(*(table for table in (untouched, forged) if table.rows))
    if own["auc"] is not None:
        areas = ", ".join(f"{method} {groups['auc']:.2f}" for method, groups in figures.items())
        console.print(f"File-level AUC: {areas}")


def _cover_ups(figures: dict[str, Any]) -> None:
    untouched = Table("Recordings", "Hours", "Suspect", "Inconclusive", "Alarms per hour")
    for values in figures["untouched"].values():
        untouched.add_row(
            f"{values['clips']} untouched",
            f"{values['hours']:.2f}",
            _interval(values, "suspect", ".1%"),
            _share(values["inconclusive"]),
            _interval(values, "alarms_per_hour", ".1f"),
        )
    keys = ("by_removal", "within_three_frames", "median_iou", "right_fill")
    forged = Table(
        "Cover-ups", "Files", "Found", "By removal", "Within 3 frames", "Box IoU", "Right fill"
    )
    for name, values in figures["forged"].items():
        shares = (_share(values[key]) for key in keys)
        forged.add_row(
            printable(name), str(values["clips"]), _interval(values, "found", ".0%"), *shares
        )
    plain_console().print(*(table for table in (untouched, forged) if table.rows))


def _copies(figures: dict[str, Any]) -> None:
    untouched = Table("Clone and timeline: untouched", "Clips", "Suspect", "Inconclusive")
    untouched.add_column("With a freeze or jump noted")
    for name, values in figures["untouched"].items():
        shares = (_share(values[key]) for key in ("inconclusive", "with_break_notes"))
        suspect = _interval(values, "suspect", ".1%")
        untouched.add_row(printable(name), str(values["clips"]), suspect, *shares)
    keys = ("found", "exact_source", "within_two_frames", "wrong_way_round", "f1")
    forged = Table("Forged", "Clips", *(key.replace("_", " ").capitalize() for key in keys))
    for name, values in figures["forged"].items():
        forged.add_row(printable(name), str(values["clips"]), *(_share(values[k]) for k in keys))
    plain_console().print(*(table for table in (untouched, forged) if table.rows))


def _continuity(figures: dict[str, Any]) -> None:
    untouched = Table(
        "Continuity: untouched", "Files", "Hours", "Suspect", "Inconclusive", "Encoded before"
    )
    for name, values in figures["untouched"].items():
        untouched.add_row(
            printable(name),
            str(values["clips"]),
            f"{values['hours']:.2f}",
            _interval(values, "suspect", ".1%"),
            *(_share(values[key]) for key in ("inconclusive", "reencoded")),
        )
    forged = Table("Breaks", "Edits", "Found", "Right event", "Within 1 frame", "By cue")
    for name, values in figures["forged"].items():
        forged.add_row(
            printable(name),
            str(values["edits"]),
            _interval(values, "found", ".0%"),
            *(_share(values[key]) for key in ("right_event", "within_one_frame")),
            ", ".join(f"{cue} {share:.0%}" for cue, share in values["cues"].items()),
        )
    console = plain_console()
    console.print(*(table for table in (untouched, forged) if table.rows))
    if lengths := figures["missing_frames"]:
        console.print(
            "Missing frames were given for {given:.0%} of the {cuts} cuts found. {holds_truth:.0%} "
            "of the ranges hold the truth; their median width is {median_width:.0%} of it.".format(
                **lengths
            )
        )


def _splices(figures: dict[str, Any]) -> None:
    table = Table("Splice", "Photos", "Suspect", "Inconclusive", "Right face")
    for fusion in METHODS:
        table.add_column(f"{fusion}: AUC, suspect")
    for name, values in figures.items():
        fusions = [values["fusions"][fusion] for fusion in METHODS]
        table.add_row(
            printable(name),
            str(values["clips"]),
            _interval(values, "suspect", ".1%"),
            *(_share(values[key]) for key in ("inconclusive", "right_face")),
            *(
                (f"{own['auc']:.2f}, " if own["auc"] else "") + _share(own["suspect"])
                for own in fusions
            ),
        )
    plain_console().print(table)
    if own := figures.get("spliced", {}).get("paper_protocol"):
        print(
            f"The paper's method, trained and tested within these {own['photos']} photos: "
            f"AUC {own['auc']:.2f}, accuracy {own['accuracy']:.0%}"
        )


def _share(value: float | None) -> str:
    return "" if value is None else f"{value:.0%}"


def _interval(values: dict[str, Any], name: str, style: str) -> str:
    low, high = values[f"{name}_interval"]
    return f"{values[name]:{style}} [{low:{style}}, {high:{style}}]"
