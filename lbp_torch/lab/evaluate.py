"""Measure the detectors on a labelled folder, and write the figures."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.model_paths import MODEL_NAMES, model_folder
from lbp_torch.detectors.splice.pairs import FUSIONS
from lbp_torch.lab.copies.trials import run_copy_trial, summarise_copies
from lbp_torch.lab.dataset import Clip, read_dataset
from lbp_torch.lab.metrics import FAMILIES, kilobits, summarise
from lbp_torch.lab.plots import plot_bitrates, plot_roc
from lbp_torch.lab.removal.trials import run_trials
from lbp_torch.lab.splices.photos import Labelled, photos_in, read_labelled
from lbp_torch.lab.splices.trials import run_photo_trial, summarise_photos
from lbp_torch.lab.workers import run_jobs
from lbp_torch.runtime.analyzer import Analyzer

Case = TypeVar("Case", Clip, Labelled)
Outcome = TypeVar("Outcome")


@dataclass(kw_only=True)
class Evaluation:
    folder: Path
    out: Path
    settings: Settings
    methods: Sequence[str]
    device: str
    workers: int
    say: Callable[[str], None]
    skipped: dict[str, str] = field(default_factory=dict)

    def run(self) -> dict[str, Any]:
        """Write a line per clip, ``figures.json`` and the plots. Returns what the second holds."""
        analyzer, detectors = Analyzer(self.settings, device=self.device), self.settings.detectors
        self.device = str(analyzer.device)
        record: dict[str, Any] = {"provenance": analyzer.provenance, "skipped": self.skipped}
        if "removal" in detectors:
            record["methods"] = self._removal()
        if repeats := tuple(name for name in detectors if name in ("clone", "timeline")):
            record["copies"] = self._copies(repeats)
        if model := analyzer.resources.splice_model:
            record["splices"] = self._splices(model.training["sources"])
        (self.out / "figures.json").write_text(json.dumps(record, indent=1) + "\n")
        return record

    def _removal(self) -> dict[str, Any]:
        settings = self._only(("removal",))
        work = partial(run_trials, settings, self.device, self.methods)
        trials = [trial for own in self._each(work, read_dataset(self.folder)) for trial in own]
        self._write("clips.jsonl", trials)
        by_method = {method: [t for t in trials if t.method == method] for method in self.methods}
        figures = {method: summarise(own) for method, own in by_method.items()}
        curves = {
            method: ([t.tool is not None for t in own], [t.score for t in own])
            for method, own in by_method.items()
        }
        self._plot_roc("roc.png", curves)
        (self.out / "bitrate.png").unlink(missing_ok=True)
        if any(kilobits(t) and t.tool in FAMILIES for t in trials):
            plot_bitrates(by_method, self.out / "bitrate.png")
        return figures

    def _copies(self, detectors: tuple[str, ...]) -> dict[str, Any]:
        work = partial(run_copy_trial, self._only(detectors), self.device)
        trials = list(self._each(work, read_dataset(self.folder, ("cloned", "retimed"))))
        self._write("copies.jsonl", trials)
        return summarise_copies(trials)

    def _splices(self, trained_on: Sequence[str]) -> dict[str, Any]:
        groups = photos_in(self.folder / "groups")
        photos = read_labelled(self.folder) + [
            Labelled(path=path, kind="authentic")
            for path in groups
            if path.parent.name not in trained_on
        ]
        if not photos:
            raise SettingsError(f"found no photos to measure in {self.folder}")
        work = partial(run_photo_trial, self._only(("splice",)), self.device)
        trials = list(self._each(work, photos))
        self._write("photos.jsonl", trials)
        plain = [trial for trial in trials if trial.kind != "control"]
        labels = [trial.kind == "spliced" for trial in plain]
        self._plot_roc(
            "splice-roc.png", {f: (labels, [t.scores[f] for t in plain]) for f in FUSIONS}
        )
        return summarise_photos(trials)

    def _only(self, detectors: tuple[str, ...]) -> Settings:
        given = self.settings.model
        own = {name: model_folder(given, name) for name in detectors if name in MODEL_NAMES}
        uses_given = given is not None and Path(given) in own.values()
        return replace(self.settings, detectors=detectors, model=given if uses_given else None)

    def _plot_roc(self, name: str, curves: dict[str, tuple[list[bool], list[float]]]) -> None:
        (self.out / name).unlink(missing_ok=True)
        if all(len(set(labels)) == 2 for labels, _ in curves.values()):
            plot_roc(curves, self.out / name)

    def _each(
        self, work: Callable[[Case], Outcome | str], clips: Sequence[Case]
    ) -> Iterator[Outcome]:
        self.out.mkdir(parents=True, exist_ok=True)
        outcomes = run_jobs(work, clips, self.workers)
        for done, (clip, outcome) in enumerate(zip(clips, outcomes, strict=True), 1):
            if isinstance(outcome, str):
                self.skipped[clip.name] = outcome
            else:
                yield outcome
            self.say(f"{done}/{len(clips)}: {clip.name}")

    def _write(self, name: str, trials: Sequence[Any]) -> None:
        (self.out / name).write_text("".join(json.dumps(asdict(t)) + "\n" for t in trials))
