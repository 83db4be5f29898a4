"""``lbp_torch.compare``."""

import os

from lbp_torch.comparison.compare import compare_files
from lbp_torch.core.comparisons import Comparison
from lbp_torch.pipeline.options import path_of


def compare(questioned: str | os.PathLike[str], reference: str | os.PathLike[str]) -> Comparison:
    """Do what ``lbp-torch compare`` does, without writing anything.

    Raises:
        InputError: If either is not a video that can be read.
    """
    return compare_files(path_of("questioned", questioned), path_of("reference", reference))
