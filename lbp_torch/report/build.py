"""Write ``report/`` from a store."""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.archive.outputs.tables import write_tables
from lbp_torch.archive.pool import Pool
from lbp_torch.archive.store.results import Store
from lbp_torch.archive.store.reviews import Case
from lbp_torch.archive.worker import Failure
from lbp_torch.core.codec import from_json
from lbp_torch.core.results import Verdict
from lbp_torch.report.folders import holding_scan, report_folder
from lbp_torch.report.illustrate import Illustrate, Source, check_sources
from lbp_torch.report.layout import (
    ASSETS,
    CASE_NAME,
    INDEX_NAME,
    PICTURES_NAME,
    STATE_NAME,
    Drawn,
    page_name,
    picture_key,
)
from lbp_torch.report.listing import Listing, is_drawn

OTHER_PAGES = 1000
# A style sheet of its own, so that a scan can mark a report of any size at once.
_OUT_OF_DATE = (
    'main::before { content: "A later scan has begun and has not finished, so this report may be '
    'out of date."; }\n'
)


def build_report(
    store: Store, pool: Pool, *, other_pages: int = OTHER_PAGES, only_if_changed: bool = False
) -> Path:
    """Suspect and reviewed files get a page, and so do the ``other_pages`` that most need one."""
    state = [store.revision, store.get("complete"), store.reviews.revision]
    with report_folder(store.folder) as folder:
        if not (only_if_changed and store.get("reported") == state and folder.owns(INDEX_NAME)):
            is_whole = _write(store, pool, folder, other_pages)
            store.put("reported", state if is_whole else None)
        _mark(folder, current=True)
    return folder.path.absolute() / INDEX_NAME


def rebuild(
    scan: Path, pool: Pool, *, other_pages: int = OTHER_PAGES, case: Case | None = None
) -> Path:
    """Write a scan's tables and report again. Of ``case``, only what is filled in is taken."""
    with holding_scan(scan) as (out, store):
        if case:
            known = store.reviews.case
            name, examiner = case.name or known.name, case.examiner or known.examiner
            store.reviews.name_case(Case(name=name, examiner=examiner))
        write_tables(store, out)
        return build_report(store, pool, other_pages=other_pages)


def mark_report(scan: Path, *, current: bool) -> None:
    if (folder := report_folder(scan)).owns(STATE_NAME):
        with folder:
            _mark(folder, current=current)


def _mark(folder: OutputFolder, *, current: bool) -> None:
    with folder.staging() as staged:
        (staged / STATE_NAME).write_text("" if current else _OUT_OF_DATE)


def _write(store: Store, pool: Pool, folder: OutputFolder, other_pages: int) -> bool:
    """Return whether every picture could be drawn."""
    from lbp_torch.report import pages  # Jinja is slow to import
    from lbp_torch.report.rendering import TEMPLATES, write_page

    casework = pages.Casework.of(store)
    urgent = store.urgent(store.totals().verdict[Verdict.SUSPECT] + other_pages, or_any=True)
    files = {file.location: file for file in urgent}
    reviewed = map(store.file_at, {*casework.marks, *casework.examinations} - files.keys())
    files |= {file.location: file for file in reviewed if file}
    sources = check_sources(files.values(), pool)
    keys = {own: picture_key(file.result) for own, file in files.items() if is_drawn(file.result)}
    undrawn = {
        key: source
        for source in sources
        if source.state == "same"
        and (key := keys.get(source.file.location))
        and not folder.owns(f"pictures/{key}/{PICTURES_NAME}")
    }
    problems = _draw(undrawn, pool, folder)
    pictures = {key: drawn_in(folder, key) for key in keys.values()}
    drawn = {key for key, own in pictures.items() if own}
    changed = {source.file.location for source in sources if source.state == "changed"}

    with folder.staging() as staged:
        (staged / "files").mkdir()
        for source in sources:
            key = keys.get(source.file.location, "")
            page = pages.file_page(
                store, source, casework, pictures=pictures.get(key, []), problem=problems.get(key)
            )
            write_page(staged / "files" / f"{page_name(source.file.location)}.html", page)
        for name in ASSETS:
            shutil.copyfile(TEMPLATES / name, staged / name)
        write_page(
            staged / INDEX_NAME, pages.overview(store, Listing().rows(store, drawn, files, changed))
        )
        write_page(staged / CASE_NAME, pages.case_report(store, casework, drawn, changed))
    folder.remove(_stale(folder.names, {*map(page_name, files), *keys.values()}))
    return not problems


def _draw(undrawn: Mapping[str, Source], pool: Pool, folder: OutputFolder) -> dict[str, str]:
    """Return why pictures could not be drawn, by their key."""
    problems = {}
    with folder.scratch() as scratch:
        tasks = (
            Illustrate(
                location=source.file.location,
                stamp=source.stamp,
                analysis=source.file.analysis,
                folder=scratch / key / "pictures" / key,
            )
            for key, source in undrawn.items()
        )
        for task, outcome in pool.each(tasks):
            if isinstance(outcome, OSError):
                raise outcome
            if isinstance(outcome, Failure):
                problems[task.folder.name] = outcome.reason
            else:
                folder.publish(scratch / task.folder.name, last=PICTURES_NAME)
    return problems


def drawn_in(folder: OutputFolder, key: str) -> list[Drawn]:
    if not folder.owns(name := f"pictures/{key}/{PICTURES_NAME}"):
        return []
    return from_json(list[Drawn], json.loads((folder.path / name).read_bytes()))


def _stale(names: Iterable[str], current: set[str]) -> list[str]:
    nested = (name for name in names if "/" in name)
    return [name for name in nested if name.split("/")[1].removesuffix(".html") not in current]
