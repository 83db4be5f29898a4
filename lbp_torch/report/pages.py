"""The overview, a file's page and the case report. The review server shows the same ones."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from lbp_torch.archive.store.results import Store
from lbp_torch.archive.store.reviews import Examination, Mark, Review
from lbp_torch.archive.store.rows import Listed
from lbp_torch.core.results import Provenance
from lbp_torch.report.command import repeat_command
from lbp_torch.report.illustrate import Source
from lbp_torch.report.layout import (
    CLIP_RATE,
    DIFFERENCE_GAIN,
    MAX_DRAWN_FINDINGS,
    Drawn,
    picture_key,
)
from lbp_torch.report.listing import Rows, group_of
from lbp_torch.report.rendering import render

_MAX_CHANGES = 200


@dataclass(frozen=True)
class Casework:
    """What examiners have added, by each file's location."""

    marks: Mapping[Path, list[Mark]]
    examinations: Mapping[Path, list[Examination]]

    @classmethod
    def of(cls, store: Store) -> "Casework":
        return cls(store.reviews.marks(), store.reviews.examinations())

    def about(self, file: Listed, *, has_changed: bool = False) -> dict[str, Any]:
        result, again = file.result, self.examinations.get(file.location, [])
        return {
            "file": file,
            "record": result,
            "group": group_of(result),
            "review": Review.of(self.marks.get(file.location, []), result, has_changed=has_changed),
            "examinations": [own for own in again if own.result.sha256 == result.sha256],
        }


def overview(store: Store, rows: Rows, *, live: bool = False) -> Iterator[str]:
    changes = list(islice(store.history.losses(store.scan_number), _MAX_CHANGES))
    earlier = list(islice(store.history.earlier_losses(store.scan_number), _MAX_CHANGES))
    located = {change.path: store.location_of(change.path) for change in (*changes, *earlier)}
    return render(
        "index.html",
        live=live,
        case=store.reviews.case,
        counts=rows.counts,
        totals=store.totals(),
        made=store.made(),
        setups=store.setups(),
        changes=changes,
        earlier=earlier,
        pages={path: rows.pages[own] for path, own in located.items() if own in rows.pages},
        data=rows.data,
    )


def file_page(
    store: Store,
    source: Source,
    casework: Casework,
    *,
    pictures: Sequence[Drawn],
    problem: str | None = None,
    live: Mapping[str, Any] | None = None,
) -> Iterator[str]:
    """``live`` is what the review server's script needs."""
    file = source.file
    result = file.result
    result.scores = file.analysis.score_tracks
    return render(
        "file.html",
        **casework.about(file, has_changed=source.state == "changed"),
        live=live or False,
        case=store.reviews.case,
        streams=[result.of_stream(index) for index in (None, *result.other_streams)],
        name=Path(file.path).name,
        source=source.state,
        history=store.history.of_file(file.location),
        pictures=pictures,
        folder=f"../pictures/{picture_key(result)}",
        problem=problem,
        command=repeat_command(file.location, result.provenance),
        data={"rate": CLIP_RATE, **(live or {})},
        gain=DIFFERENCE_GAIN,
        max_drawn=MAX_DRAWN_FINDINGS,
    )


def case_report(
    store: Store, casework: Casework, drawn: set[str], changed: set[Path], *, live: bool = False
) -> Iterator[str]:
    """``changed`` holds the files that are known to differ from what was scanned."""
    setups: dict[str, tuple[int, Provenance]] = {}
    kinds: set[str] = set()

    def entries() -> Iterator[dict[str, Any]]:
        for file in store.listed():
            result = file.result
            name = json.dumps(result.provenance, sort_keys=True)
            number, _ = setups.setdefault(name, (len(setups) + 1, result.provenance))
            kinds.update(result.detectors)
            key = picture_key(result) if result.findings else None
            yield casework.about(file, has_changed=file.location in changed) | {
                "setup": number,
                "has_changed": file.location in changed,
                "folder": f"pictures/{key}" if key in drawn else None,
            }

    return render(
        "case.html",
        live=live,
        case=store.reviews.case,
        totals=store.totals(),
        made=store.made(),
        entries=entries(),
        setups=setups,  # which the entries fill before the page comes to them
        kinds=kinds,
        changes=list(store.changes()),
        skipped=store.skipped(),
        max_drawn=MAX_DRAWN_FINDINGS,
    )
