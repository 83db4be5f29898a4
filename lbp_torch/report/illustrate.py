"""The worker's task of drawing a file's pictures, and the checks that it is the right file."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.pool import Pool
from lbp_torch.archive.store.rows import Analysis, Listed
from lbp_torch.archive.tasks import Identify, Identity, Unsettled
from lbp_torch.archive.worker import LOADING, Failure, Progress
from lbp_torch.core.codec import to_json
from lbp_torch.core.errors import MediaError
from lbp_torch.report.layout import PICTURES_NAME


class Source(NamedTuple):
    """A scanned file as it is now."""

    file: Listed
    state: Literal["same", "changed", "missing"]
    stamp: Stamp | None = None


def check_sources(files: Iterable[Listed], pool: Pool) -> list[Source]:
    """Only the files whose stamp has changed are read."""
    sources, doubtful = [], {}
    for file in files:
        try:
            stamp = Stamp.of(file.location.stat())
        except (OSError, ValueError):
            sources.append(Source(file, "missing"))
            continue
        if stamp == file.stamp or file.result.sha256 is None:
            sources.append(Source(file, "same", stamp))
        else:
            doubtful[file.location] = file
    for task, outcome in pool.each(Identify(location=path, is_media=True) for path in doubtful):
        file = doubtful[task.location]
        if isinstance(outcome, Identity) and outcome.sha256 == file.result.sha256:
            sources.append(Source(file, "same", outcome.stamp))
        else:
            changed = isinstance(outcome, Identity | Unsettled)
            sources.append(Source(file, "changed" if changed else "missing"))
    return sources


@dataclass(frozen=True, kw_only=True)
class Illustrate:
    location: Path
    stamp: Stamp | None
    analysis: Analysis
    folder: Path

    def __call__(self, slot: int, progress: Progress) -> Failure | OSError | None:
        progress(LOADING)
        from lbp_torch.archive.store.evidence import unpack
        from lbp_torch.report.pictures import draw_findings

        result = unpack(self.analysis.result, self.analysis)
        try:
            self.folder.mkdir(parents=True)
            drawn = draw_findings(self.location, result, self.folder, lambda: progress(0))
            if Stamp.of(self.location.stat()) != self.stamp:
                return Failure("The file changed while its pictures were drawn.")
            (self.folder / PICTURES_NAME).write_text(json.dumps(to_json(drawn)))
        except MediaError as error:
            return Failure(str(error))
        except OSError as error:
            # The report can do without a source that has gone, but not with a full disk.
            return error if self.location.exists() else Failure("The file has gone.")
        return None
