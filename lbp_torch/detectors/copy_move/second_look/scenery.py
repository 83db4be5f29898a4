"""Under a moving camera, faint scenery passes for noise. Tell whether that explains a run."""

from dataclasses import replace

import torch
from torch import Tensor

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.cells import TILE_CELLS, cell_size_for
from lbp_torch.detectors.copy_move.motion import follow_camera
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.second_look.footage import Footage
from lbp_torch.detectors.copy_move.slow_residual import STRIDE_FRAMES, compressed_detail

_FRAMES = 24
_CAMERA_MARGIN_FRAMES = 12  # a slow pan shows its line only over time


def is_scenery(footage: Footage, run: Run) -> bool:
    """Whether a camera that passes over the same view again, or over a pattern, made the run."""
    match = max(run.matches, key=lambda match: match.strength)
    size, offset = cell_size_for(run.geometry), run.offset
    start = max(match.first, (match.first + match.last - _FRAMES) // 2)
    frames = torch.arange(start, min(start + _FRAMES, match.last + 1))
    window = footage.overlap()
    own = footage.around(frames, _CAMERA_MARGIN_FRAMES, window)
    camera = follow_camera(own.levels[own.valid], size / window.scale)
    if not camera.moves:
        return False
    # A camera's own movement shifts what it sees again, and a motor's return reverses it.
    if offset.moved or (camera.pans and offset.backwards):
        return True
    if camera.pans:
        panned = tuple(replace(match, camera_pans=True) for match in run.matches)
        if Run(panned, run.geometry).is_mechanical:
            return True
    # Paving stones are alike in their joints, but not in their grain.
    sources = offset.sources(frames)
    theirs = footage.around(sources, 0, window)
    inside = footage.pixels(match.tiles, TILE_CELLS, window)
    runs = torch.stack([own.at(frames), theirs.at(sources)])
    # The grain itself tells where the camera barely moves, and its change where the view is bare.
    changes = runs[:, STRIDE_FRAMES:] - runs[:, :-STRIDE_FRAMES]
    alike = max(_detail_correlation(pair, inside) for pair in (runs, changes))
    return alike < thresholds.MIN_DETAIL_CORRELATION


def _detail_correlation(pair: Tensor, inside: Tensor) -> float:
    mine, theirs = (compressed_detail(levels)[:, inside].flatten() for levels in pair)
    return float(torch.cosine_similarity(mine, theirs, 0))
