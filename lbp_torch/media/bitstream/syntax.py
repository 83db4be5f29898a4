"""Bits and NAL units, and the scanner that knows no codec."""

from collections.abc import Iterator

from lbp_torch.media.bitstream.flags import DOUBTFUL, KEY, NEW_PARAMETERS, NO_ENTRY

START_CODE = b"\0\0\1"


class HeaderError(Exception):
    """A header breaks its codec's syntax."""


class Bits:
    """Reads up to ``limit`` bytes of a NAL unit."""

    def __init__(self, data: bytes, start: int, limit: int) -> None:
        payload = data[start : start + limit].replace(b"\0\0\3", b"\0\0")
        self._value, self._left = int.from_bytes(payload), 8 * len(payload)

    def read(self, count: int) -> int:
        self._left -= count
        if self._left < 0:
            raise HeaderError
        value = self._value >> self._left
        self._value ^= value << self._left
        return value

    def golomb(self, maximum: int = 2**32) -> int:
        """An unsigned Exp-Golomb code; a signed one has the same length."""
        value = self.read(2 * (self._left - self._value.bit_length()) + 1) - 1
        if value > maximum:
            raise HeaderError
        return value

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


def nal_units(data: bytes, length_size: int) -> Iterator[int]:
    """Yield where each NAL unit starts. They follow lengths, or start codes if that size is 0."""
    if length_size:
        starts, at = [], 0
        while at + length_size < len(data):
            starts.append(at + length_size)
            length = int.from_bytes(data[at : at + length_size])
            at += length_size + length
            if not length or at > len(data):
                raise HeaderError
        yield from starts
        return
    at = data.find(START_CODE)
    while 0 <= at < len(data) - 4:
        yield at + 3
        at = data.find(START_CODE, at + 3)


def listed_units(record: bytes, at: int, count: int) -> tuple[list[int], int]:
    """Return the starts of the NAL units that an MP4 configuration record lists, and their end."""
    starts = []
    for _ in range(count):
        starts.append(at + 2)
        at += 2 + int.from_bytes(record[at : at + 2])
    return starts, at


def unwrap(low_bits: int, previous: int, modulus: int) -> int:
    """The number nearest to ``previous`` that has these low bits."""
    return previous + (low_bits - previous + modulus // 2) % modulus - modulus // 2


class Scanner:
    """Gives each packet of one stream its flags, in order. This one trusts the container."""

    reads_headers = False
    """Whether it needs the packets' bytes."""
    knows_order = False
    """Whether it sets ``REORDERED`` and ``LEADING``."""
    finds_losses = False
    """Whether the codec's own numbering shows a lost picture."""

    def __init__(self, extradata: bytes) -> None:
        self.flags: list[int] = []

    def add(self, data: bytes, key: bool) -> None:
        try:
            flags = self._scan(data, key)
        except (HeaderError, LookupError):
            flags = DOUBTFUL | (KEY if key else 0)
        self.flags.append(flags)

    def finish(self) -> list[int]:
        return self.flags

    def _scan(self, data: bytes, key: bool) -> int:
        return KEY if key else 0


class ParameterSets:
    """Tells whether a packet can be decoded with only its own parameter sets and the first ones,
    and whether it changes them."""

    def __init__(self) -> None:
        self._first: dict[tuple[int, int], bytes] = {}
        self._changed: set[tuple[int, int]] = set()
        self._carried: set[tuple[int, int]] = set()
        self._latest: dict[tuple[int, int], bytes] = {}
        self._started = self._renewed = False

    def add(self, name: tuple[int, int], data: bytes, start: int, length_size: int) -> None:
        """Record the set at ``start`` under its NAL unit type and its number."""
        if length_size:
            stop = start + int.from_bytes(data[start - length_size : start])
        else:
            stop = data.find(START_CODE, start) % (len(data) + 1)
        content = data[start:stop].rstrip(b"\0")
        self._carried.add(name)
        self._renewed |= self._started and self._latest.get(name) != content
        self._latest[name] = content
        if not self._started:
            self._first[name] = content
        elif self._first.get(name) != content:
            self._changed.add(name)

    def flags(self) -> int:
        """Ask once for each picture."""
        flags = (0 if self._changed <= self._carried else NO_ENTRY) | NEW_PARAMETERS * self._renewed
        self._carried, self._started, self._renewed = set(), True, False
        return flags
