"""Decode a stream from one of its packets on, and say where each picture came from."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import av.logging
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.codeccontext import VideoCodecContext

from lbp_torch.media import damage
from lbp_torch.media.bitstream import flags as f
from lbp_torch.media.container import check_size, open_container
from lbp_torch.media.demux import Packet
from lbp_torch.media.packets import PacketTable
from lbp_torch.media.seeking import listed_packets


class Decoded(NamedTuple):
    picture: av.VideoFrame
    row: int
    """Its packet, in the table."""
    stamp_row: int
    """The packet whose timestamp it bears, or -1."""
    damage: str | None
    ended_damage: str | None
    """Damage before this picture, which is clean of it. No picture need have borne it."""


@dataclass(frozen=True, kw_only=True)
class DecoderOptions:
    side_data: bool = False
    accelerator: HWAccel | None = None
    inspect: Callable[[Packet], None] | None = None
    """Sees each packet before the decoder does."""


class Decoder:
    def __init__(self, path: Path, index: int, table: PacketTable, options: DecoderOptions) -> None:
        self._path, self._index, self._table, self._options = path, index, table, options
        self._tracker = damage.DamageTracker()
        self._last_row = 0

    @property
    def final_damage(self) -> str | None:
        """Once the pictures have run out, the damage since the last key frame."""
        return self._tracker.first() or (damage.CUT_SHORT if self._table.cut_short else None)

    def pictures(self, first: int, *, seek: bool) -> Generator[Decoded, None, None]:
        """Yield pictures in the order in which they are shown. Raises ``SeekError``."""
        with open_container(self._path, self._options.accelerator) as container:
            stream = next(s for s in container.streams.video if s.index == self._index)
            context = stream.codec_context
            context.thread_count = 1  # frame threading loses frames of truncated files
            context.copy_opaque = True
            if self._options.side_data:
                context.options = {"export_side_data": "mvs+venc_params"}
            for row, packet in listed_packets(container, stream, self._table, first, seek=seek):
                if row < first:
                    _decode(context, packet)
                    context.flush_buffers()
                else:
                    yield from self._send(context, row, packet)
            yield from self._send(context, -1, None)

    def _send(
        self, context: VideoCodecContext, row: int, packet: "Packet | None"
    ) -> Iterator[Decoded]:
        table, tracker = self._table, self._tracker
        if packet is not None:
            packet.opaque = self._last_row = row
            if self._options.inspect:
                self._options.inspect(packet)
            tracker.send(row, table.flags.item(row))
        pictures, cause = _decode(context, packet)
        if cause and not self._leads_the_stream(self._last_row):
            tracker.add(self._last_row, cause)
        for picture in pictures:
            check_size(picture.width, picture.height)
            own = picture.opaque if isinstance(picture.opaque, int) else self._last_row
            flags = table.flags.item(own)
            if own == 0 and flags & f.LEAD_IN and picture.key_frame:
                tracker.withdraw(damage.LEAD_IN)  # the container did not mark its key frame
            if picture.is_corrupt:
                tracker.add(own, damage.CONCEALED)
            ended, borne = tracker.show(own, flags)
            yield Decoded(picture, own, own if table.has_pts else row, borne, ended)

    def _leads_the_stream(self, row: int) -> bool:
        """A file cut at an open GOP starts with pictures that nobody is meant to see."""
        flags = self._table.flags
        return bool(flags[row] & f.LEADING and np.count_nonzero(flags[:row] & f.KEY) == 1)


def _decode(
    context: VideoCodecContext, packet: "Packet | None"
) -> tuple[list[av.VideoFrame], str | None]:
    """Return the pictures that a packet releases, and the damage in it."""
    with av.logging.Capture() as messages:
        try:
            pictures = context.decode(packet)
        except av.FFmpegError:
            return [], damage.UNDECODABLE
    return pictures, damage.cause_in_log(messages) if messages else None
