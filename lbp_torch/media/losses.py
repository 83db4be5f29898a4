"""Lost reference pictures that show in the timestamps and the rhythm of key frames."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from lbp_torch.media.bitstream import flags as f

_MIN_NUMBERING_CYCLE = 16  # H.264's frame_num cannot show a loss of whole turns of it


def mark_losses(
    flags: NDArray[np.uint16],
    pts: NDArray[np.int64] | None,
    missing: dict[int, int],
    *,
    numbered: bool,
) -> None:
    """Flag the packets that follow a lost reference picture.

    Args:
        flags: Each packet's, changed in place.
        pts: Each packet's, if all have one.
        missing: By packet, how many frames the timestamps lack before it.
        numbered: Whether the codec's own numbering has shown most losses already.
    """
    reordered = flags & f.REORDERED != 0
    if not numbered:
        flags[list(missing)] |= f.DOUBTFUL
        if pts is not None:  # a B picture that is shown after the last anchor has lost its own
            anchor = np.maximum.accumulate(np.where(reordered, 0, np.arange(len(flags))))
            flags[reordered & (pts > pts[anchor])] |= f.ORPHAN
    if missing:
        _mark_by_rhythm(flags, missing, numbered=numbered, all_references=not reordered.any())


def _mark_by_rhythm(
    flags: NDArray[np.uint16], missing: dict[int, int], *, numbered: bool, all_references: bool
) -> None:
    """An encoder counts frames between key frames, and that count survives the frames it skips.

    If frames are lost afterwards, it falls short by just as many as the timestamps lack.
    """
    keys = np.flatnonzero(flags & f.KEY)
    lengths = np.diff(keys).tolist()
    groups = {row: int(np.searchsorted(keys, row)) - 1 for row in missing}
    lost: Counter[int] = Counter()
    for row, group in groups.items():
        lost[group] += missing[row]
    intervals = {length for group, length in enumerate(lengths) if group not in lost}
    if len(intervals) != 1:
        return
    (interval,) = intervals
    for row, group in groups.items():
        if 0 <= group < len(lengths) and not flags[row] & f.KEY:
            length = lengths[group]
            fits = length % interval and (length + lost[group]) % interval == 0
            uncounted = not numbered or missing[row] % _MIN_NUMBERING_CYCLE == 0
            lost_key_frame = length > interval
            if fits and (lost_key_frame or (all_references and uncounted)):
                flags[row] |= f.ORPHAN
