"""What reading a span showed, whatever the detectors make of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from lbp_torch.core.results import Note
from lbp_torch.core.spans import Span
from lbp_torch.media.frames import Frame, Reader, ReadLog

_FAULT_TEXTS = {
    "damage": "These frames are damaged or built on damaged ones, and were not examined.",
    "decoder": "decord repeated, lost or displaced these frames, and they were not examined.",
}
_MAX_RANGES_NAMED = 5


@dataclass
class FrameLog:
    read: ReadLog
    frames: int = 0
    first_seconds: float = 0.0
    last_seconds: float = 0.0
    size: tuple[int, int] = (0, 0)
    """As displayed."""
    events: list[Note] = field(default_factory=list)
    """Faulty frames, and changes of size."""
    cuts: list[Note] = field(default_factory=list)

    def observe(self, reader: Reader, own: Span) -> Iterator[Frame]:
        """Pass a reader's frames through, and record those of ``own``."""
        shape = None
        for frame in reader.frames():
            if frame.number in own:
                if not self.frames:
                    self.first_seconds = frame.seconds
                    self.size = frame.geometry.width, frame.geometry.height
                if shape not in (None, frame.luma.shape):
                    text = "The stored picture changes to {1}x{0} here.".format(*frame.luma.shape)
                    self._note(Note.at(frame.number, frame.seconds, kind="size_change", text=text))
                if frame.fault:
                    text = _FAULT_TEXTS[frame.fault]
                    self._note(Note.at(frame.number, frame.seconds, kind=frame.fault, text=text))
                self.frames, self.last_seconds = self.frames + 1, frame.seconds
            shape = frame.luma.shape
            yield frame
        notes = [note for note in reader.log.notes if note.start_frame in own]
        self.read = replace(reader.log, notes=notes)

    def extend(self, later: "FrameLog") -> None:
        """Take in the span that follows."""
        self.frames += later.frames
        self.last_seconds = max(self.last_seconds, later.last_seconds)
        for note in later.events:
            self._note(note)
        self.cuts += later.cuts
        self.read.notes += later.read.notes
        for problem in later.read.problems:
            self.read.add_problem(problem)

    @property
    def notes(self) -> list[Note]:
        return [*self.events, *self.read.notes, *self.cuts]

    @property
    def problems(self) -> list[str]:
        """What could not be read, and then which frames that cost."""
        return [
            *self.read.problems,
            *_naming("Frames not examined:", self.events),
            *_naming("Frames are lost next to frame", self.read.notes),
        ]

    def _note(self, note: Note) -> None:
        last = self.events[-1] if self.events else None
        goes_on = last and (last.kind, last.end_frame) == (note.kind, note.start_frame - 1)
        if last and goes_on and note.kind in _FAULT_TEXTS:
            self.events[-1] = replace(last, end_frame=note.end_frame, end_seconds=note.end_seconds)
        else:
            self.events.append(note)


def joined(logs: Sequence[FrameLog]) -> FrameLog:
    """Take those of consecutive spans into the first."""
    for later in logs[1:]:
        logs[0].extend(later)
    return logs[0]


def _naming(words: str, notes: list[Note]) -> list[str]:
    runs = list(
        dict.fromkeys((n.start_frame, n.end_frame) for n in notes if n.kind in _FAULT_TEXTS)
    )
    named = [f"{a}" if a == b else f"{a}-{b}" for a, b in runs[:_MAX_RANGES_NAMED]]
    more = ", and others that the notes list" * (len(runs) > _MAX_RANGES_NAMED)
    return [f"{words} {', '.join(named)}{more}."] if runs else []
