"""The calibrated detector's parts that need no trained model."""

import cv2
import numpy as np
import pytest
import torch
from clips import filmed, noisy_frames

from lbp_torch.detectors.removal.regions import Tracker
from lbp_torch.detectors.removal.scores import WindowScores
from lbp_torch.detectors.removal.statistics import FRAME_STATISTICS, measure
from lbp_torch.detectors.removal.windows import WindowCutter
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.frames import batches
from lbp_torch.ops import block_flow


def windows_of(frames, batch_size=None):
    cutter, stream = WindowCutter(), ArrayReader(frames, frames_per_second=25).frames()
    given = batches(stream, device=torch.device("cpu"), batch_size=batch_size)
    return [*(window for batch in given for window in cutter.update(batch)), *cutter.finish()]


def scored(window, logits):
    return WindowScores(
        spans=window.spans[window.overlap :],
        continues=window.continues,
        geometry=window.geometry,
        cell_size=8,
        logits=logits,
        coherence=logits.sigmoid(),
        lacking={},
    )


@pytest.mark.parametrize("batch_size", [1, 13, 200])
def test_every_frame_belongs_to_exactly_one_window(batch_size):
    order = np.arange(150) * 2 // 3
    windows = windows_of(noisy_frames(100)[order], batch_size)
    own = [span for window in windows for span in window.spans[window.overlap :]]
    assert [len(window.luma) for window in windows] == [48, 48, 48]
    assert [i for i, s in enumerate(own) for _ in range(s.first_frame, s.last_frame + 1)] == [
        *order
    ]


@pytest.mark.parametrize(("dx", "dy"), [(0, 0), (0.4, -0.3), (3, 2), (-17, 9.5)])
def test_block_flow_recovers_a_shift(dx, dy, device):
    picture = filmed(1)[0]
    moved = cv2.warpAffine(picture, np.float32([[1, 0, dx], [0, 1, dy]]), (352, 288))
    frames = torch.from_numpy(np.stack([picture, moved]))[:, 24:-21, 24:-27].to(device)
    error = (block_flow(frames)[0].cpu() - torch.tensor([dx, dy])[:, None, None]).norm(dim=0)
    assert error.median() < 0.25


def test_statistics_follow_the_camera(device):
    path = np.arange(20)[:, None] * [1, -1]
    scene = filmed(1)[0]
    frames = np.stack([scene[40 + y : 200 + y, 40 + x : 240 + x] for x, y in path])
    inner = measure(torch.from_numpy(frames).to(device)).frames[1:, 2:-2, 2:-2].cpu()
    followed, in_place = (inner[..., FRAME_STATISTICS.index(n)] for n in ("q", "q_in_place"))
    assert followed.median() == 255 and in_place.median() < 100


def test_statistics_stay_on_the_input_device_and_never_read_values():
    statistics = measure(torch.empty(21, 99, 130, dtype=torch.uint8, device="meta"))
    assert statistics.frames.shape[:3] == (24, 12, 16) and statistics.steps.device.type == "meta"


def test_regions_join_across_windows_and_weak_ones_are_dropped():
    logits = torch.full((144, 12, 16), -6.0)
    logits[20:60, 0:4, 0:4] = logits[20:60, 0:4, 11:15] = 8  # two regions...
    logits[48:110, 0:4, 0:15] = 8  # ...that merge
    logits[10:40, 8:12, 0:4] = 5
    logits[100:140, 8:12, 8:12] = 1
    tracker = Tracker(min_strength=2)
    for window, part in zip(windows_of(noisy_frames(144)), logits.split(48), strict=True):
        tracker.update(scored(window, part))
    found = [(t.first.first_frame, t.last.last_frame, t.box, t.strength) for t in tracker.finish()]
    assert sorted(found) == [(10, 39, (0, 64, 32, 32), 5), (20, 109, (0, 0, 120, 32), 8)]


@pytest.mark.parametrize("start", [10, 34, 38, 42, 46])
def test_a_short_region_is_as_strong_across_a_window_boundary(start):
    logits = torch.full((96, 12, 16), -6.0)
    logits[start : start + 16, 4:8, 4:8] = 5
    tracker = Tracker(min_strength=2)
    for window, part in zip(windows_of(noisy_frames(96)), logits.split(48), strict=True):
        tracker.update(scored(window, part))
    (track,) = tracker.finish()
    assert track.strength == tracker.strengths.peak == 5
