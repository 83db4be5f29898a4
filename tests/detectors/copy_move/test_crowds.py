"""Where a scene repeats its own motion by chance again and again, the best of those is no copy."""

import numpy as np
import pytest

from lbp_torch.detectors.copy_move.candidates import Offset
from lbp_torch.detectors.copy_move.decision import _classify
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.seams import Seams
from lbp_torch.detectors.copy_move.verify import Match
from lbp_torch.media.geometry import Geometry

THRESHOLD = 11.5


def run(first, source, *, strength=10.0, frames=12, seam=1.0, side=8, **signs):
    match = Match(
        offset=Offset(time=first - source, backwards=False, dx=0, dy=0),
        first=first,
        last=first + frames - 1,
        seconds=(0, 0),
        source_seconds=(0, 0),
        tiles=np.diag(np.arange(8) < side),
        strength=strength,
        from_start=False,
        to_end=False,
        seams=Seams(seam, 1, 1, 1),
        abrupt=True,
        **signs,
    )
    return Run((match,), Geometry.plain(128, 96))


def stands(best, others):
    return any(own is best for own in _classify([best, *others], [], THRESHOLD)[0])


CROWD = [run(1000 * n + 700 + n, 1000 * n) for n in range(1, 13)]


def test_the_best_of_a_crowd_is_periodic_and_of_a_few_is_not():
    assert not stands(run(500, 100, strength=12), CROWD)
    assert stands(run(500, 100, strength=12), CROWD[:4])


@pytest.mark.parametrize(
    "sign",
    [
        {"strength": 20},
        {"frames": 40},
        {"side": 3},
        {"seam": 5},
        {"noise_repeats": True},
        {"identical": True},
    ],
)
def test_a_crowd_hides_no_copy_that_chance_could_not_make(sign):
    assert stands(run(500, 100, **{"strength": 12} | sign), CROWD)


@pytest.mark.parametrize("sign", [{"strength": 13}, {"seam": 2.5}])
def test_many_real_copies_do_not_hide_each_other(sign):
    others = [run(1000 * n + 700 + n, 1000 * n, **sign) for n in range(1, 23)]
    assert stands(run(500, 100, strength=12), others)


def test_one_copy_in_many_pieces_and_one_source_pasted_often_are_no_crowd():
    best = run(500, 100, strength=12)
    assert stands(best, [run(1000 * n + 400, 1000 * n) for n in range(1, 13)])
    assert stands(best, [run(1000 * n, 100) for n in range(1, 13)])
