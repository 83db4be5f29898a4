"""All that the rest of the program knows about a detector. Imports nothing heavy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from lbp_torch.core.settings import Settings


@dataclass(frozen=True, kw_only=True)
class OptionGroup:
    """A frozen dataclass whose fields become flags, with their ``help`` as metadata."""

    keyword: str
    """Its name in ``analyze`` and in a record's settings."""
    title: str
    kind: type[Any]


@dataclass(frozen=True, kw_only=True)
class MapWording:
    """How the report explains a finding's evidence map."""

    name: str
    caption: str
    """It may hold ``{frame}``."""
    scale: tuple[str, str] | None = None
    """What the two ends of a grey map mean."""


@dataclass(frozen=True, kw_only=True)
class ErrorRates:
    """As measured with the shipped model at normal sensitivity."""

    false_alarms: str
    found: str
    caveat: str = ""


@dataclass(frozen=True, kw_only=True)
class DetectorSpec:
    name: str
    """Also the ``kind`` of its findings."""
    media: tuple[str, ...] = ("video",)
    features: tuple[str, ...]
    """Each is ``MODULE:NAME`` of a ``protocol.FeatureFactory``. Detectors that name the same one
    share its work."""
    conclude: str
    """``MODULE:NAME`` of a function from those features' summaries, and then a
    ``protocol.SecondLook``, to a ``protocol.Report``."""
    gpu_trial: str | None = None
    """``MODULE:NAME`` of a function from a few batches of luma, on a device, to
    ``protocol.Answers``. A GPU is used only if its answers are the CPU's."""
    side_data: bool = False
    """Its frames should come with the codec's motion vectors and quantisers."""
    takes_faces: bool = False
    options: OptionGroup | None = None
    check: Callable[[Settings], None] = lambda _: None
    """Raises ``SettingsError``. It runs whether or not the detector was chosen."""
    method_setting: str = "method"
    """The setting that chooses its method, if it is given."""
    model_methods: tuple[str, ...] = ()
    """The methods with which it loads a trained model, from ``NAME/trained/``."""
    other_models: tuple[str, ...] = ()
    """Further models there. A user's folder may replace any of them."""

    title: str
    innocent_causes: str
    map: MapWording | None = None
    cue_maps: Mapping[str, MapWording] = field(default_factory=dict)
    """What stands in for ``map`` in a finding whose first cue is this."""
    whole_picture: bool = False
    """Its findings have no place within the picture."""
    shows_joins: bool = False
    """The report sets the frames on both sides of each end beside their difference."""
    plots: Mapping[str, str] = field(default_factory=dict)
    """The titles of its findings' plots, by name."""
    error_rates: Mapping[str, ErrorRates]
    """By method. The first stands for any that is not listed."""
    warnings: Mapping[str, str] = field(default_factory=dict)
    """For each method with which it calls most files suspect, what to tell the user."""

    def method_in(self, settings: Mapping[str, Any]) -> str:
        return str(settings.get(self.method_setting) or settings["method"])

    def map_for(self, cues: Sequence[str] | None) -> MapWording | None:
        return self.cue_maps.get(cues[0], self.map) if cues else self.map
