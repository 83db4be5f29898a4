"""A whole detector, which the tests drop into a copy of the package as ``flash/spec.py``."""

from dataclasses import dataclass, field

from lbp_torch.core.results import DetectorResult, Finding, Verdict
from lbp_torch.core.spans import Span
from lbp_torch.detectors.spec import DetectorSpec, ErrorRates, OptionGroup


@dataclass(frozen=True)
class FlashOptions:
    flash_level: int = field(default=255, metadata={"help": "the brightness of a flash"})


class Flashes:
    """It is its own feature, survey and merger."""

    def __init__(self, settings, device):
        self.level, self.found = settings.option(FlashOptions).flash_level, []

    def survey(self, scope):
        return self

    def merger(self, scope):
        self.found = []
        return self

    def prime(self, batch):
        pass

    def update(self, batch):
        bright = (batch.luma.amin((1, 2)) >= self.level).nonzero()[:, 0].tolist()
        return [(batch.start_frame + index, batch.codings[index]) for index in bright]

    def add(self, evidence):
        self.found.append((evidence[0], len(evidence[1].side_data.block_qp())))

    def finish(self, frame_count=None):
        return [] if frame_count is None else tuple(self.found)


def conclude(flashes, look):
    from lbp_torch.detectors.protocol import Report

    findings = [
        Finding(
            kind="flash",
            score=0.9,
            start_frame=frame.number,
            end_frame=frame.number,
            start_seconds=frame.seconds,
            end_seconds=frame.seconds,
            box=(0, 0, frame.geometry.width, frame.geometry.height),
            explanation=f"{frame.coding.picture_type} frame, white {frame.colour().min() > 240}.",
        )
        for number, quantisers in flashes
        for frame in look.frames(Span(number, number + 1))
        if quantisers
    ]
    verdict = Verdict.SUSPECT if findings else Verdict.NO_EVIDENCE
    return Report(outcome=DetectorResult(verdict=verdict, coverage=1.0), findings=findings)


SPECS = [
    DetectorSpec(
        name="flash",
        features=(f"{__name__}:Flashes",),
        conclude=f"{__name__}:conclude",
        side_data=True,
        options=OptionGroup(keyword="flash", title="flashes", kind=FlashOptions),
        title="Blinding flash",
        innocent_causes="Lightning.",
        error_rates={"calibrated": ErrorRates(false_alarms="0 of 1 clip", found="1 of 1 flash")},
    )
]
