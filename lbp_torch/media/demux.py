"""A container's packets in order, whatever the demuxer meets on the way."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias, TypeVar, cast

import av
import av.logging
from av.container import InputContainer
from av.stream import Stream
from av.video.stream import VideoStream

Packet: TypeAlias = "av.Packet[VideoStream]"
_Kind = TypeVar("_Kind", bound=Stream)


def demux(
    container: InputContainer, streams: Sequence[_Kind]
) -> Iterator[tuple["av.Packet[_Kind] | None", bool]]:
    """Yield each packet and at last None, with whether the demuxer complained on its way there."""
    packets, complained = container.demux(*streams), False
    # A transport stream gives up after each 64 KiB without a packet, and may be asked again.
    retries = (container.size or 0) // 4096
    while True:
        # Matroska and others skip damage or stop early, and say so only in FFmpeg's log.
        with av.logging.Capture() as messages:
            try:
                packet = next(packets, None)
            except IndexError:  # PyAV, at the very end, about a stream that appeared on the way
                packet = None
            except (av.FFmpegError, OSError) as error:
                packet, complained = None, True
                if isinstance(error, BlockingIOError) and retries:
                    packets, retries = container.demux(*streams), retries - 1
                    continue
        for level, source, _ in messages:
            complained |= level <= av.logging.ERROR and source == container.format.name
        if packet is None:
            yield None, complained
            return
        if packet.size:  # an empty one would flush the decoder for good
            yield cast("av.Packet[_Kind]", packet), complained
            complained = False
