"""Outline a copied object in each frame, where the search knows only its path."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.cells import TILE_CELLS, cell_size_for
from lbp_torch.detectors.copy_move.decision import Repeats
from lbp_torch.detectors.copy_move.outlines import masks_of
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.second_look.footage import Footage, footage_of
from lbp_torch.detectors.masks import CellMasks
from lbp_torch.detectors.protocol import SecondLook

_MAX_FRAMES = 1000  # of a file; the copies beyond keep their paths
_PIECE_FRAMES = 128


def outline_copies(repeats: Repeats, look: SecondLook) -> Iterator[CellMasks]:
    """Yield the masks of each copied region."""
    spare = _MAX_FRAMES
    for run in repeats.regions.copies:
        masks, length = None, run.closing.last - run.opening.first + 1
        # Noise that repeats, or a seam, shows that the still parts were pasted too.
        if run.is_seamless and not run.noise_repeats and length <= spare:
            spare -= length
            masks = _outline(footage_of(repeats, look, run.geometry), run)
        yield masks or masks_of(run, at_source=run.later_is_copy is False)


def _outline(footage: Footage, run: Run) -> CellMasks | None:
    size, offset = cell_size_for(run.geometry), run.offset
    dx, dy = offset.dx * size, offset.dy * size
    window = footage.overlap(dx, dy)
    path = footage.pixels(ndimage.binary_dilation(run.tiles, np.ones((3, 3))), TILE_CELLS, window)
    margin = round(thresholds.OUTLINE_MARGIN_SHARE * run.geometry.stored_width / window.scale)
    frames, outlines = torch.arange(run.opening.first, run.closing.last + 1), []
    for piece in frames.tensor_split(-(-len(frames) // _PIECE_FRAMES)):
        sources = offset.sources(piece)
        # In both runs, so that a passer-by, or the original on its own way, is left out.
        both = _foreground(footage.around(piece, 0, window).at(piece)) & path
        both &= _foreground(footage.around(sources, 0, window.moved(dx, dy)).at(sources))
        grown = ops.dilate(ops.opening(both), size=2 * margin + 1)
        outlines += [ndimage.binary_fill_holes(outline) for outline in grown.numpy()]
    flags, origin = np.array(outlines), (window.x, window.y)
    if run.later_is_copy is False:
        frames, order = offset.sources(frames).sort()
        flags, origin = flags[order.numpy()], (window.x + dx, window.y + dy)
    # An object at rest becomes background, so it keeps its latest outline.
    shown = flags.any((1, 2))
    if not shown.any():
        return None
    starts = frames.numpy()[shown]
    starts[0] = frames[0]
    return CellMasks(
        flags[shown],
        frames=starts,
        end_frame=int(frames[-1]),
        cell_size=window.scale,
        geometry=run.geometry,
        shifts=np.tile(origin, (len(starts), 1)),
    )


def _foreground(levels: Tensor) -> Tensor:
    apart = functional.avg_pool2d(levels - levels.median(0).values, 3, 1, 1)
    return apart.abs() > thresholds.MIN_OBJECT_LEVELS
