"""The paper's own experiment (its section 4): train and test within one labelled set."""

from collections.abc import Sequence

import numpy as np

from lbp_torch.lab.splices.pair_fitting import fit_pairs
from lbp_torch.lab.splices.samples import Sample


def paper_margins(samples: Sequence[Sample]) -> tuple[list[bool], list[float]]:
    """Return whether each photo is spliced, and its worst pair's margin; above 0 it is flagged.

    The paper trains on 80 of its 100 photos. Here each fifth is tested in turn.
    """
    strengths = fit_pairs(samples, ["paper"], 0)[1]["paper"]
    worst = np.array([float(own.max()) for own in strengths])
    # A lone face has no pair to flag it.
    margins = np.nan_to_num(worst, nan=min(np.nanmin(worst), 0) - 1)
    return [sample.kind == "spliced" for sample in samples], margins.tolist()
