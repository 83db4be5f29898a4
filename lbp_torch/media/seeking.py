"""A stream's packets from any one on, exactly as its table lists them."""

from collections.abc import Iterator
from itertools import chain, islice

import av
from av.container import InputContainer
from av.stream import Discard
from av.video.stream import VideoStream

from lbp_torch.core.errors import MediaError
from lbp_torch.media.demux import Packet, demux
from lbp_torch.media.packets import MISSING, PacketTable

# These have no index of their own. Seeking by time would search, or fail where the clock restarts.
_BYTE_FORMATS = {"mpegts", "mpeg", "h264", "hevc", "m4v", "mpegvideo"}


class SeekError(Exception):
    """The demuxer did not give the packets that it gave from the start."""


def listed_packets(
    container: InputContainer, stream: VideoStream, table: PacketTable, first: int, *, seek: bool
) -> Iterator[tuple[int, Packet]]:
    """Yield the rows and packets from ``first`` on, after the stream's very first packet.

    That one sets the decoder up: it may hold the only parameter sets or the encoder's version.
    Without ``seek``, the packets on the way are demuxed and dropped, which is slow but certain.
    """
    for other in container.streams:
        if other.index != stream.index:
            other.discard = Discard.all
    packets = _packets(container, stream)
    if first:
        yield from zip([0], packets, strict=False)
        packets = (
            _seek(container, stream, table, first) if seek else islice(packets, first - 1, None)
        )
    last = len(table) - 1
    for row in range(first, len(table)):
        packet = next(packets, None)
        # The last packet of a file that is still being written may have grown.
        if packet is None or (packet.size != table.sizes[row] and row < last):
            if first and seek:
                raise SeekError
            raise MediaError("The file changed while it was being read.")
        yield row, packet


def _packets(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    return (packet for packet, _ in demux(container, [stream]) if packet is not None)


def _seek(
    container: InputContainer, stream: VideoStream, table: PacketTable, row: int
) -> Iterator[Packet]:
    position, size = int(table.positions[row]), int(table.sizes[row])
    pts, dts = int(table.pts[row]), int(table.dts[row])
    by_bytes = container.format.name in _BYTE_FORMATS
    stamps = [stamp for stamp in (pts, dts) if stamp != MISSING]
    if position == MISSING or not (by_bytes or stamps):
        raise SeekError
    try:
        if by_bytes:
            # From a little earlier, as a parser needs to see the previous picture end.
            earlier = int(table.positions[max(0, row - 64) : row].max())
            container.seek(max(earlier, 0), unsupported_byte_offset=True)
        else:
            container.seek(pts if pts != MISSING else dts, stream=stream)
    except (av.FFmpegError, OSError) as error:
        raise SeekError from error
    packets = _packets(container, stream)
    for packet in packets:
        # An edit list may show the same packet twice, at different times.
        same_time = by_bytes or packet.pts == pts or packet.dts == dts
        if (packet.pos, packet.size) == (position, size) and same_time:
            return chain([packet], packets)
        if (packet.pos or 0) > position:
            break
    raise SeekError
