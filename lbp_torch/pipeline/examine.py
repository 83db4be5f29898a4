"""Take a file's streams through the survey and step 3, the second look, to their results."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Result, Status
from lbp_torch.detectors.protocol import Report, Scope
from lbp_torch.media.frames import Frame, ReadLog
from lbp_torch.pipeline.decide import combine_streams, decide, is_too_short
from lbp_torch.pipeline.helpers import Helpers
from lbp_torch.pipeline.loaded import Loaded
from lbp_torch.pipeline.scope import check_fits, for_other_stream
from lbp_torch.pipeline.sources import Material, Source
from lbp_torch.pipeline.survey import Surveyor, split

Progress = Callable[[float], None]
"""Told the share of a file that is done: at every frame, and now and then after the last."""


class Examined(NamedTuple):
    result: Result
    needs_cpu: bool
    decoder: str


@dataclass(frozen=True, kw_only=True)
class Examiner:
    detectors: Loaded
    scope: Scope = field(default_factory=Scope)
    batch_size: int | None = None
    segments_per_span: int | None = None
    """By default a stream is one span, and no frame is decoded twice."""
    helpers: Helpers | None = None

    def examine(self, material: Material, progress: Progress = lambda _: None) -> Examined:
        parts: list[Examined] = []

        def overall(share: float) -> None:
            progress((len(parts) + share) / len(material.sources))

        for source in material.sources:
            scope = for_other_stream(self.scope) if parts else self.scope
            try:
                parts.append(self._stream(source, scope, overall))
            except MediaError as error:
                parts.append(unexamined(error, source.read(source.span).log))
            if parts[0].result.status == Status.REFUSED:
                return parts[0]
        result = combine_streams(material, [part.result for part in parts])
        return Examined(result, any(part.needs_cpu for part in parts), parts[0].decoder)

    def _stream(self, source: Source, scope: Scope, progress: Progress) -> Examined:
        start, stop = source.span.start, source.span.stop or source.frame_count
        scope = replace(scope, start_frame=start, frame_count=min(stop, source.frame_count) - start)
        features = self.detectors.features_for(source.media)
        mergers = {name: feature.merger(scope) for name, feature in features.items()}
        surveyor = Surveyor(
            features=features,
            scope=scope,
            device=self.detectors.device,
            batch_size=self.batch_size,
            watch=partial(_watch, scope, progress),
            reads_ahead=self.helpers is not None,
        )

        def merge(name: str, evidence: Any) -> None:
            mergers[name].add(evidence)

        with self.helpers.relayed(merge) if self.helpers else nullcontext(merge) as sink:
            spans = split(source, self.segments_per_span)
            log, *later = [surveyor.survey(source, span, sink) for span in spans]
        for other in later:
            log.extend(other)

        reports: dict[str, Report] = {}
        if not is_too_short(source, log):
            summaries = {name: merger.finish(log.frames) for name, merger in mergers.items()}
            look = replace(source, alive=partial(progress, 1.0))
            reports = self._reports(
                replace(look, map=self.helpers.map) if self.helpers else look, summaries
            )
        result = decide(source, log, self.detectors.specs, reports)
        return Examined(result, any(r.needs_cpu for r in reports.values()), log.read.decoder)

    def _reports(self, look: Source, summaries: Mapping[str, Any]) -> dict[str, Report]:
        specs = [spec for spec in self.detectors.specs if look.media in spec.media]

        def conclude(features: tuple[str, ...]) -> dict[str, Report]:
            own = [summaries[name] for name in features]
            return {
                s.name: resolve_name(s.conclude)(*own, look)
                for s in specs
                if s.features == features
            }

        # Detectors with the same features share their second look.
        jobs = [partial(conclude, own) for own in dict.fromkeys(spec.features for spec in specs)]
        groups = ChainMap(*(self.helpers.each(jobs) if self.helpers else [job() for job in jobs]))
        return {spec.name: groups[spec.name] for spec in specs}


def unexamined(error: MediaError, log: ReadLog) -> Examined:
    result = Result(path=None, media=log.media, status=error.status, reasons=[str(error)])
    return Examined(result, needs_cpu=False, decoder=log.decoder)


def _watch(scope: Scope, progress: Progress, frame: Frame) -> None:
    if not (done := frame.number - scope.start_frame):
        check_fits(scope, frame.geometry)
    progress(done / max(scope.frame_count, done, 1))
