"""Which frames are built on damage, and why.

A decoder hides damage by copying older pixels, which looks just like a forgery. So all that
follows it counts as damaged, up to the next clean key frame.
"""

import re
from collections.abc import Sequence

import av.logging

from lbp_torch.media.bitstream import flags as f
from lbp_torch.media.container import Message

CUT_SHORT = "The video data is damaged or cut short: the container could not be read whole."
UNDECODABLE = "The video data is damaged or cut short: some frames could not be decoded."
CONCEALED = "The video data is damaged: the decoder met errors inside frames and concealed them."
BAD_CHECKSUM = "The video data is damaged: a frame does not match its checksum."
BAD_HEADER = "The video data is damaged: a slice or picture header is invalid."
LOST_REFERENCE = (
    "The video is damaged: frames or key frames are lost, and later frames depend on them."
)
LEAD_IN = (
    "The video starts between key frames, so the lead-in before the first key frame cannot be "
    "decoded."
)
DAMAGE_FLAGS = f.CORRUPT | f.ORPHAN | f.LEAD_IN

# Errors about data beside the picture, which intact files from real cameras give.
_HARMLESS = re.compile(
    r"\bSEI\b|\bVUI\b|APP fields|mmco: unref short|number of reference frames|exif|low_delay flag"
    r"|Invalid timecode|aspect ratio|not implemented|upload a sample|\bRPU\b|DOVI|ICC"
    r"|non-intra slice in an IDR",  # a stray unit; were it a real slice, concealment would follow
    re.IGNORECASE,
)
_CONCEALING = re.compile(r"concealing|EOI missing|Skipping invalid undecodable", re.IGNORECASE)
_CAUSES = {
    BAD_CHECKSUM: re.compile(r"CRC|checksum"),
    LOST_REFERENCE: re.compile(r"find ref|[Mm]issing reference|reference.* missing|Duplicate POC"),
    BAD_HEADER: re.compile(r"header|[SP]PS|NAL unit"),
}


def _cause_in_flags(flags: int) -> str:
    return LEAD_IN if flags & f.LEAD_IN else CUT_SHORT if flags & f.CORRUPT else LOST_REFERENCE


def cause_in_log(messages: Sequence[Message]) -> str | None:
    """The damage, if any, that a decoder logged for one packet."""
    texts = " ".join(
        text
        for level, _, text in messages
        if _CONCEALING.search(text) or (level <= av.logging.ERROR and not _HARMLESS.search(text))
    )
    if not texts:
        return None
    return next((cause for cause, words in _CAUSES.items() if words.search(texts)), CONCEALED)


class DamageTracker:
    """Hears of damaged packets in decoding order, and is asked about pictures as they are shown."""

    def __init__(self) -> None:
        self._damaged: dict[int, str] = {}
        self._recovery = self._last_key = 0
        self._spreading = False

    def send(self, row: int, flags: int) -> None:
        """A packet goes to the decoder."""
        if flags & (f.KEY | f.RECOVERY):
            self._last_key = row
        if flags & DAMAGE_FLAGS:
            self.add(row, _cause_in_flags(flags))

    def add(self, row: int, cause: str) -> None:
        """Whatever else goes wrong before the next key frame follows from the first cause."""
        if not any(self._last_key <= earlier <= row for earlier in self._damaged):
            self._damaged.setdefault(row, cause)

    def withdraw(self, cause: str) -> None:
        self._damaged = {row: own for row, own in self._damaged.items() if own != cause}

    def show(self, row: int, flags: int) -> tuple[str | None, str | None]:
        """Return the damage that this picture puts an end to, and the damage that it bears."""
        clean_from = row if flags & f.KEY else None
        if flags & f.RECOVERY:
            clean_from, self._recovery = self._recovery, row
        if not self._damaged:
            self._spreading = False
            return None, None
        ended = None
        if clean_from is not None:
            ended, self._spreading = self.first(before=clean_from), False
            self._damaged = {r: cause for r, cause in self._damaged.items() if r >= clean_from}
        own = self.first(before=None if self._spreading else row + 1)
        self._spreading = own is not None
        return ended, own

    def first(self, before: int | None = None) -> str | None:
        row = min(self._damaged, default=None)
        return None if row is None or (before is not None and row >= before) else self._damaged[row]
