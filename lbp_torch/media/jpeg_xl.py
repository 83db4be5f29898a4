"""A JPEG XL header (ISO/IEC 18181-1). The decoder gives pixels only, whatever their number."""

from dataclasses import dataclass

_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_MAX_HEADER_BYTES = 64

# A U32 field: two bits choose one of four (offset, number of further bits).
_Choices = tuple[tuple[int, int], ...]
_SIDE = ((1, 9), (1, 13), (1, 18), (1, 30))
_PREVIEW_SIDE = ((1, 6), (65, 8), (321, 10), (1345, 12))
_PREVIEW_EIGHTHS = ((16, 0), (32, 0), (1, 5), (33, 9))
_TICKS = ((100, 0), (1000, 0), (1, 10), (1, 30))
_SECONDS = ((1, 0), (1001, 0), (1, 8), (1, 10))
_LOOPS = ((0, 0), (0, 3), (0, 16), (0, 32))
_INTEGER_DEPTH = ((8, 0), (10, 0), (12, 0), (1, 6))


@dataclass(frozen=True, kw_only=True)
class JpegXlHeader:
    width: int
    height: int
    white: int = 255
    """The largest sample: 1 for floating point."""
    is_animated: bool = False

    @classmethod
    def parse(cls, data: bytes) -> "JpegXlHeader":
        start = _codestream_offset(data) + 2
        bits = _Bits(data[start : start + _MAX_HEADER_BYTES])
        width, height = _size(bits)
        if bits.take(1):  # all metadata has its default
            return cls(width=width, height=height)
        is_animated = bool(bits.take(1)) and _skip_extra_fields(bits)
        white = 1 if bits.take(1) else 2 ** bits.choose(_INTEGER_DEPTH) - 1
        return cls(width=width, height=height, white=white, is_animated=is_animated)


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def choose(self, choices: _Choices) -> int:
        offset, count = choices[self.take(2)]
        return offset + self.take(count)


def _size(bits: _Bits) -> tuple[int, int]:
    is_small = bits.take(1)

    def side() -> int:
        return 8 * (bits.take(5) + 1) if is_small else bits.choose(_SIDE)

    height = side()
    if not (ratio := bits.take(3)):
        return side(), height
    across, down = _RATIOS[ratio - 1]
    return height * across // down, height


def _skip_extra_fields(bits: _Bits) -> bool:
    """Pass the orientation, intrinsic size, preview and timing. Return whether it is animated."""
    bits.take(3)
    if bits.take(1):
        _size(bits)
    if bits.take(1):
        side = _PREVIEW_EIGHTHS if bits.take(1) else _PREVIEW_SIDE
        bits.choose(side)
        if not bits.take(3):
            bits.choose(side)
    if is_animated := bool(bits.take(1)):
        for choices in (_TICKS, _SECONDS, _LOOPS):
            bits.choose(choices)
        bits.take(1)
    return is_animated


def _codestream_offset(data: bytes) -> int:
    if data.startswith(b"\xff\x0a"):
        return 0
    at = 0
    while at < len(data):
        length, kind, header = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8], 8
        if length == 1:
            length, header = int.from_bytes(data[at + 8 : at + 16]), 16
        if kind in (b"jxlc", b"jxlp"):  # the whole stream, or a numbered part
            return at + header + (4 if kind == b"jxlp" else 0)
        at += length or len(data)
    raise ValueError("it has no JPEG XL codestream")
