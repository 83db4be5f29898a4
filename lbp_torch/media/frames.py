"""Frames as readers give them, and batches as detectors take them."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor

from lbp_torch.core.results import Note
from lbp_torch.media.coding import Coding
from lbp_torch.media.geometry import Geometry

_BATCH_PIXELS = {"cpu": 8_500_000, "cuda": 2**26}  # pinned memory comes in powers of two
_MAX_BATCH_FRAMES = 64

Colour = Callable[..., Tensor]
"""Makes a frame's upright ``(H, W, 3)`` uint8 RGB, on the CPU. Few frames are ever asked for it.

Where the stored size is not the displayed one, ``stretched=False`` keeps the stored pixels.
"""


@dataclass(frozen=True, kw_only=True)
class Frame:
    luma: Tensor
    """``(H, W)`` uint8, as stored."""
    colour: Colour
    seconds: float
    geometry: Geometry
    still: bool = False
    fault: str | None = None
    """``damage`` or ``decoder`` if the pixels may not be what was recorded."""
    number: int = 0
    """How many frames a read of the whole stream gives before this one."""
    coding: Coding = field(default_factory=Coding)
    precedes_loss: bool = False
    """Whether the frames right after this one could not be decoded."""


@dataclass(kw_only=True)
class ReadLog:
    """What a reader has learnt about its file. Complete once the frames run out."""

    decoder: str
    media: str = "video"
    problems: list[str] = field(default_factory=list)
    """Sentences about what could not be read. Any makes the file ``partial``.

    Each names one cause and counts nothing, so the logs of spans merge as a union.
    """
    notes: list[Note] = field(default_factory=list)
    """About the frames that were read, in their order."""
    expected_seconds: float | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """The container, the codec and the like, for a report. No verdict rests on them."""
    origin_seconds: float = 0.0
    """The first frame's timestamp."""

    def add_problem(self, sentence: str) -> None:
        if sentence not in self.problems:
            self.problems.append(sentence)


class Reader(Protocol):
    log: ReadLog

    def frames(self) -> Iterator[Frame]: ...


@dataclass(frozen=True, kw_only=True)
class FrameBatch:
    """Consecutive, valid frames of one size."""

    luma: Tensor
    """``(T, H, W)`` uint8, as stored."""
    colours: list[Colour]
    codings: list[Coding]
    still: bool = False
    start_frame: int
    seconds: list[float]
    geometry: Geometry
    continues: bool
    """Whether the first frame follows on from the previous batch, with no cut, gap or new size."""
    new_shot: bool = False
    """Whether only a shot cut keeps it from doing so."""
    _shared: dict[object, Tensor] = field(default_factory=dict, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.seconds)

    def shared(self, feature: Callable[[Tensor], Tensor], luma: Tensor) -> Tensor:
        """Compute a function of this batch's luma once, however many surveys ask for it."""
        if feature not in self._shared:
            self._shared[feature] = feature(luma)
        return self._shared[feature]

    def part(
        self, start: int, stop: int, *, continues: bool, new_shot: bool = False
    ) -> "FrameBatch":
        return FrameBatch(
            luma=self.luma[start:stop],
            colours=self.colours[start:stop],
            codings=self.codings[start:stop],
            still=self.still,
            start_frame=self.start_frame + start,
            seconds=self.seconds[start:stop],
            geometry=self.geometry,
            continues=continues,
            new_shot=new_shot,
        )


def batches(
    frames: Iterable[Frame], *, device: torch.device, batch_size: int | None = None, start: int = 0
) -> Generator[FrameBatch, None, None]:
    """Group the valid frames into batches on ``device``, counting from ``start``.

    Faulty frames leave a gap.
    """
    held: list[Frame] = []
    first, continues = start, False

    def flush() -> FrameBatch:
        return FrameBatch(
            luma=_stack([frame.luma for frame in held], device),
            colours=[frame.colour for frame in held],
            codings=[frame.coding for frame in held],
            still=held[0].still,
            start_frame=first,
            seconds=[frame.seconds for frame in held],
            geometry=held[0].geometry,
            continues=continues,
        )

    for index, frame in enumerate(frames, start):
        broken = bool(frame.fault) or bool(
            held and (held[-1].precedes_loss or frame.geometry != held[0].geometry)
        )
        fits = min(_MAX_BATCH_FRAMES, _BATCH_PIXELS[device.type] // frame.luma.numel())
        if held and (broken or len(held) >= (batch_size or fits)):
            yield flush()
            held, continues = [], not broken
        if not frame.fault:
            if not held:
                first = index
            held.append(frame)
    if held:
        yield flush()


def _stack(planes: list[Tensor], device: torch.device) -> Tensor:
    if planes[0].is_cuda:
        torch.cuda.synchronize(planes[0].device)  # a hardware decoder writes unknown to PyTorch
    elif device.type == "cuda":
        # PyTorch recycles the buffer, and only once the upload is over.
        shape = (len(planes), *planes[0].shape)
        pinned = torch.empty(shape, dtype=torch.uint8, pin_memory=True)
        return torch.stack(planes, out=pinned).to(device, non_blocking=True)
    return torch.stack(planes).to(device)
