"""Pure, batched tensor operators. Each output is on its input's device."""

from lbp_torch.ops.blocks import (
    block_distance,
    block_sum,
    cell_means,
    cell_sums,
    count_equal,
    count_unchanged,
)
from lbp_torch.ops.descriptors import hog, iflt
from lbp_torch.ops.flow import block_flow
from lbp_torch.ops.illuminant import grey_world_map, highlights, iic_illuminant, iic_map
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
from lbp_torch.ops.residual import surprise
from lbp_torch.ops.superpixels import superpixels
from lbp_torch.ops.texture import block_change, block_texture

__all__ = [
    "align",
    "block_change",
    "block_distance",
    "block_flow",
    "block_motion",
    "block_sum",
    "block_texture",
    "camera_motion",
    "cell_means",
    "cell_sums",
    "closing",
    "count_equal",
    "count_unchanged",
    "covered_blocks",
    "cumulative_shift",
    "dilate",
    "erode",
    "grey_world_map",
    "highlights",
    "hog",
    "iflt",
    "iic_illuminant",
    "iic_map",
    "mode_vector",
    "opening",
    "spatial_lbp",
    "superpixels",
    "surprise",
    "temporal_lbp",
]
