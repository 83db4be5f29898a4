"""Frame numbers and seconds for a stream's packets, and the key frames that a read can start at."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lbp_torch.media.bitstream import flags as f
from lbp_torch.media.damage import DAMAGE_FLAGS
from lbp_torch.media.packets import CLOCK_RESET_SECONDS, MISSING, PacketTable, in_presentation_order


@dataclass(slots=True)
class Clock:
    """Seconds from the first frame, never decreasing, whatever the timestamps do."""

    table: PacketTable
    origin: float | None = None
    last: float | None = None

    def stamped(self, stamp_row: int) -> float | None:
        """A packet's timestamp in seconds."""
        base = self.table.time_base
        stamp: int = self.table.stamps.item(stamp_row) if stamp_row >= 0 else MISSING
        return None if stamp == MISSING or not base else stamp * base.numerator / base.denominator

    def tick(self, stamp_row: int) -> float:
        last = -self.table.frame_seconds if self.last is None else self.last
        now = last + self.table.frame_seconds
        if (stamped := self.stamped(stamp_row)) is not None:
            if self.origin is None or stamped - self.origin < last - CLOCK_RESET_SECONDS:
                self.origin = stamped - now
            now = max(stamped - self.origin, last)
        self.last = now
        return round(now, 6)


class Timeline:
    """A stream cut into segments, each from one key frame up to the next, as they are shown.

    The packets predict each segment's frames. What a decoder really gives replaces that.
    """

    def __init__(self, table: PacketTable) -> None:
        self._table = table
        shown = np.flatnonzero(table.flags & f.HIDDEN == 0)
        if table.has_pts:
            rows = in_presentation_order(shown, table.pts, table.flags)
            self._stamp_rows = rows
        else:
            groups = np.cumsum(table.flags & f.KEY != 0)[shown]
            rows = shown[np.lexsort((table.flags[shown] & f.LEADING == 0, groups))]
            depth = min(table.reorder_depth, len(shown))
            self._stamp_rows = np.append(shown[depth:], np.full(depth, -1))
        flags = table.flags[rows]
        starts = np.flatnonzero((flags & (f.KEY | f.NO_ENTRY) == f.KEY) & table.seekable)
        starts = starts[starts > 0]
        self.starts: NDArray[np.intp] = np.concatenate([[0], starts, [len(rows)]])
        """Each segment's first frame, and at last the number of frames."""
        self.entries: NDArray[np.intp] = np.concatenate([[0], rows[starts]])
        """Each segment's key frame, as a row of the table. The first is the stream's start."""
        self.corrections = 0
        """How often a decoder has given other frames than were predicted."""
        self._doubtful: set[int] = set()
        for row in table.having(f.DOUBTFUL | DAMAGE_FLAGS).tolist():
            segment = int(np.searchsorted(self.entries, row, side="right")) - 1
            self._doubtful.add(segment)
            if segment and (row == self.entries[segment] or table.flags[row] & f.LEADING):
                self._doubtful.add(segment - 1)
        self._first_stamp_row = int(self._stamp_rows[0]) if len(rows) else -1
        # A stream that was cut at an open GOP loses the pictures that lead its first key frame.
        if len(rows) and not table.flags[rows[0]] & f.KEY:
            self._doubtful.add(0)
        self._forget_times()

    @property
    def frame_count(self) -> int:
        return int(self.starts[-1])

    def segment_of(self, frame: int) -> int:
        """The segment that holds a frame; the last with any frames, for one beyond the end."""
        frame = max(0, min(frame, self.frame_count - 1))
        return int(np.searchsorted(self.starts[:-1], frame, side="right")) - 1 if frame else 0

    def segment_at(self, row: int) -> int | None:
        """The segment that a packet opens, if it does."""
        segment = int(self.entries.searchsorted(row))
        return segment if 0 < segment < len(self.entries) and self.entries[segment] == row else None

    def doubt_before(self, segment: int) -> int | None:
        """The first earlier segment whose frames only a decoder can count."""
        first = min(self._doubtful, default=segment)
        return first if first < segment else None

    def record(self, segment: int, stop: int, stamp_rows: list[int]) -> None:
        """Take a decoder's word for the frames from a segment's start up to that of ``stop``."""
        self._doubtful.difference_update(range(segment, stop))
        begin, end = self.starts[segment], self.starts[stop]
        if stop == segment + 1 and self._stamp_rows[begin:end].tolist() == stamp_rows:
            return
        self.corrections += 1
        parts = self._stamp_rows[:begin], np.array(stamp_rows, np.intp), self._stamp_rows[end:]
        self._stamp_rows = np.concatenate(parts)
        self.starts[segment + 1 : stop] = end
        self.starts[segment + 1 :] += len(stamp_rows) - (end - begin)
        if segment == 0 and stamp_rows:
            self._first_stamp_row = stamp_rows[0]
        self._forget_times()

    def begin_at(self, stamp_row: int) -> None:
        """Take a decoder's word for the first frame's timestamp."""
        if stamp_row != self._first_stamp_row:
            self._first_stamp_row = stamp_row
            self._forget_times()

    def clock_before(self, frame: int) -> Clock:
        self._run_clock(frame)
        if frame == 0:
            return Clock(self._table)
        origin, last = self._states[frame - 1].tolist()
        return Clock(self._table, None if np.isnan(origin) else origin, last)

    def seconds(self) -> NDArray[np.float64]:
        self._run_clock(self.frame_count)
        return self._states[:, 1].round(6)

    def _forget_times(self) -> None:
        self._states = np.empty((0, 2))  # the clock's origin and reading after each frame
        self._clock = Clock(self._table)

    def _run_clock(self, stop: int) -> None:
        rows = self._stamp_rows[len(self._states) : stop].tolist()
        if not rows:
            return
        if not len(self._states):
            rows[0] = self._first_stamp_row
        clock, states = replace(self._clock), []
        for row in rows:
            clock.tick(row)
            states.append((clock.origin, clock.last))
        self._clock, self._states = clock, np.concatenate([self._states, np.array(states, float)])
