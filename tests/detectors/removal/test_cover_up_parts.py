"""The searches, the history and the cues' building blocks, on maps with known answers."""

import itertools

import cv2
import numpy as np
import pytest
import torch
from clips import tripod
from sklearn.ensemble import HistGradientBoostingClassifier

from lbp_torch.detectors import spill
from lbp_torch.detectors.examined import GREY_LEVELS
from lbp_torch.detectors.removal.cover_ups import history, spotter
from lbp_torch.detectors.removal.cover_ups.anomalies import measure
from lbp_torch.detectors.removal.cover_ups.chapters import chapter, chapter_ends
from lbp_torch.detectors.removal.cover_ups.seams import clipped_motion, on_seams
from lbp_torch.detectors.removal.cover_ups.spots import spotted
from lbp_torch.detectors.removal.cover_ups.traces import Trace, TraceSurvey
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube, best_rect, best_run
from lbp_torch.lab.trees import as_forest
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.frames import batches


def shot_of(frames, device="cpu", batch_size=None):
    survey, kept = TraceSurvey(), history.History()
    reader = ArrayReader(frames, frames_per_second=25)
    for batch in batches(reader.frames(), device=torch.device(device), batch_size=batch_size):
        for traces in survey.update(batch):
            kept.add(traces)
    (shot,) = kept.finish()
    return shot


def nothing_ignored(shot):
    return np.zeros(shot.grid, bool)


@pytest.mark.parametrize("seed", range(8))
def test_the_best_run_and_rectangle_are_the_best_of_all(seed):
    gains = np.random.default_rng(seed).normal(-0.2, 1, (5, 7)).astype("f4")
    rows, columns = (list(itertools.combinations(range(n + 1), 2)) for n in gains.shape)
    best = max((Rect(*r, *c) for r in rows for c in columns), key=lambda r: r.of(gains).sum())
    assert best_rect(gains) == (best, pytest.approx(best.of(gains).sum(), abs=1e-4))
    assert best_run(gains[0])[:2] == max(columns, key=lambda run: gains[0, slice(*run)].sum())


def test_a_spot_that_travels_gets_a_path_and_one_that_stays_does_not():
    shot = shot_of(tripod(96))
    seen, spots = measure(shot, 0, 96, nothing_ignored(shot)), np.full((12, *shot.grid), -5.0)
    spots[2:7, 3:7, 4:9] = 4
    assert list(spotted(seen, spots)) == [Tube(16, 56, (Rect(3, 7, 4, 9),))]
    for time in range(12):
        spots[time] = np.roll(spots[time], time - 2, 1)
    _, moving = spotted(seen, spots)
    assert moving == Tube(16, 56, tuple(Rect(3, 7, x, x + 5) for x in range(4, 9)))


def test_traces_are_in_grey_levels():
    frames = np.broadcast_to(np.arange(100, 140, 2, dtype="u1")[:, None, None], (20, 32, 40))
    last = shot_of(frames.copy()).read(19, 20)["values"][0, :, 0, 0]
    assert GREY_LEVELS[last[: Trace.LEVEL]] == pytest.approx([2, 8, 24, 0], rel=0.03)
    assert (last[Trace.LEVEL], last[Trace.COHERENCE]) == (138, 255)


def test_traces_depend_on_neither_batches_nor_the_device_nor_the_disk(device, monkeypatch):
    frames = tripod(40, walker=True)
    expected = shot_of(frames).read(0, 40)
    monkeypatch.setattr(spill, "_MAX_BYTES_IN_MEMORY", 1000)
    spilled = shot_of(frames, device, batch_size=5)
    assert spilled.file.name is not None and np.array_equal(spilled.read(0, 40), expected)


def test_a_step_counts_only_where_the_picture_does_not_pulse_with_it():
    rng = np.random.default_rng(0)
    key_frames = tripod(10).astype(int)
    frames = key_frames.repeat(12, 0)
    frames[53:, 32:64, 40:80] += rng.integers(-3, 4, (32, 40))
    shot = shot_of(frames.clip(0, 255).astype("u1"))
    steps = measure(shot, 0, shot.frames, nothing_ignored(shot)).steps
    assert best_rect(steps[53] - 0.3)[0] == Rect(4, 8, 5, 10)
    assert np.delete(steps, 53, 0).max() < steps[53, 4:8, 5:10].min() / 2


def test_chapters_own_every_frame_once_and_stay_small():
    shot = shot_of(np.random.default_rng(0).integers(255, size=(2500, 32, 32), dtype="u1"))
    parts = [chapter(shot, *ends, nothing_ignored(shot)) for ends in chapter_ends(shot)]
    assert [seen.start + frame for seen, own in parts for frame in own] == list(range(2500))
    assert max(seen.frames for seen, _ in parts) < 1700


def test_a_seam_is_found_to_the_pixel_and_a_passing_edge_is_none():
    changes = np.zeros((20, 60, 100), np.int16)
    for time, change in enumerate(changes):
        cv2.circle(change, (10 + 3 * time, 30), 20, 40, -1)
    guess = Rect(0, 60, 30, 100)
    assert on_seams(clipped_motion(changes), guess, np.zeros((60, 100))).left == 30
    changes[:, :, 43:] = 0
    assert on_seams(clipped_motion(changes), guess, np.zeros((60, 100))).left == 43


def test_exported_trees_answer_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    cues = rng.normal(size=(600, 6)).astype("f4")
    truth = cues[:, 0] * cues[:, 1] + cues[:, 2] > 0.3
    cues[rng.random(cues.shape) < [0, 0.2, 0.1, 0, 0, 0.5]] = np.nan
    classifier = HistGradientBoostingClassifier(max_iter=20).fit(cues[:400], truth[:400])
    cues[::7, 0] = np.nan  # which it never met
    assert as_forest(classifier).log_odds(cues) == pytest.approx(classifier.decision_function(cues))


@pytest.mark.parametrize(
    ("kernel", "stride"), [((3, 1, 1), 1), ((1, 3, 3), (1, 2, 2)), ((3, 3, 3), 2)]
)
def test_a_layer_is_a_convolution_a_normalisation_and_a_relu(kernel, stride):
    torch.manual_seed(0)
    layer, maps = spotter._layer(4, 6, kernel, stride), torch.randn(2, 4, 5, 7, 9)
    layer(3 * maps + 1)  # so that the normalisation has something to undo
    convolution, norm = layer.eval()
    plain = torch.conv3d(maps, convolution.weight, None, stride, convolution.padding)
    torch.testing.assert_close(layer(maps), norm(plain).relu())
    enlarged = torch.nn.functional.interpolate(maps, (9, 14, 17))
    assert torch.equal(spotter._enlarged(maps, (9, 14, 17)), enlarged)
