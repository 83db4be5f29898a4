"""Take a file's streams through the survey and step 3, the second look, to their results."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Result, Status
from lbp_torch.detectors import offload
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.spec import DetectorSpec
from lbp_torch.media.frames import Frame, ReadLog
from lbp_torch.pipeline.decide import combine_streams, decide, is_too_short
from lbp_torch.pipeline.forks import ForkError
from lbp_torch.pipeline.frame_log import FrameLog
from lbp_torch.pipeline.helpers import Concluded, Helpers, can_share
from lbp_torch.pipeline.loaded import Loaded
from lbp_torch.pipeline.scope import check_fits, for_other_stream
from lbp_torch.pipeline.sources import Material, Source
from lbp_torch.pipeline.survey import Sink, Surveyor

_log = logging.getLogger(__name__)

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
    cores: int = 1
    """With more, it forks. So the process must be on Linux, with one thread and no CUDA."""

    def examine(self, material: Material, progress: Progress = lambda _: None) -> Examined:
        parts: list[Examined] = []

        def overall(share: float) -> None:
            progress((len(parts) + share) / len(material.sources))

        for source in material.sources:
            scope = for_other_stream(self.scope) if parts else self.scope
            try:
                with offload.using(self.detectors.gpu):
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
        specs = [spec for spec in self.detectors.specs if source.media in spec.media]
        surveyor = Surveyor(
            features=self.detectors.features_for(source.media),
            scope=scope,
            device=self.detectors.device,
            batch_size=self.batch_size,
            watch=partial(_check_first, scope),
            reads_ahead=offload.has_gpu(),  # to decode while a step is away
        )

        def counted(frames: int) -> None:
            progress(frames / max(scope.frame_count, frames, 1))

        def watch(frame: Frame) -> None:
            surveyor.watch(frame)
            counted(frame.number - start)

        def pour(sink: Sink) -> FrameLog:
            return replace(surveyor, watch=watch).survey(source, source.span, sink)

        log, reports = self._with_helpers(source, surveyor, specs, counted) or _conclude(
            surveyor, specs, pour, replace(source, alive=partial(progress, 1.0))
        )
        reports = {spec.name: reports[spec.name] for spec in specs if reports}
        result = decide(source, log, self.detectors.specs, reports)
        return Examined(result, any(r.needs_cpu for r in reports.values()), log.read.decoder)

    def _with_helpers(
        self,
        source: Source,
        surveyor: Surveyor,
        specs: Sequence[DetectorSpec],
        progress: Callable[[int], None],
    ) -> Concluded | None:
        if self.cores < 2 or not specs or not can_share(source, surveyor.scope.frame_count):
            return None
        # Detectors with the same features share their second look.
        concluders = {
            group: partial(_conclude, surveyor, [s for s in specs if s.features == group])
            for group in dict.fromkeys(spec.features for spec in specs)
        }
        try:
            return Helpers(self.cores, source, surveyor, concluders, progress).run()
        except (ForkError, OSError) as error:
            _log.warning("A helper stopped (%s), so one process examines the file.", error)
            return None


def _conclude(
    surveyor: Surveyor,
    specs: Sequence[DetectorSpec],
    pour: Callable[[Sink], FrameLog],
    look: Source,
) -> Concluded:
    needed = {name for spec in specs for name in spec.features}
    mergers = {name: surveyor.features[name].merger(surveyor.scope) for name in needed}
    log = pour(lambda name, evidence: mergers[name].add(evidence))
    if is_too_short(look, log):
        return log, {}
    summaries = {name: mergers.pop(name).finish(log.frames) for name in needed}
    return log, {
        spec.name: resolve_name(spec.conclude)(*(summaries[name] for name in spec.features), look)
        for spec in specs
    }


def unexamined(error: MediaError, log: ReadLog) -> Examined:
    result = Result(path=None, media=log.media, status=error.status, reasons=[str(error)])
    return Examined(result, needs_cpu=False, decoder=log.decoder)


def _check_first(scope: Scope, frame: Frame) -> None:
    if frame.number == scope.start_frame:
        check_fits(scope, frame.geometry)
