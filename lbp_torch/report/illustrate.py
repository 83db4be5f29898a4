"""The worker's task of drawing a file's pictures, and the checks that it is the right file."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from lbp_torch.archive.discovery import Stamp
from lbp_torch.archive.pool import Pool
from lbp_torch.archive.store import Listed
from lbp_torch.archive.tasks import LOADING, Identify, Identity
from lbp_torch.archive.worker import Failure, Progress

MOST_FINDINGS = 4
CLIP_RATE = 20
MANIFEST_NAME = "pictures.json"

Source = Literal["same", "changed", "missing"]


def picture_key(record: dict[str, Any]) -> str:
    """Name a folder by what its pictures show, so that no other result can ever claim it."""
    parts = [record[name] for name in ("sha256", "findings", "provenance")]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def check_sources(
    files: Iterable[Listed], pool: Pool
) -> Iterator[tuple[Listed, Source, Stamp | None]]:
    """Yield each file's state and present stamp. Only those whose stamp has changed are read."""
    doubtful = {}
    for file in files:
        try:
            stamp = Stamp.of(file.location.stat())
        except (OSError, ValueError):
            yield file, "missing", None
            continue
        if stamp == file.stamp or file.record["sha256"] is None:
            yield file, "same", stamp
        else:
            doubtful[file.location] = file
    for task, outcome in pool.each(Identify(location=path, is_media=True) for path in doubtful):
        file = doubtful[task.location]
        if not isinstance(outcome, Identity):
            yield file, "missing", None
        else:
            yield (
                file,
                "same" if outcome.sha256 == file.record["sha256"] else "changed",
                outcome.stamp,
            )


@dataclass(frozen=True, kw_only=True)
class Illustrate:
    location: Path
    stamp: Stamp | None
    record: dict[str, Any]
    evidence: bytes
    folder: Path

    def __call__(self, seat: int, progress: Progress) -> Failure | OSError | None:
        progress(LOADING)
        from lbp_torch.report.pictures import draw_findings

        partial = self.folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        try:
            partial.mkdir(parents=True)
            described = draw_findings(
                self.location, self.record, self.evidence, partial, lambda: progress(0)
            )
            if Stamp.of(self.location.stat()) != self.stamp:
                return Failure("The file changed while its pictures were drawn.")
            (partial / MANIFEST_NAME).write_text(json.dumps(described))
            shutil.rmtree(self.folder, ignore_errors=True)
            partial.rename(self.folder)
        except OSError as error:
            # The report can do without a source that has gone, but not with a full disk.
            return error if self.location.exists() else Failure("The file has gone.")
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return None
