"""The wording and error rates of `clone` and `timeline`, which share one search."""

from lbp_torch.detectors.spec import DetectorSpec, ErrorRates

_SEARCH = (f"{__package__}.feature:CopyFeature",)
_LOOKALIKES = "and 0 of 564 with innocent look-alikes"
_SHORT_CLIPS = "The test clips were short."

SPECS = [
    DetectorSpec(
        name="clone",
        features=_SEARCH,
        conclude=f"{__package__}.feature:conclude_clones",
        gpu_trial=f"{__package__}.gpu_trial:answers",
        title="Region that repeats other frames",
        innocent_causes=(
            "A screen in view that replays something; a door, barrier or machine that moves twice "
            "in just the same way; an animated overlay; picture-in-picture with a delay; a camera "
            "that patrols, or moves over a regular pattern."
        ),
        error_rates={
            "calibrated": ErrorRates(
                false_alarms=f"0 of 95 clips (95% interval: up to 4%), {_LOOKALIKES}",
                found="70% to 94% of copies, by quality (70% at CRF 23); 3 of 3 from REWIND",
                caveat=_SHORT_CLIPS,
            )
        },
    ),
    DetectorSpec(
        name="timeline",
        features=_SEARCH,
        conclude=f"{__package__}.feature:conclude_timeline",
        title="Repeated run of frames",
        innocent_causes=(
            "A replay or a repeated title in an edited programme; a recorder that joins "
            "overlapping segments or repeats its pre-event buffer; a stream that rewinds after a "
            "stall; a camera that patrols an empty scene."
        ),
        whole_picture=True,
        error_rates={
            "calibrated": ErrorRates(
                false_alarms=f"0 of 95 clips (95% interval: up to 4%), {_LOOKALIKES}",
                found="91% of repeated runs",
                caveat=_SHORT_CLIPS,
            )
        },
    ),
]
