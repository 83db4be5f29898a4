"""Batches for the two networks: footage whose time is edited as it is shown, and the answers."""

from typing import NamedTuple

import torch
from torch import Tensor

from lbp_torch.detectors.continuity.gap_network import GAPS, OFFSETS
from lbp_torch.detectors.continuity.pace_network import FASTER, SLOWER
from lbp_torch.lab.continuity.projector import Projector, Take

_PACE_FRAMES = 64


class Drill(NamedTuple):
    thumbnails: Tensor
    answers: Tensor
    """The chance of each class, along dimension 1."""


def gap_drill(projector: Projector) -> Drill:
    take, device = projector.take(), projector.device
    offsets = torch.from_numpy(OFFSETS).to(device, non_blocking=True)
    rate = _rate(projector, take)
    length = take.frames / rate
    longest = (length - 16).clamp(8, 2 * GAPS[-1])
    gap = (3 * (longest / 3) ** projector.uniform()).round()
    gap = torch.where(projector.chance(0.12), projector.uniform(1, 4).floor(), gap)
    join = 6 + projector.uniform() * (length - gap - 12).clamp(min=0)
    # With or without the gap the clip ends as soon, or a near end would give the answer away.
    times = (join + offsets).clamp(min=0).minimum(length - gap - 1)
    gap = gap * projector.chance(0.5)
    # After a stall a stream catches up, and no time is missing.
    stall = projector.uniform(1, 9).floor() * projector.chance(0.1)
    times = torch.where(offsets < 0, times.minimum(join - 1 - stall), times + gap)
    times = times + _lost_elsewhere(
        projector, offsets + projector.uniform(-12, 12).round(), offsets
    )
    since = offsets + projector.chance(0.3) * projector.uniform(-8, 8).round()
    classes = torch.bucketize(gap, torch.from_numpy(GAPS).to(device, non_blocking=True), right=True)
    answers = (classes - 1 == torch.arange(len(GAPS), device=device)).float()
    return Drill(projector.show(take, _frames(projector, times, rate), since), answers)


def pace_drill(projector: Projector) -> Drill:
    take, shown = projector.take(), torch.arange(_PACE_FRAMES, device=projector.device)
    start = projector.uniform(-20, _PACE_FRAMES - 10).round()
    stop = start + projector.log_uniform(14, 90).round()
    speed = torch.where(projector.chance(0.85), 2, projector.uniform(3, 7).floor() / 2)
    speed = torch.where(projector.chance(0.25), 1 / speed, speed)
    rate = _rate(projector, take)
    within = shown.clamp(min=start, max=stop) - start.clamp(min=0)
    # The place is drawn as if the speed changed, whether it does or not.
    room = take.frames / rate - _PACE_FRAMES - (within[:, -1:] * (speed - 1)).clamp(min=0)
    first = projector.uniform() * room
    changes = projector.chance(0.75)
    times = first + (shown + within * (speed - 1) * changes).floor()
    moment = shown - projector.uniform(0, _PACE_FRAMES).round()
    times = times + _lost_elsewhere(projector, moment)
    since = shown - projector.uniform(0, _PACE_FRAMES).round()
    answers = torch.zeros(projector.batch, 3, _PACE_FRAMES, device=projector.device)
    for end, faster in ((start, speed > 1), (stop, speed < 1)):
        # The step that leaves this frame is the first at the new speed.
        near = (0.5 - (shown - end).abs() / 4).clamp(min=0) * changes
        near = near * (times > 2) * (times < take.frames / rate - 3)
        answers[:, FASTER] += near * faster
        answers[:, SLOWER] += near * ~faster
    answers[:, 0] = 1 - answers.sum(1)
    return Drill(projector.show(take, _frames(projector, times, rate), since), answers[..., 1:-1])


def _rate(projector: Projector, take: Take) -> Tensor:
    """The source's frames to one of ours: a slower camera, or a converted rate."""
    slower = projector.log_uniform(1.5, 4.5).round().minimum((take.frames // 100).clamp(min=1))
    rate = torch.where(projector.chance(0.3), slower, 1)
    return rate * torch.where(projector.chance(0.12), projector.log_uniform(0.45, 1.35), 1)


def _frames(projector: Projector, times: Tensor, rate: Tensor) -> Tensor:
    """A camera's frames may come unevenly."""
    uneven = projector.chance(0.15) * projector.uniform(0, 1) * (rate > 1)
    wobble = torch.sin(times.floor() * 1e3 * projector.uniform(1, 2)) * uneven / 2
    return ((times.floor() + wobble) * rate + projector.uniform()).floor().long()


def _lost_elsewhere(projector: Projector, since: Tensor, offsets: Tensor | None = None) -> Tensor:
    """A relay loses a few frames, or holds one, but not at the join that is asked about."""
    lost = projector.log_uniform(1, 12).floor() * projector.chance(0.15)
    if offsets is not None:
        moment = (offsets - since)[:, :1]
        lost = lost * ((moment > 0) | (moment < -lost))
    stalled = -(since + 1) * ((since >= 0) & (since < lost))
    return torch.where(projector.chance(0.5), lost * (since >= 0), stalled)
