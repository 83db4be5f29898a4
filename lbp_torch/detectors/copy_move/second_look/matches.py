"""Put what the second look finds into the record that the search uses."""

from dataclasses import replace

import numpy as np
import torch

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Offset
from lbp_torch.detectors.copy_move.cells import TILE_CELLS, cell_size_for, shifted
from lbp_torch.detectors.copy_move.seams import Seams
from lbp_torch.detectors.copy_move.second_look.footage import Clip, Footage
from lbp_torch.detectors.copy_move.verify import Match


def describe(
    own: Clip,
    theirs: Clip,
    offset: Offset,
    ends: tuple[int, int],
    tiles: np.ndarray,
    *,
    footage: Footage,
    strength: float,
    seams: Seams,
) -> Match:
    """``offset`` is in pixels. If the source is the later run, the two change places."""
    size, sources = cell_size_for(footage.geometry), tuple(map(offset.source, ends))
    offset = replace(offset, dx=round(offset.dx / size), dy=round(offset.dy / size))
    if sum(sources) > sum(ends):
        dx, dy = (round(-shift / TILE_CELLS) for shift in (offset.dx, offset.dy))
        tiles = shifted(torch.from_numpy(tiles)[None], dx, dy)[0].numpy()
        own, theirs, offset = theirs, own, offset.swapped()
        ends = min(sources), max(sources)
        sources = tuple(map(offset.source, ends))
        seams = Seams(*seams[2:], *seams[:2])
    return Match(
        offset=offset,
        first=ends[0],
        last=ends[1],
        seconds=(own.seconds_at(ends[0]), own.seconds_at(ends[1])),
        source_seconds=(theirs.seconds_at(sources[0]), theirs.seconds_at(sources[1])),
        tiles=tiles,
        strength=strength,
        from_start=min(sources) < footage.frames.start + CHUNK_FRAMES,
        to_end=ends[1] >= footage.frames.stop - thresholds.VIDEO_END_FRAMES,
        seams=seams,
    )
