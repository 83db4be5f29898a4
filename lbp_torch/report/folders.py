"""Take hold of a scan's folder, after every check that could refuse it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lbp_torch.archive.outputs.folder import OutputFolder
from lbp_torch.archive.outputs.released import released_report, released_tables
from lbp_torch.archive.outputs.tables import TABLE_NAMES, TOTALS_NAME
from lbp_torch.archive.store.opening import open_store, require_store
from lbp_torch.archive.store.results import Store
from lbp_torch.report.layout import ASSETS, CASE_NAME, INDEX_NAME, REPORT_NAME, STATE_NAME


def report_folder(scan: Path) -> OutputFolder:
    """It has a manifest of its own, because it is handed on by itself."""
    return OutputFolder(scan / REPORT_NAME, recognise=released_report, keep_in=scan)


@contextmanager
def holding_scan(
    folder: Path, *, create: bool = False, will_mend: bool = False
) -> Iterator[tuple[OutputFolder, Store]]:
    out, report = OutputFolder(folder, recognise=released_tables), report_folder(folder)
    require_store(folder, may_create=create)
    out.check([*TABLE_NAMES, TOTALS_NAME])
    pages = [name for name in report.names if name.startswith("files/")]
    report.check(
        [INDEX_NAME, CASE_NAME, STATE_NAME, *ASSETS, *pages, "files/a page", "pictures/a picture"]
    )
    with out, open_store(folder, create=create) as store:
        store.retire(store.check(will_mend=will_mend))
        yield out, store
