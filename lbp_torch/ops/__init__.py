"""Pure, batched tensor operators. Each output is on its input's device."""

from lbp_torch.ops.blocks import block_sum, count_equal, count_unchanged
from lbp_torch.ops.flow import block_flow
from lbp_torch.ops.lbp import spatial_lbp, temporal_lbp
from lbp_torch.ops.morphology import closing, dilate, erode, opening
from lbp_torch.ops.motion import (
    align,
    block_motion,
    camera_motion,
    covered_blocks,
    cumulative_shift,
    mode_vector,
)

__all__ = [
    "align",
    "block_flow",
    "block_motion",
    "block_sum",
    "camera_motion",
    "closing",
    "count_equal",
    "count_unchanged",
    "covered_blocks",
    "cumulative_shift",
    "dilate",
    "erode",
    "mode_vector",
    "opening",
    "spatial_lbp",
    "temporal_lbp",
]
