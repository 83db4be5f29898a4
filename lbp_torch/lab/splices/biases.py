"""The kinds of photo among which false alarms must not differ."""

from collections.abc import Iterator

import numpy as np

_SPREADS, _DARKEST = (0, 10, 20, 100), (0, 35, 55, 100)


def kinds_of(lightness: np.ndarray) -> Iterator[str]:
    """Take the L* of each face's skin."""
    count = len(lightness)
    yield "1 face" if count == 1 else "2 faces" if count == 2 else "3 faces or more"
    for name, edges, value in (
        ("skin lightness spread", _SPREADS, np.ptp(lightness)),
        ("darkest skin", _DARKEST, lightness.min()),
    ):
        band = int(np.digitize(value, edges[1:-1]))
        yield f"{name} {edges[band]:02}-{edges[band + 1]}"
