"""The `removal` detector's options, wording and error rates."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.settings import Settings
from lbp_torch.detectors.spec import DetectorSpec, ErrorRates, MapWording, OptionGroup


def _option(default: int, meaning: str) -> Any:
    return field(default=default, metadata={"help": meaning})


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """The paper's thresholds, as counts out of a block's 64 pixels, and its alignment search."""

    t1: int = _option(18, "flag a block with at most N unchanged S-LBP codes")
    t2: int = _option(63, "flag a block with at least N unchanged S-LBP codes")
    t3: int = _option(30, "a block with over N unchanged T-LBP codes is smooth")
    search_radius: int = _option(7, "follow camera motion of up to N pixels a frame")
    full_search: bool = _option(False, "align on every block, not on a sample")

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, Integral) or (isinstance(value, float) and value % 1 == 0)):
                raise SettingsError(f"{name} must be a whole number, got {value!r}")
            object.__setattr__(self, name, bool(value) if name == "full_search" else int(value))
        if not -1 <= self.t1 < self.t2 <= 65:
            raise SettingsError(f"need -1 <= t1 < t2 <= 65, got t1={self.t1} and t2={self.t2}")
        if not 0 <= self.t3 <= 64:
            raise SettingsError(f"t3 must be from 0 to 64, got {self.t3}")
        if not 0 <= self.search_radius <= 64:
            raise SettingsError(f"the search radius must be 0 to 64, got {self.search_radius}")


def _check(settings: Settings) -> None:
    """An option that silently did nothing would misdescribe the result."""
    only_paper = settings.method == "paper" and settings.detectors == ("removal",)
    if only_paper and (settings.model is not None or settings.sensitivity != "normal"):
        raise SettingsError("the paper's rule takes thresholds, not a model or a sensitivity")
    if settings.method != "paper" and settings.option(PaperSettings) != PaperSettings():
        raise SettingsError("the paper's thresholds and search options need --method paper")


SPECS = [
    DetectorSpec(
        name="removal",
        features=(f"{__package__}.detector:coherence_feature",),
        conclude=f"{__package__}.detector:conclude",
        gpu_trial=f"{__package__}.gpu_trial:answers",
        options=OptionGroup(keyword="paper", title="--method paper", kind=PaperSettings),
        check=_check,
        model_methods=("calibrated",),
        other_models=("cover-ups", "inpainting"),
        title="Possible removed object",
        innocent_causes=(
            "Screens, billboards, lamps, captions and other overlays, reflections, water, blur "
            "from motion or focus or added for privacy, a recording that skips, a camera's noise "
            "reduction, and an encoder that treats one area differently from the rest."
        ),
        map=MapWording(
            name="Coherence map",
            caption=(
                "The share of each block's fine texture that stays the same from one frame to the "
                "next, over up to 12 frames near frame {frame}. A paste tends to be lighter than "
                "its surroundings and a synthesised fill darker."
            ),
            scale=("All new", "Unchanged"),
        ),
        cue_maps={
            "history": MapWording(
                name="Departure map",
                caption=(
                    "How abruptly each block changes at the finding's start and end, and how much "
                    "of its usual detail or noise it lacks in between."
                ),
                scale=("As usual", "Far from usual"),
            ),
            "inpainting": MapWording(
                name="Inpainting map",
                caption=(
                    "How much each part of the picture, near frame {frame}, looks to the networks "
                    "like an inpainting tool's work. Play the clip, and watch whether its texture "
                    "stays fixed to the scene."
                ),
                scale=("Recorded", "Inpainted"),
            ),
        },
        error_rates={
            "calibrated": ErrorRates(
                false_alarms="0 of 95 clips (95% interval: up to 4%), and 0 of 11 recordings",
                found=(
                    "83% of hard-edged FFmpeg cover-ups (91% with clone) and 62% of faded ones; "
                    "55% and 26% of a harder set; 10 of 55 by learned tools such as ProPainter"
                ),
                caveat="That is 25 minutes of untouched footage, on which it was also calibrated.",
            ),
            "paper": ErrorRates(
                false_alarms="94 of 94 clips",
                found="none that can be told from those",
                caveat="The findings of the paper's rule are not evidence.",
            ),
        },
        warnings={
            "paper": (
                "The paper's rule flags most untouched videos: its removal findings are not "
                "evidence."
            )
        },
    )
]
