"""H.264 slice headers (ITU-T H.264, 7.3).

FFmpeg fills a gap in ``frame_num`` with copies of older pictures and says nothing, so this is the
only place where a lost reference picture shows.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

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

_SLICE, _IDR, _SPS, _PPS = 1, 5, 7, 8
_P, _B, _I = 0, 1, 2
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}
_SHORT_HEADER_BYTES, _MAX_HEADER_BYTES = 20, 1024
# How many Exp-Golomb codes follow each memory management operation.
_OPERANDS = {1: 1, 2: 1, 3: 2, 4: 1, 6: 1}
_RESET = 5


class _Sps(NamedTuple):
    separate_planes: bool
    has_chroma: bool
    frame_num_bits: int
    order_bits: int
    order_deltas: bool
    gaps_allowed: bool
    fields: bool


class _Pps(NamedTuple):
    sps: int
    bottom_order: bool
    references: tuple[int, int]
    weighted: tuple[bool, bool]
    redundant: bool


class _Slice(NamedTuple):
    kind: int
    sps: _Sps
    pps: _Pps
    frame_num: int
    bottom_field: bool | None
    order: int
    rest: Bits


class H264Scanner(Scanner):
    reads_headers = knows_order = finds_losses = True

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._sps: dict[int, _Sps] = {}
        self._pps: dict[int, _Pps] = {}
        self._length_size, self._sets = 0, ParameterSets()
        self._reference: tuple[int, bytes, int] | None = None  # frame_num, packet, slice's start
        self._first_field: tuple[int, bool] | None = None
        self._order = self._key_order = self._max_order = 0
        with suppress(HeaderError, LookupError):
            if extradata[:1] == b"\1":
                self._length_size = (extradata[4] & 3) + 1
                starts, at = listed_units(extradata, 6, extradata[5] & 31)
                starts += listed_units(extradata, at + 1, extradata[at])[0]
            else:
                starts = list(nal_units(extradata, 0))
            for start in starts:
                self._read_parameters(extradata, start, 2 if self._length_size else 0)

    def _scan(self, data: bytes, key: bool) -> int:
        units = nal_units(data, self._length_size)
        for start in units:
            if _is_slice(data[start]):
                return self._picture(data, start, units, key)
            self._read_parameters(data, start, self._length_size)
        return f.HIDDEN | f.DOUBTFUL

    def _picture(self, data: bytes, start: int, later_units: Iterator[int], key: bool) -> int:
        header = self._slice(data, start, _SHORT_HEADER_BYTES)
        idr, is_reference = data[start] & 31 == _IDR, bool(data[start] & 0x60)
        flags = self._sets.flags()
        if idr:
            flags |= f.KEY
        elif header.kind == _I and (key or self._reference is None):
            flags |= f.KEY | f.OPEN
        elif key and header.kind == _P:
            flags |= f.RECOVERY
        if not idr and self._follows_gap(header):
            whole = flags & f.KEY or header.sps.gaps_allowed
            flags |= f.DOUBTFUL if whole else f.ORPHAN
        if is_reference:
            self._reference = (header.frame_num, data, start)
        if self._is_second_field(header, data, later_units):
            return f.HIDDEN
        return flags | self._place(header, flags, is_reference)

    def _follows_gap(self, header: _Slice) -> bool:
        if self._reference is None:
            return False
        previous, data, start = self._reference
        if (header.frame_num - previous) % (1 << header.sps.frame_num_bits) <= 1:
            return False
        return not (header.frame_num == 1 and self._resets_numbering(data, start))

    def _is_second_field(self, header: _Slice, data: bytes, later_units: Iterator[int]) -> bool:
        first, self._first_field = self._first_field, None
        if header.bottom_field is None:
            return False
        if first == (header.frame_num, not header.bottom_field):
            return True
        paired = any(
            self._slice(data, start, _SHORT_HEADER_BYTES).bottom_field != header.bottom_field
            for start in later_units
            if _is_slice(data[start])
        )
        self._first_field = None if paired else (header.frame_num, header.bottom_field)
        return False

    def _place(self, header: _Slice, flags: int, is_reference: bool) -> int:
        """Where the picture is shown, by its picture order count."""
        if not header.sps.order_bits:
            return f.REORDERED | f.DOUBTFUL if header.kind == _B else 0
        order = unwrap(header.order, self._order, 1 << header.sps.order_bits)
        if is_reference:
            self._order = order
        if flags & f.KEY:
            self._key_order = self._max_order = order
        if order >= self._max_order:
            self._max_order = order
            return 0
        return f.REORDERED | (f.LEADING if order < self._key_order else 0)

    def _slice(self, data: bytes, start: int, limit: int) -> _Slice:
        bits = Bits(data, start + 1, limit)
        bits.golomb()
        kind = (_P, _B, _I, _P, _I)[bits.golomb(9) % 5]
        pps = self._pps[bits.golomb()]
        sps = self._sps[pps.sps]
        if sps.separate_planes:
            bits.read(2)
        frame_num = bits.read(sps.frame_num_bits)
        bottom_field = bool(bits.read(1)) if sps.fields and bits.read(1) else None
        if data[start] & 31 == _IDR:
            bits.golomb()
        return _Slice(kind, sps, pps, frame_num, bottom_field, bits.read(sps.order_bits), bits)

    def _resets_numbering(self, data: bytes, start: int) -> bool:
        """Whether a reference picture restarts ``frame_num``, as some encoders' do."""
        if data[start] & 31 == _IDR:
            return False
        with suppress(HeaderError, LookupError):
            header = self._slice(data, start, _MAX_HEADER_BYTES)
            bits = _skip_to_marking(header)
            if bits.read(1):
                while operation := bits.golomb():
                    if operation == _RESET:
                        return True
                    bits.skip_golombs(_OPERANDS[operation])
        return False

    def _read_parameters(self, data: bytes, start: int, length_size: int) -> None:
        kind = data[start] & 31
        if kind == _SPS:
            number, sps = _read_sps(Bits(data, start + 1, _MAX_HEADER_BYTES))
            self._sps[number] = sps
        elif kind == _PPS:
            number, pps = _read_pps(Bits(data, start + 1, _SHORT_HEADER_BYTES))
            self._pps[number] = pps
        else:
            return
        self._sets.add((kind, number), data, start, length_size)


def _is_slice(header: int) -> bool:
    """An IDR picture is always a reference; a unit that says otherwise is something else."""
    return header & 31 in (_SLICE, _IDR) and header != _IDR


def _read_sps(bits: Bits) -> tuple[int, _Sps]:
    profile = bits.read(24) >> 16
    number, chroma, separate_planes = bits.golomb(31), 1, False
    if profile in _HIGH_PROFILES:
        chroma = bits.golomb(3)
        separate_planes = chroma == 3 and bool(bits.read(1))
        bits.skip_golombs(2)
        if bits.read(2) & 1:
            for matrix in range(12 if chroma == 3 else 8):
                if bits.read(1):
                    _skip_scaling_list(bits, 16 if matrix < 6 else 64)
    frame_num_bits, order_type = bits.golomb(12) + 4, bits.golomb(2)
    order_bits, order_deltas = bits.golomb(12) + 4 if order_type == 0 else 0, False
    if order_type == 1:
        order_deltas = not bits.read(1)
        bits.skip_golombs(2)
        bits.skip_golombs(bits.golomb(255))
    bits.golomb()
    gaps_allowed = bool(bits.read(1))
    bits.skip_golombs(2)
    return number, _Sps(
        separate_planes=separate_planes,
        has_chroma=chroma > 0 and not separate_planes,
        frame_num_bits=frame_num_bits,
        order_bits=order_bits,
        order_deltas=order_deltas,
        gaps_allowed=gaps_allowed,
        fields=not bits.read(1),
    )


def _skip_scaling_list(bits: Bits, size: int) -> None:
    scale = 8
    for _ in range(size):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return


def _read_pps(bits: Bits) -> tuple[int, _Pps]:
    number, sps, bottom_order = bits.golomb(255), bits.golomb(31), bool(bits.read(2) & 1)
    bits.golomb(0)  # slice groups, which FFmpeg does not decode
    references = bits.golomb(31) + 1, bits.golomb(31) + 1
    weighted = bool(bits.read(1)), bits.read(2) == 1
    bits.skip_golombs(3)
    return number, _Pps(sps, bottom_order, references, weighted, bool(bits.read(3) & 1))


def _skip_to_marking(header: _Slice) -> Bits:
    """Read on from the picture order count up to ``dec_ref_pic_marking``."""
    bits, sps, pps = header.rest, header.sps, header.pps
    bottom_order = pps.bottom_order and header.bottom_field is None
    bits.skip_golombs(bottom_order if sps.order_bits else sps.order_deltas * (1 + bottom_order))
    bits.skip_golombs(pps.redundant)
    if header.kind == _I:
        return bits
    bits.read(header.kind == _B)
    lists = pps.references[: 1 + header.kind]
    references = [bits.golomb(31) + 1 for _ in lists] if bits.read(1) else list(lists)
    for _ in lists:
        if bits.read(1):
            while bits.golomb(3) != 3:
                bits.golomb()
    if pps.weighted[header.kind]:
        bits.skip_golombs(1 + sps.has_chroma)
        for _ in range(sum(references)):
            bits.skip_golombs(2 * bits.read(1))
            bits.skip_golombs(4 * bits.read(sps.has_chroma))
    return bits
