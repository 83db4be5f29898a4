"""Write ``report/`` from a store."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.archive.pool import Pool
from lbp_torch.archive.store.results import Store
from lbp_torch.archive.worker import Failure
from lbp_torch.core.codec import from_json
from lbp_torch.core.results import Verdict
from lbp_torch.report.folders import report_folder
from lbp_torch.report.illustrate import Illustrate, Source, check_sources
from lbp_torch.report.layout import (
    INDEX_NAME,
    PICTURES_NAME,
    STATE_NAME,
    Drawn,
    page_name,
    picture_key,
)

OTHER_PAGES = 1000
# A style sheet of its own, so that a scan can mark a report of any size at once.
_OUT_OF_DATE = (
    'main::before { content: "A later scan has begun and has not finished, so this report may be '
    'out of date."; }\n'
)


def build_report(
    store: Store, pool: Pool, *, other_pages: int = OTHER_PAGES, only_if_changed: bool = False
) -> Path:
    """Every suspect file gets a page, and so do the ``other_pages`` that most need a look."""
    state = [store.revision, store.get("complete")]
    with report_folder(store.folder) as folder:
        if not (only_if_changed and store.get("reported") == state and folder.owns(INDEX_NAME)):
            is_whole = _write(store, pool, folder, other_pages)
            store.put("reported", state if is_whole else None)
        _mark(folder, current=True)
    return folder.path.absolute() / INDEX_NAME


def mark_report(scan: Path, *, current: bool) -> None:
    if (folder := report_folder(scan)).owns(STATE_NAME):
        with folder:
            _mark(folder, current=current)


def _mark(folder: OutputFolder, *, current: bool) -> None:
    with folder.staging() as staged:
        (staged / STATE_NAME).write_text("" if current else _OUT_OF_DATE)


def _write(store: Store, pool: Pool, folder: OutputFolder, other_pages: int) -> bool:
    """Return whether every picture could be drawn."""
    from lbp_torch.report.pages import copy_assets, file_page, overview  # Jinja is slow to import

    totals = store.totals()
    sources = check_sources(store.urgent(totals.verdict[Verdict.SUSPECT] + other_pages), pool)
    keys = {s.file.location: picture_key(s.file.result) for s in sources if s.file.result.findings}
    undrawn = {
        key: source
        for source in sources
        if source.state == "same"
        and (key := keys.get(source.file.location))
        and not folder.owns(f"pictures/{key}/{PICTURES_NAME}")
    }
    problems = _draw(undrawn, pool, folder)

    links: dict[Path, tuple[str, str | None]] = {}
    with folder.staging() as staged:
        (staged / "files").mkdir()
        for source in sources:
            file, key = source.file, keys.get(source.file.location)
            drawn = _drawn(folder, key) if key else []
            page = file_page(
                source,
                history=store.history.of_file(file.location),
                pictures=drawn,
                picture_folder=f"../pictures/{key}",
                problem=problems.get(key or ""),
            )
            links[file.location] = page_name(file.location), key if drawn else None
            (staged / "files" / f"{page_name(file.location)}.html").write_text(page, "utf-8")
        copy_assets(staged)
        (staged / INDEX_NAME).write_text(overview(store, totals, links), "utf-8")
    current = {*(page for page, _ in links.values()), *keys.values()}
    folder.remove(_stale(folder.names, current))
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


def _drawn(folder: OutputFolder, key: str) -> list[Drawn]:
    if not folder.owns(name := f"pictures/{key}/{PICTURES_NAME}"):
        return []
    return from_json(list[Drawn], json.loads((folder.path / name).read_bytes()))


def _stale(names: Iterable[str], current: set[str]) -> list[str]:
    nested = (name for name in names if "/" in name)
    return [name for name in nested if name.split("/")[1].removesuffix(".html") not in current]
