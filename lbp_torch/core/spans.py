"""A run of a stream's frames."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """Frames ``start`` up to, but not including, ``stop``. Without a stop, up to the end."""

    start: int = 0
    stop: int | None = None

    def __post_init__(self) -> None:
        if self.start < 0 or (self.stop is not None and self.stop < self.start):
            raise ValueError(f"frames {self.start} to {self.stop} are not a span")

    def __contains__(self, frame: int) -> bool:
        return self.start <= frame and (self.stop is None or frame < self.stop)
