"""The `splice` detector's wording and error rates."""

from lbp_torch.core.settings import METHODS
from lbp_torch.detectors.spec import DetectorSpec, ErrorRates, MapWording

SPECS = [
    DetectorSpec(
        name="splice",
        media=("video", "image"),
        features=(f"{__package__}.detector:FaceFeature",),
        conclude=f"{__package__}.detector:conclude",
        gpu_trial=f"{__package__}.gpu_trial:answers",
        takes_faces=True,
        method_setting="splice_method",
        model_methods=METHODS,
        title="Possible spliced-in person",
        innocent_causes=(
            "People who stand in different light, such as sun and shade, or by a window or a "
            "screen; one face out of focus or moving; make-up, a hat or a mask; a poster, a statue "
            "or a screen; a collage or a split screen; retouching, a frame, a screenshot, or a "
            "portrait mode. Skin tone is allowed for, but not perfectly."
        ),
        map=MapWording(
            name="Illuminant map",
            caption=(
                "The colour of the light as estimated for each small area; black where there is "
                "no estimate. Coloured surfaces mislead it, so compare skin only with skin."
            ),
        ),
        error_rates={
            "calibrated": ErrorRates(
                false_alarms="4 of 114 photos from an unseen source (95% interval: up to 9%)",
                found=(
                    "14 of 17 real splices from DSO-1; 64% of test composites, and 48% of "
                    "resized ones"
                ),
                caveat="Those are photos. What it finds in video has not been measured.",
            ),
            "paper": ErrorRates(
                false_alarms="2 of 114 photos",
                found="3% of test composites",
                caveat="With the paper's features alone, a finding is very weak evidence.",
            ),
        },
    )
]
