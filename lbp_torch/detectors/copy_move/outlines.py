"""Where a run, or its source, lies in the picture: as a box, and as masks."""

import numpy as np
from scipy import ndimage

from lbp_torch.core.results import Box
from lbp_torch.detectors.copy_move.cells import TILE_CELLS, cell_size_for
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.masks import CellMasks, bounding_box


def box_of(run: Run, *, at_source: bool) -> Box:
    if run.whole_picture:
        return 0, 0, run.geometry.width, run.geometry.height
    y, x = np.nonzero(run.tiles)
    (dx, dy), size = _shift(run, at_source), TILE_CELLS * cell_size_for(run.geometry)
    return bounding_box(x * size + dx, y * size + dy, size, run.geometry)


def masks_of(run: Run, *, at_source: bool) -> CellMasks:
    first, last = run.opening.first, run.closing.last
    centres = [(match.first + match.last) / 2 for match in run.matches]
    # Each match speaks for the frames nearest its middle, with help from its neighbours.
    starts = np.maximum.accumulate([first, *np.convolve(centres, [0.5, 0.5], "full")[1:-1]])
    flags = np.array(
        [
            _solid(np.any([match.tiles for match in run.matches[max(0, i - 1) : i + 2]], 0))
            for i in range(len(run.matches))
        ]
    )
    frames = starts.astype(int)
    if at_source and run.offset.backwards:
        frames, flags = run.offset.time - np.append(frames[1:], last)[::-1], flags[::-1]
        last = run.offset.source(first)
    elif at_source:
        frames, last = frames - run.offset.time, run.offset.source(last)
    size = TILE_CELLS * cell_size_for(run.geometry)
    if run.whole_picture:
        flags = np.ones((len(flags), 1, 1), bool)
        size = max(run.geometry.stored_width, run.geometry.stored_height)
    return CellMasks(
        flags,
        frames=frames,
        end_frame=last,
        cell_size=size,
        geometry=run.geometry,
        shifts=np.tile(_shift(run, at_source), (len(flags), 1)),
    )


def _shift(run: Run, at_source: bool) -> tuple[int, int]:
    pixels = cell_size_for(run.geometry) * at_source
    return run.offset.dx * pixels, run.offset.dy * pixels


def _solid(tiles: np.ndarray) -> np.ndarray:
    """A paste has no holes, though its still parts show nothing."""
    closed = ndimage.binary_closing(np.pad(tiles, 2), np.ones((3, 3)), 2)
    return np.asarray(ndimage.binary_fill_holes(closed)[2:-2, 2:-2])
