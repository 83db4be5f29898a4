"""Whether a JPEG holds all of its picture. libjpeg paints what is missing grey, in silence."""

import io
import re
import zlib
from dataclasses import dataclass

from PIL.JpegImagePlugin import JpegImageFile

END_MARKER = b"\xff\xd9"
# In compressed data, FF is followed by a stuffed zero or by a restart marker.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_HUFFMAN_FRAMES, _PROGRESSIVE_FRAME, _SCAN = (0xC0, 0xC1, 0xC2), 0xC2, 0xDA
_MIN_ZERO_PADDING = 16
_BAND_ROWS = 256


@dataclass(frozen=True, kw_only=True)
class JpegStream:
    """The first picture in a file."""

    data: bytes
    """Up to its end marker, or to where that should be."""
    has_end_marker: bool
    has_all_scans: bool
    is_huffman: bool

    @classmethod
    def parse(cls, data: bytes) -> "JpegStream":
        at, frame = 0, None
        missing: set[tuple[int, int]] = set()  # components' coefficients that lack their last bit
        while (marker := _MARKER.search(data, at)) and marker[0] != END_MARKER:
            kind = marker[0][1]
            at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
            body = data[marker.end() + 2 : at]
            if kind in _HUFFMAN_FRAMES and frame is None:
                frame, missing = kind, {(c, k) for c in body[6::3] for k in range(64)}
            elif kind == _SCAN and len(body) > 3 and at <= len(data):
                first, last, bits = body[-3:] if frame == _PROGRESSIVE_FRAME else (0, 63, 0)
                if bits & 15 == 0:
                    missing -= {(c, k) for c in body[1:-3:2] for k in range(first, last + 1)}
        if marker:
            data = data[: marker.start()]
        elif data.endswith(bytes(_MIN_ZERO_PADDING)):  # space reserved for a copy that stopped
            data = data[: len(data.rstrip(b"\0")) + 1]
        return cls(
            data=data.rstrip(b"\xff"),
            has_end_marker=bool(marker),
            has_all_scans=not missing,
            is_huffman=frame is not None,
        )

    def is_whole(self) -> bool:
        """Decode it with two different endings: no pixel of a whole picture depends on them."""
        if not self.is_huffman:  # an arithmetic coder may leave out its last zeros
            return self.has_end_marker
        if not (self.has_end_marker or self.has_all_scans):
            return False
        return self._checksum(b"\0\0" * 16) == self._checksum(b"\xb6\x5b" * 16)

    def _checksum(self, filler: bytes) -> int:
        # With every restart marker, so that a cut between two intervals reaches the filler too.
        ending = b"".join(filler + bytes([0xFF, 0xD0 + number]) for number in range(8))
        with JpegImageFile(io.BytesIO(self.data + ending + filler + END_MARKER)) as image:
            checksum, (width, height) = 0, image.size
            for top in range(0, height, _BAND_ROWS):  # in bands, so as not to hold it twice
                band = image.crop((0, top, width, min(top + _BAND_ROWS, height)))
                checksum = zlib.crc32(band.tobytes(), checksum)
            return checksum
