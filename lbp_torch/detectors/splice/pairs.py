"""From two faces' features to an SVM's input, whichever face comes first."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lbp_torch.detectors.splice.features import LIGHTING_GROUPS, PAPER_GROUPS, Features
from lbp_torch.detectors.splice.paper import pair_faces

# What each SVM on face pairs looks at, and which of their margins each fusion SVM takes.
VIEWS = {
    **{name: (name,) for name in (*PAPER_GROUPS, *LIGHTING_GROUPS, "texture")},
    "light": LIGHTING_GROUPS,
    "all": (*LIGHTING_GROUPS, "texture"),
}
FUSIONS = {
    "paper": PAPER_GROUPS,
    "lighting": (*PAPER_GROUPS, *LIGHTING_GROUPS, "light"),
    "calibrated": tuple(VIEWS),
}
_LEADING = 6  # directions that an SVM sees one by one, beside the totals


@dataclass(frozen=True, kw_only=True)
class Basis:
    """Directions along which faces of one photo vary by 1, and photos by the root of ``between``.

    So it plays down what differs among people under one light, such as the tone of their skin.
    """

    centre: Tensor
    directions: Tensor
    between: Tensor

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """Return, per direction, its share of the log-odds of two photos against one."""
        a, b = (
            (face.double() - self.centre) @ self.directions.double() for face in (first, second)
        )
        between = self.between.double()
        apart = (a - b).square() / 4 * between / (1 + between)
        typical = (a + b).square() / 4 * between / ((1 + between) * (1 + 2 * between))
        # Logarithms, because a hat or a hand over a face is far likelier than a bell curve allows.
        totals = torch.stack([apart.sum(1), apart.sqrt().sum(1), typical.sum(1)], 1)
        return torch.cat([totals.log1p(), apart[:, :_LEADING].sqrt()], 1)


def view_of(features: Features, view: str) -> Tensor:
    return torch.cat([features[group] for group in VIEWS[view]], 1)


def pair_inputs(faces: Tensor, pairs: Tensor, basis: Basis | None) -> Tensor:
    """Return a row per pair of ``(2, P)``. With no basis, join descriptors as in the paper."""
    first, second = faces[pairs[0]], faces[pairs[1]]
    return pair_faces(first, second) if basis is None else basis.compare(first, second)


def fusion_inputs(margins: dict[str, Tensor], widths: Tensor, pairs: Tensor, fusion: str) -> Tensor:
    """Faces of unlike size stand at unlike distances, where light and focus differ by nature."""
    columns = [margins[view] for view in FUSIONS[fusion]]
    if fusion != "paper":
        columns.append((widths[pairs[0], 0] / widths[pairs[1], 0]).log().abs().double())
    return torch.stack(columns, 1)


def all_pairs(count: int) -> Tensor:
    return torch.triu_indices(count, count, 1)


def by_face(margins: Tensor, count: int) -> Tensor:
    """Average the margins of ``all_pairs`` over each face's pairs."""
    ends = all_pairs(count).flatten()
    return margins.new_zeros(count).index_add_(0, ends, margins.repeat(2)) / (count - 1)
