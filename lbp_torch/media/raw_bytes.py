"""What a file's own bytes show, and its demuxer does not pass on."""

import os
import re
from collections import Counter
from pathlib import Path

_MIN_PADDING_BYTES = 512
_WINDOWS, _WINDOW_BYTES = 8, 1 << 17
_VIDEO_PES = re.compile(rb"\x00\x00\x01[\xe0-\xef]..[\x80-\xbf]", re.DOTALL)
_TS_PACKET_BYTES = 188


def ends_in_padding(path: Path) -> bool:
    """Recorders make a file at its full size, of zeros or of erased flash, and then fill it."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _MIN_PADDING_BYTES))
        return set(file.read(_MIN_PADDING_BYTES)) in ({0}, {0xFF})


def video_pids(path: Path) -> set[int]:
    """The PIDs that carry video in samples from all over a transport stream.

    PyAV offers only the streams that FFmpeg meets at a file's start and end.
    """
    seen: Counter[int] = Counter()
    with path.open("rb") as file:
        size, read_to = file.seek(0, os.SEEK_END), 0
        for window in range(1, _WINDOWS + 1):
            stop = size * window // _WINDOWS
            data = file.read(stop - file.seek(max(read_to, stop - _WINDOW_BYTES)))
            pids = (_pid_of(data, match.start()) for match in _VIDEO_PES.finditer(data))
            seen.update(pid for pid in pids if pid is not None)
            read_to = stop
    return {pid for pid, count in seen.items() if count > 1}  # once may be a flipped bit


def _pid_of(data: bytes, payload: int) -> int | None:
    """Find the packet whose payload starts a unit here."""
    earliest, head = max(0, payload - _TS_PACKET_BYTES), payload - 3
    while (head := data.rfind(b"\x47", earliest, max(head, 0))) >= 0:
        adaptation = 1 + data[head + 4] if data[head + 3] & 0x20 else 0
        if data[head + 1] & 0xC0 == 0x40 and head + 4 + adaptation == payload:
            return int.from_bytes(data[head + 1 : head + 3]) & 0x1FFF
    return None
