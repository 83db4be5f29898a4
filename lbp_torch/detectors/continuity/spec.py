"""The `continuity` detector's wording and error rates."""

from lbp_torch.core.settings import METHODS
from lbp_torch.detectors.spec import DetectorSpec, ErrorRates

SPECS = [
    DetectorSpec(
        name="continuity",
        features=(f"{__package__}.decision:continuity_feature",),
        conclude=f"{__package__}.decision:conclude",
        model_methods=METHODS,
        title="Break in the recording's time",
        innocent_causes=(
            "A recorder that pauses until something moves, or restarts; a relay that stalls or "
            "loses frames; an export that joins segments; a switch to another camera and back; a "
            "film's own cuts and slow motion; a motorised camera that changes its speed."
        ),
        whole_picture=True,
        shows_joins=True,
        plots={
            "motion": "How fast the picture changes",
            "jump": "Change that the frames around do not explain",
            "rhythm": "The pulse of an earlier encoder's key frames",
            "clock": "The clock's ticks",
            "packet_size": "Each frame's size in the file",
        },
        error_rates={
            "calibrated": ErrorRates(
                false_alarms=(
                    "1 of 106 (95% interval: up to 5%), and 6 of 26 simulated triggered recorders"
                ),
                found=(
                    "93% of FFmpeg cuts of a second or more over action, 64% of cuts of 10 frames, "
                    "75% of double speed, and all freezes and other cameras; fewer of a harder set"
                ),
                caveat="That is 25 minutes of untouched footage, on which it was also calibrated.",
            )
        },
    )
]
