"""The search by itself: cells in, repeats out."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from clips import REGION, tripod

import lbp_torch
from lbp_torch.detectors.copy_move.cells import measure_cells
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.detectors.copy_move.reports import report_clones, report_timeline
from lbp_torch.detectors.copy_move.search import CopySearch
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry

FAR = 1_000_003


def cells_of(frames, start_frame=0):
    return measure_cells(
        FrameBatch(
            luma=torch.from_numpy(frames),
            codings=[],
            colours=[],
            start_frame=start_frame,
            seconds=[t / 25 for t in range(len(frames))],
            geometry=Geometry.plain(frames.shape[2], frames.shape[1]),
            continues=False,
        )
    )


def scan(frames, start_frame=0):
    search = CopySearch(start_frame=start_frame)
    search.add(pickle.loads(pickle.dumps(cells_of(frames, start_frame))))
    return search.finish(len(frames))


def copied_backwards_over_earlier_frames():
    frames = tripod(100)
    frames[10:40][:, *REGION] = frames[89:59:-1, 9:57, 11:59] + 12
    return frames


def copied_from_the_far_past():
    frames = tripod(480)[:, :64, :96].copy()
    frames[440:470, 8:56, 8:56] = frames[10:40, 8:56, 8:56]
    return frames


def looped_and_frozen():
    order = [*range(40), *range(15, 40), *range(15, 40), *range(90, 110), *[109] * 20]
    return tripod(110, walker=True)[order]


def shift(record, by):
    names = ("start_frame", "end_frame", "source_start_frame", "source_end_frame")
    return replace(record, **{n: getattr(record, n) + by for n in names if hasattr(record, n)})


@pytest.mark.parametrize(
    ("make", "report"),
    [
        (copied_backwards_over_earlier_frames, report_clones),
        (copied_from_the_far_past, report_clones),
        (looped_and_frozen, report_timeline),
    ],
)
def test_a_scan_that_starts_later_only_shifts_the_frame_numbers(make, report):
    frames = make()
    expected, later = report(scan(frames)), report(scan(frames, FAR))
    (finding,), (found,) = expected.findings, later.findings
    assert replace(found, explanation=finding.explanation) == shift(finding, FAR)
    assert str(finding.source_start_frame + FAR) in found.explanation
    assert later.notes == [shift(note, FAR) for note in expected.notes]
    assert later.outcome == expected.outcome
    assert later.scores == replace(expected.scores, origin=FAR)
    masks = expected.masks[0].to_dict()
    masks["frames"] = [frame + FAR for frame in masks["frames"]]
    assert later.masks[0].to_dict() == masks | {"end_frame": masks["end_frame"] + FAR}


def test_no_time_is_spent_on_the_frames_before_the_start(monkeypatch):
    taken, append = [], History.append

    def counting(history, features, seconds):
        taken.extend(seconds)
        append(history, features, seconds)

    monkeypatch.setattr(History, "append", counting)
    scan(tripod(40), FAR)
    assert len(taken) == 40


def test_the_reports_can_be_read_again_and_in_any_order():
    repeats = scan(looped_and_frozen())
    first, _, again = report_timeline(repeats), report_clones(repeats), report_timeline(repeats)
    assert "freeze" in {note.kind for note in first.notes}
    assert (first.findings, first.notes, first.scores) == (
        again.findings,
        again.notes,
        again.scores,
    )


def test_too_small_a_picture_has_no_cells_and_ends_the_history():
    frames, search = tripod(40), CopySearch()
    assert cells_of(frames[:, :15]) is None
    for cells in (cells_of(frames), None, cells_of(frames, 50)):
        search.add(cells)
    assert not search.finish(90).whole_pictures.copies


def test_frames_must_come_in_order_and_before_the_end():
    search = CopySearch(start_frame=10)
    with pytest.raises(ValueError, match="frame 10 or a later one, got 9"):
        search.add(cells_of(tripod(2), 9))
    assert report_clones(search.finish(0)).outcome.verdict == "not_applicable"
    with pytest.raises(RuntimeError, match="finished"):
        search.finish(0)


@pytest.mark.parametrize("length", [47, 48, 49, 64])
def test_a_moved_copy_of_noise_is_found_in_the_very_last_frames(length):
    noise = np.random.default_rng(0).normal(0, 3, (length, 96, 128))
    noise[-15:, 40:88, 64:112] = noise[1:16, 8:56, 8:56]
    noise += np.random.default_rng(1).normal(0, 2, noise.shape)
    frames = (noise + tripod(1)).clip(0, 255).astype("u1")
    assert lbp_torch.analyze(frames, device="cpu", detectors="clone").verdict == "suspect"
