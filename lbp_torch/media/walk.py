"""Decode a stream from any frame on, with the numbers and seconds that a whole read gives."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lbp_torch.media.bitstream import flags as f
from lbp_torch.media.decoding import Decoded, Decoder, DecoderOptions
from lbp_torch.media.packets import PacketTable
from lbp_torch.media.seeking import SeekError
from lbp_torch.media.timeline import Timeline


class Step(NamedTuple):
    decoded: Decoded
    number: int
    seconds: float
    damage_after: str | None
    """Damage between this frame and the next key frame, or the end, if it is the last before."""


class _NoEntryError(Exception):
    """A segment's key frame did not come out clean, so it needs what came before it."""


@dataclass(frozen=True, eq=False)
class Walker:
    path: Path
    index: int
    table: PacketTable
    timeline: Timeline

    def decoder(self, options: DecoderOptions) -> Decoder:
        return Decoder(self.path, self.index, self.table, options)

    def settle(self, frame: int, *, inclusive: bool = False) -> int:
        """Count the doubtful segments before a frame by decoding them, and return its segment.

        ``inclusive`` counts that segment too.
        """
        timeline = self.timeline
        while (doubt := timeline.doubt_before(timeline.segment_of(frame) + inclusive)) is not None:
            with closing(self._from_segment(doubt, DecoderOptions())) as steps:
                for _ in steps:
                    if timeline.doubt_before(doubt + 1) is None:
                        break
        return timeline.segment_of(frame)

    def steps(self, start: int, options: DecoderOptions) -> Generator[Step, None, None]:
        with closing(self._from_segment(self.settle(start), options)) as steps:
            yield from (step for step in steps if step.number >= start)

    def _from_segment(self, segment: int, options: DecoderOptions) -> Generator[Step, None, None]:
        """Start at a segment or, if that fails, earlier or without seeking."""
        seek, back, given = True, 1, 0
        while True:
            try:
                with closing(self._walk(segment, options, seek)) as steps:
                    for step in steps:
                        if step.number >= given:
                            given = step.number + 1
                            yield step
                return
            except SeekError:
                seek = False
            except _NoEntryError:
                segment, back = max(0, segment - back), 2 * back

    def _walk(
        self, segment: int, options: DecoderOptions, seek: bool
    ) -> Generator[Step, None, None]:
        timeline, decoder = self.timeline, self.decoder(options)
        # A GPU may give other frames than the CPU where there is damage.
        record = (lambda *_: None) if options.accelerator else timeline.record
        number = int(timeline.starts[segment])
        clock = timeline.clock_before(number)
        held: Step | None = None  # a frame waits for the next, which says what was lost between
        stamp_rows: list[int] = []
        with closing(decoder.pictures(self._first_row(segment), seek=seek)) as pictures:
            for decoded in self._from_key_frame(pictures, segment):
                opened = self.table.flags.item(decoded.row) & f.KEY
                if opened and (following := timeline.segment_at(decoded.row) or 0) > segment:
                    record(segment, following, stamp_rows)
                    segment, stamp_rows = following, []
                if held:
                    yield (
                        held._replace(damage_after=decoded.ended_damage)
                        if decoded.ended_damage
                        else held
                    )
                held = Step(decoded, number, clock.tick(decoded.stamp_row), None)
                stamp_rows.append(decoded.stamp_row)
                number += 1
        record(segment, len(timeline.entries), stamp_rows)
        if held:
            yield held._replace(damage_after=decoder.final_damage)

    def _first_row(self, segment: int) -> int:
        """An open GOP decodes as it does in a whole read only after the GOP before it."""
        entries, flags = self.timeline.entries, self.table.flags
        row = int(entries[segment])
        leads = (flags[row + 1 : row + 3] & f.LEADING).any()
        return int(entries[segment - 1]) if segment and (flags[row] & f.OPEN or leads) else row

    def _from_key_frame(self, pictures: Iterator[Decoded], segment: int) -> Iterator[Decoded]:
        if segment:
            row = self.timeline.entries[segment]
            flags = self.table.flags
            key = next((d for d in pictures if d.row >= row and not flags[d.row] & f.LEADING), None)
            if key is None or key.row != row or key.damage:
                raise _NoEntryError
            yield key
        yield from pictures
