"""Write ``report/`` from a store."""

import hashlib
import json
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from lbp_torch.archive.output import REPORT_NAME, replacing, totals_of
from lbp_torch.archive.pool import Pool
from lbp_torch.archive.store import Listed, Store
from lbp_torch.archive.worker import Failure
from lbp_torch.core.results import Verdict
from lbp_torch.report.illustrate import MANIFEST_NAME, Illustrate, check_sources, picture_key

OTHER_PAGES = 1000
_OUR_NAMES = re.compile(r"[0-9a-f]{20}(\.html|\.partial)?")


def build_report(
    store: Store, pool: Pool, *, other_pages: int = OTHER_PAGES, only_if_changed: bool = False
) -> Path:
    """Every suspect file gets a page, and so do the ``other_pages`` that most need a look."""
    folder = store.folder.absolute() / REPORT_NAME
    index, pages, pictures = folder / "index.html", folder / "files", folder / "pictures"
    if only_if_changed and store.get("reported") == store.revision and index.exists():
        return index
    from lbp_torch.report.pages import copy_assets, file_page, overview

    totals = totals_of(store)
    urgent = store.listed(urgent=totals["verdict"][Verdict.SUSPECT] + other_pages)
    checked = list(check_sources(urgent, pool))
    pages.mkdir(parents=True, exist_ok=True)
    keys = {
        file.location: picture_key(file.record) for file, *_ in checked if file.record["findings"]
    }
    undrawn = {
        pictures / keys[file.location]: (file, stamp)
        for file, source, stamp in checked
        if source == "same"
        and file.location in keys
        and not (pictures / keys[file.location] / MANIFEST_NAME).exists()
    }
    tasks = (
        Illustrate(
            location=file.location,
            stamp=stamp,
            record=file.record,
            evidence=store.evidence(file.analysis),
            folder=target,
        )
        for target, (file, stamp) in undrawn.items()
    )
    problems: dict[str, str] = {}
    for task, outcome in pool.each(tasks):
        if isinstance(outcome, OSError):
            raise outcome
        if isinstance(outcome, Failure):
            problems[task.folder.name] = outcome.reason

    links: dict[Path, tuple[str, str | None]] = {}
    for file, source, _ in checked:
        key = keys.get(file.location)
        drawn = _manifest(pictures / key) if key else None
        page = file_page(
            file,
            scores=store.scores(file.analysis),
            made=store.made(file.analysis),
            source=source,
            pictures=drawn,
            picture_folder=f"../pictures/{key}",
            problem=problems.get(key or ""),
        )
        links[file.location] = _page_name(file), key if drawn else None
        (pages / f"{_page_name(file)}.html").write_text(page, "utf-8")
    copy_assets(folder)
    with replacing(index) as text:
        text.write(overview(store.listed(), totals, links))
    _remove_stale(pages, {name for name, _ in links.values()})
    _remove_stale(pictures, set(keys.values()))
    store.put("reported", None if problems else store.revision)
    return index


def _page_name(file: Listed) -> str:
    return hashlib.sha256(bytes(file.location)).hexdigest()[:20]


def _manifest(folder: Path) -> list[dict[str, Any]] | None:
    path = folder / MANIFEST_NAME
    return json.loads(path.read_bytes()) if path.exists() else None


def _remove_stale(folder: Path, current: Collection[str]) -> None:
    for path in folder.glob("*"):
        if _OUR_NAMES.fullmatch(path.name) and path.name.removesuffix(".html") not in current:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
