from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch
from clips import write_video
from PIL import Image
from skimage import data

import lbp_torch
from lbp_torch.core.evidence import ScoreTrack
from lbp_torch.detectors import offload
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.inpainting.conclusion import inpainted
from lbp_torch.detectors.removal.inpainting.glimpses import LAGS, PLANES, planes_of
from lbp_torch.detectors.removal.inpainting.model import InpaintingModel, load_inpainting_model
from lbp_torch.detectors.removal.inpainting.moments import (
    FRAMES_PER_MOMENT,
    Lead,
    glimpse_frames,
    moments_of_clip,
    moments_of_recording,
)
from lbp_torch.detectors.removal.inpainting.pictures import PictureSurvey
from lbp_torch.detectors.tail import Tail
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.pipeline import sources
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.sources import index_frames

FILL = np.s_[56:128, 96:168]


def panned(count, *, inpainted=False):
    """A photograph under a panning camera. In a fill the texture is softer, and swims."""
    rng, frames = np.random.default_rng(0), []
    places = np.mgrid[:176, :256][::-1].astype("f4")
    for t in range(count):
        x, y = places[0] + np.float32(60 + 1.3 * t), places[1] + 130
        frame = cv2.remap(data.chelsea(), x, y - 60, cv2.INTER_CUBIC)
        noisy = frame + rng.normal(0, 1.5, (176, 256, 1))
        if inpainted:
            dx, dy = (
                cv2.resize(rng.normal(0, 0.9, (12, 16)).astype("f4"), (256, 176)) for _ in "xy"
            )
            swimming = cv2.remap(frame, places[0] + dx, places[1] + dy, cv2.INTER_LINEAR)
            noisy[FILL] = cv2.GaussianBlur(swimming, (0, 0), 0.7)[FILL]
        frames.append(noisy.round().clip(0, 255))
    return np.array(frames, "u1")


def analyze(source, **options):
    return lbp_torch.analyze(source, device="cpu", detectors="removal", **options)


def test_a_fill_is_found_and_outlined_unless_it_is_ignored(tmp_path, ffmpeg):
    path = write_video(tmp_path / "forged.mp4", panned(26, inpainted=True), crf="18")
    result, expected = analyze(path), np.zeros((176, 256), bool)
    expected[FILL] = True
    (finding,) = result.findings
    assert "inpainting" in finding.cues and (finding.start_frame, finding.end_frame) == (0, 25)
    mask = result.mask(13).numpy()
    assert (mask & expected).sum() / (mask | expected).sum() > 0.7
    ffmpeg("-i", path, "-c", "copy", "-aspect", "384:176", tmp_path / "wide.mp4")
    (wide,) = analyze(tmp_path / "wide.mp4").findings
    assert wide.score == finding.score and wide.box[0] == pytest.approx(1.5 * finding.box[0], abs=1)
    Image.fromarray(cv2.dilate(255 * expected.astype("u1"), np.ones((17, 17)))).save(
        tmp_path / "m.png"
    )
    assert not analyze(path, ignore_mask=tmp_path / "m.png").findings
    assert not analyze(write_video(tmp_path / "plain.mp4", panned(26), crf="18")).findings


def test_the_planes_align_a_pan_and_turn_with_the_picture(device):
    pictures = torch.from_numpy(panned(7)[np.add(3, LAGS)]).to(device)
    planes = planes_of(pictures).float()
    # Two frames' noise of 1.5 levels is about 36 here, and an unaligned pan over 60.
    assert planes[PLANES["residual"], 16:-16, 16:-16].abs().mean() < 40
    assert (planes_of(pictures.flip(2)).flip(2) - planes).abs().mean() < 2


@pytest.mark.parametrize("seed", range(20))
def test_moments_lie_on_their_shots_grids_and_are_bounded(seed):
    rng = np.random.default_rng(seed)
    edges = np.unique(rng.integers(0, 9000, 8)).tolist()
    shots = [range(a, b - 1) for a, b in pairwise(edges)]
    leads = [Lead(rng.random(), int(rng.integers(9000))) for _ in range(rng.integers(30))]
    allowed = {frame for shot in shots for frame in glimpse_frames(shot)}
    moments = moments_of_recording(shots, leads)
    assert allowed >= {*moments, *moments_of_clip(shots)}
    assert 0 < len(moments) <= 1 + sum(map(len, shots)) // FRAMES_PER_MOMENT


def test_spare_moments_are_spread_over_every_shot():
    shots = [range(start, start + FRAMES_PER_MOMENT) for start in range(0, 6000, FRAMES_PER_MOMENT)]
    assert [frame // FRAMES_PER_MOMENT for frame in moments_of_recording(shots, [])] == [*range(5)]


@dataclass(frozen=True, kw_only=True)
class SeesWhite(InpaintingModel):
    """Stands in for the networks, to try the search alone."""

    calls: list = field(default_factory=list)

    def logits(self, pictures):
        self.calls.append(None)
        return torch.nn.functional.avg_pool2d(pictures[2, :1] - 128.0, 8)[0] / 10


@dataclass
class Shot:
    start_frame: int
    frames: int

    def seconds(self, frame):
        return frame / 25


def test_a_lead_in_a_recording_is_followed_to_both_ends_and_little_else_is_seen():
    frames = np.zeros((1500, 48, 64), "u1")
    frames[700:830, 8:40, 24:56] = 255
    look = index_frames(ArrayReader(frames, frames_per_second=25), make_settings()).sources[0]
    model, leads = SeesWhite(members=[], tail=Tail(start=0, share=0.1, scale=0.5)), [Lead(0.1, 790)]
    scope, shots = Scope(frame_count=1500), [Shot(0, 1500)]
    ((finding, _),) = inpainted(model, "normal", scope, look, shots, {}, leads, ScoreTrack()).found
    assert (finding.start_frame, finding.end_frame) == pytest.approx((700, 829), abs=3)
    assert finding.box == (24, 8, 32, 32) and len(model.calls) < 65


def test_every_scene_and_tool_has_a_network_that_never_saw_it():
    model = load_inpainting_model(None)
    for scene, tool in (("bmx-trees", "propainter"), ("koala", "fuseformer"), ("atrium", None)):
        blind = model.blind_to(scene, tool)
        assert blind is not model
        assert not any(scene in own.scenes or tool in own.tools for own in blind.members)


def test_an_untouched_clip_is_not_decoded_again_for_its_glimpses(tmp_path, monkeypatch):
    path, asked = write_video(tmp_path / "plain.mp4", panned(26), crf="18"), []
    monkeypatch.setattr(
        sources, "frames_at", lambda *a, f=sources.frames_at: asked.extend(a[1]) or f(*a)
    )
    result = analyze(path)
    assert not asked
    monkeypatch.setattr(PictureSurvey, "update", lambda *_: [])
    assert analyze(path) == result and len(asked) >= 10


@dataclass(frozen=True, kw_only=True)
class Wavers(SeesWhite):
    """Its log-odds are the picture's level, all over."""

    def logits(self, pictures):
        self.calls.append(offload.has_gpu())
        return torch.full((6, 8), (float(pictures[2, 0, 0, 0]) - 128) / 10)


@pytest.mark.parametrize("seed", range(12))
def test_a_second_device_changes_no_finding_and_sees_every_one(seed):
    levels = 158 + np.random.default_rng(seed).normal(0, 12, 40).repeat(4)
    frames = np.tile(levels.astype("u1")[:, None, None], (1, 48, 64))
    look = index_frames(ArrayReader(frames, frames_per_second=25), make_settings()).sources[0]

    def found(gpu):
        model = Wavers(members=[], tail=Tail(start=2, share=0.1, scale=0.45))
        given = "normal", Scope(frame_count=160), look, [Shot(0, 160)], {}, [], ScoreTrack()
        with offload.using(gpu):
            return [finding for finding, _ in inpainted(model, *given).found], model.calls

    findings, on_gpu = found(object())
    assert findings == found(None)[0] and on_gpu[0]
    assert not (findings and on_gpu[-1])
