"""The edge of each head. One that was cut out is harder or softer than the lens would draw it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.core.results import Box

_ANGLES = torch.linspace(-2.0, 2.0, 64)  # from straight up, down to the ears
_REACH = (0.45, 1.0)  # of the face's box
_STEPS = 6  # pixels on each side of an edge
_QUANTILES = torch.tensor([0.25, 0.5, 0.75])


def outline_cues(rgb: Tensor, boxes: Sequence[Box], ignored: Tensor | None = None) -> Tensor:
    """Return ``(faces, values)``: each head's edge, and how it differs from the others'.

    An edge that reaches into what is ignored is NaN.
    """
    own = torch.stack([_edge(rgb, box, ignored) for box in boxes])
    seen = int(own[:, 0].isfinite().sum())
    others = (own.nansum(0) - own) / (seen - 1) if seen > 1 else own
    return torch.cat([own, own - others, (own - others).abs()[:, 1::3]], 1)


def _edge(rgb: Tensor, box: Box, ignored: Tensor | None) -> Tensor:
    x, y, width, height = box
    first, last = (round(reach * height) for reach in _REACH)
    radii = torch.arange(first - _STEPS, last + _STEPS + 1)
    rows = (y + 0.42 * height - _ANGLES.cos()[:, None] * radii).round().long()
    columns = (x + width / 2 + 0.85 * _ANGLES.sin()[:, None] * radii).round().long()
    places = rows.clamp(0, rgb.shape[0] - 1), columns.clamp(0, rgb.shape[1] - 1)
    rays = rgb[places].float()
    coarse = (rays[:, _STEPS:] - rays[:, :-_STEPS]).abs().sum(2)[:, _STEPS // 2 : -_STEPS // 2]
    # An outline runs on from ray to ray, and a strand of hair does not.
    around = functional.avg_pool2d(
        functional.max_pool2d(coarse[None], (1, 3), 1, (0, 1)), (5, 1), 1, (2, 0)
    )
    strengths, at = (coarse * around[0]).max(1)
    kept = strengths.topk(len(_ANGLES) // 2).indices
    across = rays[kept[:, None], at[kept, None] + torch.arange(2 * _STEPS + 1)]
    luma, chroma = across.mean(2), across[..., 0] - across[..., 2]
    span, steps = luma.amax(1) - luma.amin(1) + 4, luma.diff(dim=1).abs()
    values = [
        steps.amax(1) / span,
        steps.sum(1) / span,
        (luma[:, -1] - luma[:, 0]).abs() / span,
        (chroma.diff(dim=1).abs().amax(1) + 1) / (chroma.amax(1) - chroma.amin(1) + 4),
    ]
    cues = torch.stack(values).quantile(_QUANTILES, 1).T.flatten()
    return cues.fill_(torch.nan) if ignored is not None and ignored[places].any() else cues
