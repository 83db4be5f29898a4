"""The part of the picture that a fill has to work on."""

import numpy as np


def around(masks: np.ndarray, margin: int) -> tuple[slice, slice]:
    """Return the rows and columns of the masks' joint bounding box, grown by a margin."""
    joint = np.asarray(masks.any(0) if masks.ndim == 3 else masks)
    rows, columns = np.flatnonzero(joint.any(1)), np.flatnonzero(joint.any(0))
    if not len(rows):
        return slice(0, margin), slice(0, margin)
    return (
        slice(max(rows[0] - margin, 0), rows[-1] + margin + 1),
        slice(max(columns[0] - margin, 0), columns[-1] + margin + 1),
    )
