"""The overview's rows. A result is summed up once, however often they are asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from lbp_torch.archive.locations import as_path
from lbp_torch.archive.store.results import Store
from lbp_torch.archive.store.reviews import Review
from lbp_torch.core.results import Result, Status
from lbp_torch.report import texts
from lbp_torch.report.layout import page_name, picture_key
from lbp_torch.report.wording import printable, where_or_why

GROUPS = ("suspect", "inconclusive", "not_examined", "no_evidence")


def group_of(result: Result) -> str:
    examined = result.status in (Status.OK, Status.PARTIAL)
    return str(result.verdict) if examined else "not_examined"


class _Brief(NamedTuple):
    group: int
    score: float
    status: str
    kinds: str
    detail: str
    pictures: str | None


class Rows(NamedTuple):
    data: dict[str, Any]
    """For ``overview.js``."""
    counts: dict[str, int]
    pages: dict[bytes, str]
    """By location, of the files that have one."""


@dataclass
class Listing:
    _briefs: dict[int, _Brief] = field(default_factory=dict)
    _files: dict[tuple[bytes, bytes], tuple[str, str]] = field(default_factory=dict)

    def rows(
        self, store: Store, drawn: set[str], paged: Mapping[Path, object] | None, changed: set[Path]
    ) -> Rows:
        """``drawn`` names the picture folders. With no ``paged``, every file has a page."""
        marks = {bytes(location): own for location, own in store.reviews.marks().items()}
        wanted = None if paged is None else set(map(bytes, paged))
        rows, counts, pages = [], [0] * len(GROUPS), {}
        details: dict[str, int] = {}  # most files share their reason with many others
        entries = store.entries()
        for number, analysis in store.analyses({own[2] for own in entries} - self._briefs.keys()):
            self._briefs[number] = _brief(analysis.result)
        for path, location, number in entries:
            if (brief := self._briefs.get(number)) is None:
                continue  # a running scan has just replaced it
            if (names := self._files.get((path, location))) is None:
                names = printable(str(as_path(path))), page_name(location)
                self._files[path, location] = names
            review = ""
            if location in marks:
                result, has_changed = store.analysis(number).result, as_path(location) in changed
                review = Review.of(marks[location], result, has_changed=has_changed).state
            row = [names[0], *brief[:4], details.setdefault(brief.detail, len(details)), review]
            if wanted is None or location in wanted:
                pages[location] = names[1]
                row += [names[1], brief.pictures] if brief.pictures in drawn else [names[1]]
            counts[brief.group] += 1
            rows.append(row)
        data = {
            "rows": rows,
            "details": list(details),
            "groups": [[group, texts.GROUPS[group]] for group in GROUPS],
            "reviews": texts.REVIEWS,
        }
        return Rows(data, dict(zip(GROUPS, counts, strict=True)), pages)


def is_drawn(result: Result) -> bool:
    """The report holds no frame of a file that needs no look."""
    return bool(result.findings or (result.frames and group_of(result) == "inconclusive"))


def _brief(result: Result) -> _Brief:
    detail = printable(where_or_why(result))
    if not detail and result.notes:
        detail = f"Noted: {', '.join(sorted({n.kind.replace('_', ' ') for n in result.notes}))}"
    return _Brief(
        group=GROUPS.index(group_of(result)),
        score=result.score,
        status="" if result.status == Status.OK else result.status.replace("_", " "),
        kinds=" ".join(sorted({finding.kind for finding in result.findings})),
        detail=detail,
        pictures=picture_key(result) if is_drawn(result) else None,
    )
