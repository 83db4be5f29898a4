"""MPEG-1, MPEG-2 and MPEG-4 Part 2 picture headers."""

from lbp_torch.media.bitstream import flags as f
from lbp_torch.media.bitstream.syntax import START_CODE, HeaderError, Scanner

_PICTURE, _GROUP, _VOP = (START_CODE + code for code in (b"\0", b"\xb8", b"\xb6"))
_MODULUS = 1024
_MAX_UNCODED_BYTES = 8


class Mpeg2Scanner(Scanner):
    """``temporal_reference`` numbers the pictures as they are shown, so a lost anchor shows."""

    reads_headers = knows_order = finds_losses = True

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._anchor: int | None = None
        self._step = _MODULUS
        self._steps: dict[int, int] = {}  # by P picture, how far it is from the last anchor
        self._run = self._max_run = self._anchors = 0
        self._after_key = self._closed = False

    def finish(self) -> list[int]:
        for packet, step in self._steps.items():
            if step > self._max_run + 1:
                self.flags[packet] |= f.ORPHAN
        return self.flags

    def _scan(self, data: bytes, key: bool) -> int:
        if (at := data.find(_PICTURE)) < 0:
            raise HeaderError
        number, kind = data[at + 4] << 2 | data[at + 5] >> 6, data[at + 5] >> 3 & 7
        if kind == 3:
            return self._bidirectional(number)
        if kind not in (1, 2):
            raise HeaderError
        if (group := data.find(_GROUP, 0, at)) >= 0:
            self._anchor, self._closed = -1, bool(data[group + 7] & 0x40)
        self._step = _MODULUS if self._anchor is None else (number - self._anchor) % _MODULUS
        if kind == 2 and self._anchor is not None:
            self._steps[len(self.flags)] = self._step
        self._anchor, self._run, self._after_key = number, 0, kind == 1
        self._anchors += 1
        return f.KEY if kind == 1 else 0

    def _bidirectional(self, number: int) -> int:
        self._run += 1
        flags = f.REORDERED | (f.LEADING if self._after_key else 0)
        if self._anchors == 1 and not self._closed:
            flags |= f.HIDDEN | f.DOUBTFUL
        # Some encoders number no picture, and every step is 0.
        if self._anchor is not None and (self._anchor - number) % _MODULUS > self._step > 0:
            return flags | f.ORPHAN
        self._max_run = max(self._max_run, self._run)
        return flags


class Mpeg4Scanner(Scanner):
    """DivX and Xvid pack a B picture in with its anchor, and leave a placeholder later."""

    reads_headers = knows_order = True

    def __init__(self, extradata: bytes) -> None:
        super().__init__(extradata)
        self._packed = self._after_key = False

    def _scan(self, data: bytes, key: bool) -> int:
        if (at := data.find(_VOP)) < 0:
            return f.HIDDEN | (f.DOUBTFUL if len(data) > 1 else 0)
        kind = data[at + 4] >> 6
        uncoded = kind != 2 and len(data) <= _MAX_UNCODED_BYTES
        if kind == 2 or (uncoded and self._packed):
            self._packed &= not uncoded
            return f.REORDERED | (f.LEADING if self._after_key else 0)
        if uncoded:
            return f.HIDDEN | f.DOUBTFUL
        self._packed, self._after_key = data.find(_VOP, at + 4) >= 0, kind == 0
        return f.KEY if kind == 0 else 0
