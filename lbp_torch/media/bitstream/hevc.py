"""HEVC slice headers (ITU-T H.265, 7.3).

The decoder names a missing reference itself, and then drops pictures. Here it is enough to see
that the picture order counts have a hole, so that those frames are counted by decoding them.
"""

from contextlib import suppress
from itertools import pairwise

from lbp_torch.media.bitstream import flags as f
from lbp_torch.media.bitstream.syntax import (
    Bits,
    HeaderError,
    ParameterSets,
    Scanner,
    listed_units,
    nal_units,
    unwrap,
)

_LEADING, _SKIPPED_LEADING = range(6, 10), (8, 9)
_RANDOM_ACCESS, _IDR, _CRA = range(16, 22), (19, 20), 21
_VPS, _SPS, _PPS = 32, 33, 34
_HOLE = bytes(16)
_SHORT_HEADER_BYTES, _MAX_HEADER_BYTES = 12, 256


class HevcScanner(Scanner):
    reads_headers = knows_order = finds_losses = True

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._sps: dict[int, tuple[bool, int]] = {}  # separate planes, bits of the order count
        self._pps: dict[int, tuple[int, bool, int]] = {}  # SPS, has an output flag, extra bits
        self._length_size, self._sets = 0, ParameterSets()
        self._orders: list[int] = []  # since the last key frame
        self._max_order = self._key_frames = 0
        with suppress(HeaderError, LookupError):
            starts = []
            if extradata[:2] == b"\0\0":
                starts = list(nal_units(extradata, 0))
            else:
                self._length_size, at = (extradata[21] & 3) + 1, 23
                for _ in range(extradata[22]):
                    count = int.from_bytes(extradata[at + 1 : at + 3])
                    listed, at = listed_units(extradata, at + 3, count)
                    starts += listed
            for start in starts:
                self._read_parameters(extradata, start, 2 if self._length_size else 0)

    def finish(self) -> list[int]:
        self._close_group()
        return self.flags

    def _scan(self, data: bytes, key: bool) -> int:
        for start in nal_units(data, self._length_size):
            if data[start] >> 1 < _VPS:
                flags = self._picture(data[start] >> 1, Bits(data, start + 2, _SHORT_HEADER_BYTES))
                return flags | (f.CORRUPT | f.DOUBTFUL if self._has_hole(data, start) else 0)
            self._read_parameters(data, start, self._length_size)
        return f.HIDDEN | f.DOUBTFUL

    def _has_hole(self, data: bytes, first_slice: int) -> bool:
        """A unit never holds a run of zeros, but the decoder reads through one without a word."""
        if _HOLE not in data:
            return False
        starts = [at for at in nal_units(data, self._length_size) if at >= first_slice]
        ends = [at - (self._length_size or 3) for at in starts[1:]] + [len(data)]
        slices = (data[a:b] for a, b in zip(starts, ends, strict=True) if data[a] >> 1 < _VPS)
        return any(_HOLE in unit.rstrip(b"\0") for unit in slices)  # zeros may pad its end

    def _picture(self, kind: int, bits: Bits) -> int:
        if not bits.read(1):  # the first slice is missing
            raise HeaderError
        bits.read(kind in _RANDOM_ACCESS)
        sps, has_output_flag, extra_bits = self._pps[bits.golomb()]
        separate_planes, order_bits = self._sps[sps]
        bits.read(extra_bits)
        bits.golomb(2)
        flags = f.HIDDEN if has_output_flag and not bits.read(1) else 0
        flags |= self._sets.flags()
        bits.read(2 * separate_planes)
        order = 0 if kind in _IDR else unwrap(bits.read(order_bits), self._last, 1 << order_bits)
        if kind in _RANDOM_ACCESS:
            self._close_group()
            self._max_order, self._key_frames = order, self._key_frames + 1
            flags |= f.KEY | (f.OPEN if kind == _CRA else 0)
        if kind in _LEADING:
            flags |= f.LEADING
        if kind in _SKIPPED_LEADING and self._key_frames == 1:
            flags |= f.HIDDEN
        self._orders.append(order)
        self._max_order = max(self._max_order, order)
        return flags | (f.REORDERED if order < self._max_order else 0)

    @property
    def _last(self) -> int:
        return self._orders[-1] if self._orders else 0

    def _close_group(self) -> None:
        steps = {after - before for before, after in pairwise(sorted(self._orders))}
        if len(steps) > 1 or 0 in steps:
            self.flags[-1] |= f.DOUBTFUL
        self._orders = []

    def _read_parameters(self, data: bytes, start: int, length_size: int) -> None:
        kind, layer = data[start] >> 1, int.from_bytes(data[start : start + 2]) >> 3 & 63
        if layer or kind not in (_SPS, _PPS):
            return
        if kind == _SPS:
            number = self._read_sps(Bits(data, start + 2, _MAX_HEADER_BYTES))
        else:
            bits = Bits(data, start + 2, _SHORT_HEADER_BYTES)
            number, sps = bits.golomb(63), bits.golomb(15)
            self._pps[number] = (sps, bool(bits.read(2) & 1), bits.read(3))
        self._sets.add((kind, number), data, start, length_size)

    def _read_sps(self, bits: Bits) -> int:
        sub_layers = bits.read(8) >> 1 & 7
        bits.read(96)  # profile, tier and level
        present = [bits.read(2) for _ in range(8 if sub_layers else 0)][:sub_layers]
        bits.read(sum(88 * (both >> 1) + 8 * (both & 1) for both in present))
        number = bits.golomb(15)
        separate_planes = bits.golomb(3) == 3 and bool(bits.read(1))
        bits.skip_golombs(2)
        bits.skip_golombs(4 * bits.read(1) + 2)
        self._sps[number] = (separate_planes, bits.golomb(12) + 4)
        return number
