"""The scanner for each codec, with those that need only a byte or two."""

from lbp_torch.media.bitstream import flags as f
from lbp_torch.media.bitstream.h264 import H264Scanner
from lbp_torch.media.bitstream.hevc import HevcScanner
from lbp_torch.media.bitstream.mpeg import Mpeg2Scanner, Mpeg4Scanner
from lbp_torch.media.bitstream.syntax import HeaderError, Scanner


class _Vp8Scanner(Scanner):
    reads_headers = True

    def _scan(self, data: bytes, key: bool) -> int:
        if int.from_bytes(data[:3], "little") >> 5 not in range(1, len(data)):
            raise HeaderError  # the first partition does not fit
        return (0 if data[0] & 1 else f.KEY) | (0 if data[0] & 0x10 else f.HIDDEN)


class _Vp9Scanner(Scanner):
    reads_headers = True

    def _scan(self, data: bytes, key: bool) -> int:
        if data[0] >> 6 != 2:
            raise HeaderError
        head = data[0] << 1 if data[0] & 0x30 == 0x30 else data[0]  # profile 3 has a spare bit
        shows_existing, inter, shown = head & 8, head & 4, head & 2
        if shows_existing:
            return 0
        superframe = data[-1] & 0xE0 == 0xC0
        return (0 if inter else f.KEY) | (0 if shown or superframe else f.HIDDEN)


class _JpegScanner(Scanner):
    reads_headers = True

    def _scan(self, data: bytes, key: bool) -> int:
        return f.KEY | (0 if data.startswith(b"\xff\xd8") else f.DOUBTFUL)


_SCANNERS: dict[str, type[Scanner]] = {
    "h264": H264Scanner,
    "hevc": HevcScanner,
    "mpeg1video": Mpeg2Scanner,
    "mpeg2video": Mpeg2Scanner,
    "mpeg4": Mpeg4Scanner,
    "vp8": _Vp8Scanner,
    "vp9": _Vp9Scanner,
    "mjpeg": _JpegScanner,
}


def scanner_for(codec: str, extradata: bytes) -> Scanner:
    return _SCANNERS.get(codec, Scanner)(extradata)
