"""The default reader: each frame once, in order, as the decoder's own luma plane."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import av
from torch import Tensor

from lbp_torch.core.results import Note
from lbp_torch.core.spans import Span
from lbp_torch.media.bitstream.flags import DOUBTFUL, KEY, NEW_PARAMETERS, RESTART
from lbp_torch.media.coding import Coding, SideData
from lbp_torch.media.colour import colour_of
from lbp_torch.media.decoding import Decoded, DecoderOptions
from lbp_torch.media.frames import Colour, Frame, ReadLog
from lbp_torch.media.geometry import Geometry
from lbp_torch.media.index import StreamIndex, read_index
from lbp_torch.media.pixels import luma_of
from lbp_torch.media.walk import Step

WHOLE = Span()
_MAY_BE_A_LOSS = (
    " The stream does not show whether frames were lost there or never recorded. If they were "
    "lost, the pictures up to the next key frame are wrong."
)
# By AVPictureType. The switching, sprite and intra-B types count as their plain kin.
_PICTURE_TYPES = (None, "I", "P", "B", "P", "I", "P", "B")


class PyAVReader:
    """Reads a span of one stream, by default the whole of the main one."""

    def __init__(
        self,
        path: Path,
        stream: StreamIndex | None = None,
        span: Span = WHOLE,
        *,
        side_data: bool = False,
    ) -> None:
        self.log = ReadLog(decoder=f"pyav {av.__version__}")
        self._path, self._given, self._span = path, stream, span
        self._options = DecoderOptions(side_data=side_data)

    @cached_property
    def stream(self) -> StreamIndex:
        """If none was given, the file is indexed on first use, and its problems join the log."""
        if self._given:
            return self._given
        index = read_index(self._path)
        self.log.problems += index.problems
        return index.main

    def frames(self) -> Iterator[Frame]:
        return (frame for frame, _ in self.pictures())

    def pictures(self) -> Generator[tuple[Frame, av.VideoFrame], None, None]:
        """Yield each frame together with the decoder's full-colour picture, which is uncropped."""
        stream, span = self.stream, self._span
        self.log.expected_seconds, self.log.facts = stream.expected_seconds, dict(stream.facts)
        if span.start:
            stream.opening()
        if span.start == span.stop:
            return
        geometry, size = None, None
        with closing(stream.walker.steps(span.start, self._options)) as steps:
            for step in steps:
                picture = step.decoded.picture
                if geometry is None or size != (picture.width, picture.height):
                    size = picture.width, picture.height
                    first, self.log.origin_seconds = stream.opening(step.decoded)
                    width, height = stream.crop.size_of(*size)
                    geometry = replace(first, stored_width=width, stored_height=height)
                self._log(step)
                yield self._frame(step, geometry), picture
                if step.number + 1 == span.stop:
                    return
        stream.opening()  # which raises if the stream has no frame at all

    def _frame(self, step: Step, geometry: Geometry) -> Frame:
        decoded = step.decoded
        luma, colour = self._pixels(decoded.picture, geometry)
        return Frame(
            luma=self.stream.crop.apply(luma),
            colour=colour,
            seconds=step.seconds,
            geometry=geometry,
            fault="damage" if decoded.damage else None,
            number=step.number,
            coding=self._coding(decoded),
            precedes_loss=bool(step.damage_after),
        )

    def _pixels(self, picture: av.VideoFrame, geometry: Geometry) -> tuple[Tensor, Colour]:
        return luma_of(picture), partial(colour_of, picture, geometry, self.stream.crop)

    def _coding(self, decoded: Decoded) -> Coding:
        picture, table, side_data = decoded.picture, self.stream.packets, None
        if self._options.side_data:
            side_data = SideData(picture, self.stream.crop.fitted(picture.width, picture.height))
        flags = table.flags.item(decoded.row)
        return Coding(
            _PICTURE_TYPES[picture.pict_type],
            bool(flags & KEY),
            table.sizes.item(decoded.row),
            side_data,
            bool(flags & NEW_PARAMETERS),
            bool(flags & RESTART),
        )

    def _log(self, step: Step) -> None:
        """Everything is logged for one frame, so that any spans together give the whole log."""
        decoded, log = step.decoded, self.log
        before = decoded.ended_damage if step.number == 0 else None
        missing = self.stream.packets.gaps.get(decoded.stamp_row) if step.number else None
        if not (before or missing or decoded.damage or step.damage_after):
            return
        note = partial(Note.at, step.number, step.seconds)
        for cause in filter(None, (before, decoded.damage, step.damage_after)):
            log.add_problem(cause)
        if before:
            log.notes.append(note(kind="damage", text="Frames before this could not be decoded."))
        if missing:
            text = f"The timestamps skip {missing:.3f}".rstrip("0").rstrip(".")
            text += " seconds before this frame."
            if self.stream.packets.flags.item(decoded.row) & (DOUBTFUL | KEY) == DOUBTFUL:
                text += _MAY_BE_A_LOSS
            gap = note(kind="gap", text=text)
            log.notes.append(replace(gap, missing_seconds=missing))
        if step.damage_after and not decoded.damage:
            log.notes.append(note(kind="damage", text="Frames after this could not be decoded."))
