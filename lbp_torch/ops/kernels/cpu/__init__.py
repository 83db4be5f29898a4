"""The CPU's kernels, compiled by Numba."""

from lbp_torch.ops.kernels.cpu.blocks import (
    block_distance,
    block_sum,
    cell_means,
    cell_sums,
    count_equal,
)
from lbp_torch.ops.kernels.cpu.illuminant import edge_sizes, highlights, label_sums
from lbp_torch.ops.kernels.cpu.lbp import spatial_lbp, temporal_lbp
from lbp_torch.ops.kernels.cpu.morphology import spread
from lbp_torch.ops.kernels.cpu.motion import align, flow_moments, search
from lbp_torch.ops.kernels.cpu.residual import detail_vectors, surprise
from lbp_torch.ops.kernels.cpu.signs import (
    correlate_signs,
    gathered_products,
    tile_agreement,
    unpack_signs,
)
from lbp_torch.ops.kernels.cpu.texture import block_change, block_detail, block_texture
from lbp_torch.ops.kernels.cpu.warp import warp

__all__ = [
    "align",
    "block_change",
    "block_detail",
    "block_distance",
    "block_sum",
    "block_texture",
    "cell_means",
    "cell_sums",
    "correlate_signs",
    "count_equal",
    "detail_vectors",
    "edge_sizes",
    "flow_moments",
    "gathered_products",
    "highlights",
    "label_sums",
    "search",
    "spatial_lbp",
    "spread",
    "surprise",
    "temporal_lbp",
    "tile_agreement",
    "unpack_signs",
    "warp",
]
