"""Whole scans with a stand-in for the analysis, so that no worker has to start."""

import csv
import json
from pathlib import Path

import lbp_torch
from lbp_torch.archive.locations import Stamp
from lbp_torch.archive.store.rows import Analysis
from lbp_torch.archive.tasks import Identify, Unsettled
from lbp_torch.core.results import Result, Status, Verdict
from lbp_torch.pipeline.provenance import provenance_of


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def snapshot(folder="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


class Archive:
    """Scans `in`, and records which files were read and which analysed."""

    def __init__(self):
        self.hashed, self.analysed, self.meddle = [], [], lambda path: None
        self.out = Path("out")

    def scan(self, *paths, workers=2, **options):
        self.hashed.clear()
        self.analysed.clear()
        self.out = Path(options.setdefault("out", self.out))
        lbp_torch.scan_archive(paths or "in", workers=workers, **options)
        return self.records

    @property
    def records(self):
        lines = (self.out / "results.jsonl").read_text().splitlines()
        return {record["path"]: record for record in map(json.loads, lines)}

    @property
    def totals(self):
        return json.loads((self.out / "totals.json").read_text())

    @property
    def changes(self):
        return [(row["path"], row["change"]) for row in self.table("changes.csv")]

    @property
    def skipped(self):
        return {row["path"]: row["reason"] for row in self.table("skipped.csv")}

    def table(self, name):
        with (self.out / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def run(self, task, progress):
        if isinstance(task, Identify):
            self.hashed.append(task.location.name)
            return task(0, progress)
        self.analysed.append(task.location.name)
        if outcome := self.meddle(task.location):
            return outcome
        if not task.location.exists() or Stamp.of(task.location.stat()) != task.identity.stamp:
            return Unsettled()
        result = Result(
            path=None,
            sha256=task.identity.sha256,
            status=Status.OK,
            verdict=Verdict.NO_EVIDENCE,
            frames=task.identity.stamp.size,
            duration_seconds=1800.0,
            provenance=provenance_of(task.setup.settings),
        )
        return Analysis.bare(result)

    def wait_until_ready(self):
        pass

    close = wait_until_ready


class InProcess:
    """Does a worker's tasks for real, with no process to start."""

    def run(self, task, progress):
        return task(0, progress)

    def wait_until_ready(self):
        pass

    close = wait_until_ready
