"""However a scan is cut into spans and batches, its result is the same."""

import pickle
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from clips import REGION, filmed, group, noisy_frames, tripod, with_flicker, write_video

import lbp_torch
from lbp_torch.archive.store.evidence import pack
from lbp_torch.detectors.protocol import Scope
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.pipeline import survey
from lbp_torch.pipeline.examine import Examiner
from lbp_torch.pipeline.frame_log import joined
from lbp_torch.pipeline.loaded import load_detectors
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.sources import index_file, index_frames
from lbp_torch.runtime.devices import CPU

pytestmark = pytest.mark.usefixtures("no_inpainting", "short_segments")
VIDEO_DETECTORS = "removal clone timeline"


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr(survey, "SEGMENT_FRAMES", 48)
    with torch.inference_mode():
        yield


def examined(source, *, in_spans=False, batch_size=None, cores=1, **options):
    settings = make_settings(**options)
    if isinstance(source, np.ndarray):
        material = index_frames(ArrayReader(source, frames_per_second=25), settings)
    else:
        material = index_file(source, settings)
    examiner = Examiner(
        detectors=load_detectors(settings, CPU),
        batch_size=batch_size,
        cores=cores,
    )
    whole = survey.Surveyor.survey

    def span_by_span(surveyor, source, _, sink):
        return joined([whole(surveyor, source, span, sink) for span in survey.split(source)])

    with patch.object(survey.Surveyor, "survey", span_by_span if in_spans else whole):
        return examiner.examine(material).result


def eventful(seed):
    """A copy, then cuts and held frames at random places, some of them near a boundary."""
    rng, frames = np.random.default_rng(seed), tripod(100, walker=True, seed=seed)
    frames[60:90][:, *REGION] = frames[10:40][:, *REGION]
    other = with_flicker(noisy_frames(rng.integers(30, 60), seed=seed))
    frames = np.concatenate([frames[: rng.integers(92, 100)], other, frames[:50, ::-1]])
    held = np.ones(len(frames), int)
    held[rng.integers(100, len(frames), 6)] = rng.integers(2, 12, 6)
    return frames.repeat(held, 0)


@pytest.mark.parametrize("method", ["calibrated", "paper"])
@pytest.mark.parametrize("seed", range(4))
def test_one_span_equals_many(seed, method, tmp_path):
    source = eventful(seed)
    if seed % 2:  # open groups of pictures, and damage across a boundary
        options = {"crf": "8", "g": "21", "x264-params": "open-gop=1"}
        source = write_video(tmp_path / "a.ts", source, **options)
        data = bytearray(source.read_bytes())
        data[len(data) * 7 // 10 : len(data) * 7 // 10 + 30_000] = bytes(30_000)
        source.write_bytes(data)
    options = {"method": method, "detectors": VIDEO_DETECTORS, "start_seconds": seed // 2 / 5}
    one = examined(source, **options)
    assert "clone" in {f.kind for f in one.findings} and "cut" in {n.kind for n in one.notes}
    assert (one.status == "partial") == bool(seed % 2)
    many = examined(source, in_spans=seed < 3, batch_size=7, cores=1 + seed // 3, **options)
    assert pack(many) == pack(one)


@pytest.mark.parametrize("detector", ["removal", "continuity"])
def test_the_search_that_follows_the_last_frame_shows_life(detector):
    settings, shares = make_settings(detectors=detector), []
    material = index_frames(ArrayReader(tripod(40), frames_per_second=25), settings)
    Examiner(detectors=load_detectors(settings, CPU)).examine(material, shares.append)
    assert len(shares) > 40 and shares[-1] == 1


def test_a_finding_is_whole_across_segments_and_as_it_is_without_them(monkeypatch):
    frames = filmed(120, forged=range(20, 110))
    cut_up = examined(frames, detectors="removal", in_spans=True)
    monkeypatch.setattr(survey, "SEGMENT_FRAMES", 4800)
    assert len(cut_up.findings) == 1 and pack(cut_up) == pack(examined(frames, detectors="removal"))


def test_faces_are_followed_across_spans():
    frames = np.broadcast_to(group(3, foreign=1), (110, 220, 630, 3))
    many = examined(frames, detectors="splice", in_spans=True)
    assert [(f.start_frame, f.end_frame) for f in many.findings] == [(0, 96)]
    assert pack(many) == pack(examined(frames, detectors="splice"))


def test_spans_can_be_surveyed_in_any_order_and_their_evidence_sent_elsewhere(tmp_path):
    path, settings = write_video(tmp_path / "a.mp4", eventful(0), crf="8", g="25"), make_settings()
    features = load_detectors(settings, CPU).features
    surveyor = survey.Surveyor(features=features, scope=Scope(), device=CPU)

    def summaries(split):
        (source,) = index_file(path, settings).sources
        evidence = {span: [] for span in split(source)}
        for span, own in reversed(evidence.items()):
            surveyor.survey(source, span, lambda *piece, own=own: own.append(pickle.dumps(piece)))
        mergers = {name: feature.merger(Scope()) for name, feature in features.items()}
        for name, piece in (pickle.loads(sent) for own in evidence.values() for sent in own):
            mergers[name].add(piece)
        removal, repeats, time, _ = (
            merger.finish(source.frame_count) for merger in mergers.values()
        )
        traces = [shot.read(0, shot.frames).tobytes() for shot in removal.shots]
        traces += [reel.read(0, reel.frames).tobytes() for reel in time.reels.reels]
        fills = replace(removal.fills, found=[finding for finding, _ in removal.fills.found])
        return len(evidence), (fills, traces), repeats.regions.strengths

    (one, *expected), (many, *merged) = summaries(lambda own: [own.span]), summaries(survey.split)
    assert one == 1 and many > 3 and merged == expected and merged[1].peak > 0


def test_a_feature_that_two_detectors_need_is_computed_once(monkeypatch):
    from lbp_torch.detectors.copy_move import feature

    counted, measure = [], feature.measure_cells
    monkeypatch.setattr(
        feature, "measure_cells", lambda b, **more: counted.append(len(b)) or measure(b, **more)
    )
    lbp_torch.analyze(tripod(60), detectors="clone timeline", device="cpu")
    assert sum(counted) == 60
