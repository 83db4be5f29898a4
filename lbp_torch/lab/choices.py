"""What the lab can be asked for. Imports nothing heavy, so that the command line can use it."""

from dataclasses import dataclass

FILL_NAMES = ("frozen", "nearest", "exemplar", "diffusion", "flow", "learned")
EDIT_NAMES = ("copy", "copy-moved", "copy-backwards", "repeat", "loop", "freeze", "jump")
COVER_NAMES = (
    *("still", "moment", "delogo", "blur", "mosaic", "box", "foreign", "person", "clock"),
    *("exemplar", "diffusion", "flow", "learned"),
)
COVER_STYLES = ("hard", "feathered", "faded", "following")
BREAK_NAMES = (
    "cut",
    "short-cut",
    "other-camera",
    "other-hour",
    "freeze",
    "double-speed",
    "half-speed",
)
HABIT_NAMES = (
    "triggered",
    "multiplexer",
    "film",
    "time-lapse",
    "stutter",
    "dropped-frames",
    "rate-change",
    "infrared",
    "flash",
)
CODEC_NAMES = ("h264", "hevc", "mpeg4")
LOOKALIKE_NAMES = (
    *("higher-rate", "telecine", "variable-rate", "title-cards", "still-scene", "shot-cuts"),
    *("damage", "blinking-light", "fan", "clock", "key-frames", "patrol"),
)


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    seed: int = 0
    variants: int = 24
    iterations: int = 8000
    same_scene: tuple[tuple[str, ...], ...] = ()
