"""One stream's packets as arrays, and what can be concluded from them alone."""

from array import array
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from lbp_torch.media.bitstream import flags as f
from lbp_torch.media.bitstream.scanners import scanner_for
from lbp_torch.media.container import codec_of
from lbp_torch.media.demux import Packet
from lbp_torch.media.gaps import find_gaps
from lbp_torch.media.losses import mark_losses

MISSING = -(2**63)
"""In place of a timestamp or a position."""
CLOCK_RESET_SECONDS = 1.0
"""A longer step back in the timestamps is a clock that starts again."""

_DEFAULT_RATE = 25
_MIN_SHARE_WITH_PTS = 0.9
_MIN_SHARE_REORDERED = 0.1
_MAX_UNSTAMPED = 2
_MAX_SHORTFALL_FRAMES = 5
# Codecs whose key frames need nothing from earlier packets, besides those that code all alone.
_SEEKABLE_CODECS = {
    *("h264", "hevc", "av1", "vp8", "vp9", "mpeg1video", "mpeg2video", "mpeg4", "ffv1"),
    *("h263", "flv1", "theora", "wmv1", "wmv2", "wmv3", "msmpeg4v2", "msmpeg4v3"),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class PacketTable:
    """A row for each packet, in decoding order."""

    pts: NDArray[np.int64]
    dts: NDArray[np.int64]
    positions: NDArray[np.int64]
    sizes: NDArray[np.int32]
    flags: NDArray[np.uint16]
    """See ``bitstream.flags``."""
    time_base: Fraction
    frame_seconds: float
    """The nominal length of a frame."""
    has_pts: bool
    """If not, a frame's time is the ``dts`` of the packet that pushes it out of the decoder."""
    reorder_depth: int
    seekable: bool
    gaps: dict[int, float]
    """The seconds that are missing before a packet's timestamp."""
    cut_short: bool

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def stamps(self) -> NDArray[np.int64]:
        return self.pts if self.has_pts else self.dts

    @property
    def shown_count(self) -> int:
        return len(self) - len(self.having(f.HIDDEN))

    def having(self, flags: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.flags & flags)


class TableBuilder:
    def __init__(self, stream: VideoStream) -> None:
        self._stream, context = stream, stream.codec_context
        self._codec = codec_of(stream)
        self._scanner = scanner_for(self._codec, (context and context.extradata) or b"")
        self._rows = array("q")
        self._discarded: list[int] = []
        self._flagged: list[int] = []
        self._complaints: list[int] = []

    def __len__(self) -> int:
        return len(self._scanner.flags)

    def add(self, packet: Packet) -> None:
        if packet.is_discard:
            self._discarded.append(len(self))
        if packet.is_corrupt:
            self._flagged.append(len(self))
        pts, dts, position = packet.pts, packet.dts, packet.pos
        self._rows.extend(
            (
                MISSING if pts is None else pts,
                MISSING if dts is None else dts,
                MISSING if position is None else position,
                packet.size,
            )
        )
        self._scanner.add(bytes(packet) if self._scanner.reads_headers else b"", packet.is_keyframe)

    def complain(self) -> None:
        """The demuxer met damage before the next packet."""
        self._complaints.append(len(self))

    def finish(self, *, padded: bool) -> PacketTable:
        """``padded`` is whether the file ends in filler, about which a demuxer may complain."""
        stream, context = self._stream, self._stream.codec_context
        pts, dts, positions, sizes = np.array(self._rows, np.int64).reshape(-1, 4).T.copy()
        flags = np.array(self._scanner.finish(), np.uint16)
        flags[self._discarded] |= f.HIDDEN
        _mark_lead_in(flags)
        has_pts = _has_pts(pts, flags)
        if has_pts:
            _check_leading(flags, pts)
        base = stream.time_base
        time_base = Fraction(base.numerator, base.denominator) if base else Fraction(0)
        stamps = pts if has_pts else dts
        stamped = np.flatnonzero(stamps != MISSING)
        length = float(np.ptp(stamps[stamped].astype(float)) * time_base) if len(stamped) else 0.0
        cut_short = self._mark_corrupt(flags, padded and self._is_whole(length))
        gaps = _gaps(stamps, flags, float(time_base), self._frame_seconds)
        ordered = in_presentation_order(stamped, stamps, flags)
        steps = np.diff(stamps[ordered].astype(float)) * float(time_base)
        flags[ordered[1:][steps < -CLOCK_RESET_SECONDS]] |= f.RESTART
        mark_losses(
            flags,
            pts if has_pts and (pts != MISSING).all() else None,
            {row: round(seconds / self._frame_seconds) for row, seconds in gaps.items()},
            numbered=self._scanner.finds_losses,
        )
        depth = context.reorder_depth if context else 0
        known_order = has_pts or self._scanner.knows_order or not depth
        independent = self._codec in _SEEKABLE_CODECS or (
            bool(context) and context.codec.intra_only and context.pix_fmt != "pal8"
        )
        return PacketTable(
            pts=pts,
            dts=dts,
            positions=positions,
            sizes=sizes.astype(np.int32),
            flags=flags,
            time_base=time_base,
            frame_seconds=self._frame_seconds,
            has_pts=has_pts,
            reorder_depth=depth,
            seekable=known_order and independent,
            gaps=gaps,
            cut_short=cut_short,
        )

    @property
    def _frame_seconds(self) -> float:
        return 1 / float(self._stream.average_rate or self._stream.guessed_rate or _DEFAULT_RATE)

    def _is_whole(self, seconds: float) -> bool:
        """Whether a stream is as long as the container says, where it does."""
        container = self._stream.container
        if not isinstance(container, InputContainer) or container.format.name == "mpegts":
            return True
        declared = (container.duration or 0) / av.time_base
        return declared <= seconds + _MAX_SHORTFALL_FRAMES * self._frame_seconds

    def _mark_corrupt(self, flags: NDArray[np.uint16], padded: bool) -> bool:
        """Flag what the container lost, and return whether that includes the stream's end."""
        count, container = len(flags), self._stream.container.format.name
        # A parser holds two packets back, so a complaint about the end may come before them.
        complaints = [at for at in self._complaints if not (padded and at >= count - 2)]
        for at, join in [*((at, 2) for at in self._flagged), *((at, 1) for at in complaints)]:
            if container != "mpegts":
                flags[at : at + 1] |= f.CORRUPT
            elif (flags[at + join : at + 3] & f.KEY).any():
                # Joined segments break the continuity counter too. A decoder can tell them apart.
                flags[at] |= f.DOUBTFUL
            else:
                flags[at : at + 2] |= f.CORRUPT  # the parser passes the flag to the packet before
        # The header's frame count is often wrong, but MP4's index lists real packets.
        entries = self._stream.index_entries
        if "mp4" in container and count < len(entries):
            return sum(entry.size > 0 for entry in entries) > count or count in complaints
        return count in complaints


def _gaps(
    stamps: NDArray[np.int64], flags: NDArray[np.uint16], tick_seconds: float, frame_seconds: float
) -> dict[int, float]:
    """Return the seconds that are missing, by the packet that follows them."""
    unstamped = np.count_nonzero((stamps == MISSING) & (flags & f.HIDDEN == 0))
    if unstamped > _MAX_UNSTAMPED:
        return {}
    ordered = in_presentation_order(np.flatnonzero(stamps != MISSING), stamps, flags)
    found = find_gaps(stamps[ordered].astype(float) * tick_seconds).items()
    # A packet without a timestamp leaves a hole of its own.
    explained = (unstamped + 0.5) * frame_seconds if unstamped else 0
    return {int(ordered[at]): seconds for at, seconds in found if seconds > explained}


def in_presentation_order(
    packets: NDArray[np.intp], stamps: NDArray[np.int64], flags: NDArray[np.uint16]
) -> NDArray[np.intp]:
    """Sort packets by timestamp, but only between key frames, as a clock may start again."""
    own = stamps[packets]
    known = np.maximum.accumulate(np.where(own != MISSING, np.arange(len(own)), 0))
    groups = np.cumsum(flags & (f.KEY | f.RECOVERY) != 0)[packets]
    return packets[np.lexsort((own[known], groups))]


def _has_pts(pts: NDArray[np.int64], flags: NDArray[np.uint16]) -> bool:
    shown = flags & f.HIDDEN == 0
    known = pts[shown & (pts != MISSING)]
    # Video that came through AVI has its pictures numbered in decoding order.
    misordered = (flags & f.REORDERED != 0).mean() > _MIN_SHARE_REORDERED if len(flags) else False
    misordered = misordered and (np.diff(known) >= 0).all()
    return len(known) >= _MIN_SHARE_WITH_PTS * shown.sum() and not misordered


def _mark_lead_in(flags: NDArray[np.uint16]) -> None:
    keys = np.flatnonzero(flags & (f.KEY | f.RECOVERY))
    lead_in = flags[: keys[0] if len(keys) else len(flags)]
    shown = np.flatnonzero(lead_in & f.HIDDEN == 0)
    lead_in[shown[:1]] |= f.LEAD_IN
    if len(keys):
        lead_in[shown] |= f.HIDDEN  # most decoders drop these; the lead-in is counted again anyway
    if len(keys) and flags[keys[0]] & f.RECOVERY:
        flags[keys[0]] |= f.DOUBTFUL


def _check_leading(flags: NDArray[np.uint16], pts: NDArray[np.int64]) -> None:
    """Where timestamps and headers disagree on what leads a key frame, neither is trusted."""
    key = np.maximum.accumulate(np.where(flags & f.KEY, np.arange(len(flags)), 0))
    leading = (pts != MISSING) & (pts < pts[key]) & (flags[key] & f.KEY != 0)
    flags[leading != (flags & f.LEADING != 0)] |= f.DOUBTFUL
