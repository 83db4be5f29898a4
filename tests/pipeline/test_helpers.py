"""Forked helpers give the record that one process gives, or leave the file to it."""

import os
import signal
import sys
import time

import numpy as np
import psutil
import pytest
import torch
from clips import REGION, filmed, group, tripod, write_video

from lbp_torch.archive.store.evidence import pack
from lbp_torch.core.errors import MediaError
from lbp_torch.detectors import spill
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.cover_ups import chapters, search
from lbp_torch.media.timeline import Timeline
from lbp_torch.media.walk import Walker
from lbp_torch.pipeline import examine, helpers, survey
from lbp_torch.pipeline.forks import ForkError, forked_map
from lbp_torch.pipeline.loaded import load_detectors
from lbp_torch.pipeline.messages import pickled
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.sources import index_file
from lbp_torch.runtime.devices import CPU

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="helpers are forks"),
    pytest.mark.usefixtures("no_inpainting"),
]


@pytest.fixture(autouse=True)
def short_segments(monkeypatch):
    monkeypatch.setattr(survey, "SEGMENT_FRAMES", 48)
    monkeypatch.setattr(helpers, "MIN_FRAMES", 48)
    children = psutil.Process().children()
    with torch.inference_mode():
        yield
    assert set(psutil.Process().children()) <= set(children)


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    frames = tripod(160, walker=True)
    frames[110:140][:, *REGION] = frames[10:40][:, *REGION]
    return write_video(tmp_path_factory.mktemp("helpers") / "a.mp4", frames, crf="8", g="20")


def examined(path, cores, progress=lambda _: None, scope=None, **options):
    settings = make_settings(**options)
    detectors = load_detectors(settings, CPU)
    examiner = examine.Examiner(detectors=detectors, cores=cores, scope=scope or Scope())
    return examiner.examine(index_file(path, settings), progress).result


def only_in_forks(monkeypatch, owner, name, instead):
    parent, original = os.getpid(), getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda *given: (original if os.getpid() == parent else instead)(*given)
    )


@pytest.mark.parametrize("cores", [2, 3, 16])
def test_the_record_is_the_same_and_the_work_is_done_elsewhere(cores, copied, monkeypatch):
    one, shares = examined(copied, 1, detectors="clone timeline continuity"), []
    parent, surveying = os.getpid(), survey.Surveyor.survey

    def elsewhere(*given):
        assert os.getpid() != parent
        return surveying(*given)

    monkeypatch.setattr(survey.Surveyor, "survey", elsewhere)
    many = examined(copied, cores, shares.append, detectors="clone timeline continuity")
    assert [f.kind for f in one.findings] == ["clone"] and pack(many) == pack(one)
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_second_look_in_parts_reads_its_records_from_disk(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(spill, "_MAX_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(chapters, "OWN_FRAMES", 50)
    monkeypatch.setattr(search, "_PASS_FRAMES", 1)
    path = write_video(tmp_path / "a.mp4", filmed(150, forged=range(30, 110)), crf="8", g="20")
    one, many = (examined(path, cores, detectors="removal") for cores in (1, 2))
    assert one.findings and pack(many) == pack(one) and not caplog.records


def test_faces_are_followed_from_one_helper_to_the_next(tmp_path, caplog):
    frames = np.broadcast_to(group(3, foreign=1), (100, 220, 630, 3))
    path = write_video(tmp_path / "a.mp4", frames, crf="8", g="20")
    one, many = (examined(path, cores, detectors="splice") for cores in (1, 2))
    assert one.findings and pack(many) == pack(one) and not caplog.records


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def fail(*_):
    raise MemoryError


@pytest.mark.parametrize("fault", [die, fail])
@pytest.mark.parametrize("place", [(survey._Segment, "finish"), (examine, "is_too_short")])
def test_after_a_fault_in_a_helper_one_process_does_it_all(
    fault, place, copied, monkeypatch, caplog
):
    only_in_forks(monkeypatch, *place, fault)
    one, many = (examined(copied, cores, detectors="clone") for cores in (1, 2))
    assert pack(many) == pack(one) and "A helper stopped" in caplog.text


def test_frames_that_the_packets_did_not_foretell_are_left_to_one_process(
    copied, monkeypatch, caplog
):
    record = Timeline.record
    only_in_forks(
        monkeypatch, Timeline, "record", lambda own, a, b, rows: record(own, a, b, rows[1:])
    )
    one, many = (examined(copied, cores, detectors="clone") for cores in (1, 2))
    assert pack(many) == pack(one) and "misnumbered" in caplog.text


def test_counting_the_frames_of_a_damaged_file_shows_life(copied, monkeypatch):
    events, settle = [], Walker.settle
    monkeypatch.setattr(helpers, "_SETTLED_AT_ONCE", 20)
    monkeypatch.setattr(Walker, "settle", lambda *a, **k: events.append(a[1]) or settle(*a, **k))
    examined(copied, 2, lambda _: events.append("life"), detectors="clone")
    assert events[:6] == [0, "life", 20, "life", 40, "life"] and 160 in events


def test_a_refusal_keeps_its_words(copied):
    scope = Scope(region=(900, 900, 10, 10))
    one, many = (examined(copied, cores, scope=scope, detectors="clone") for cores in (1, 2))
    assert many.status == "refused" and many.reasons == one.reasons


def test_a_hung_helper_shows_no_life_and_is_killed_with_the_scan(copied, monkeypatch):
    only_in_forks(monkeypatch, survey._Segment, "finish", lambda _: time.sleep(600))
    monkeypatch.setattr(helpers, "_POLL_SECONDS", 0.01)
    silent, ended = [], helpers.Forks.ended

    def watched(forks, timeout):
        silent.append(None)
        if len(silent) > 50:
            raise MediaError("stalled")
        return ended(forks, timeout)

    monkeypatch.setattr(helpers.Forks, "ended", watched)
    assert examined(copied, 2, lambda _: silent.clear(), detectors="clone").reasons == ["stalled"]


def test_rare_key_frames_keep_a_file_in_one_process(tmp_path):
    def can_share(interval):
        path = write_video(tmp_path / f"{interval}.mp4", tripod(100), g=interval, sc_threshold="0")
        return helpers.can_share(index_file(path, make_settings()).sources[0], 100)

    assert can_share("40") and not can_share("60")


def test_a_forked_map_keeps_the_order_and_passes_a_fault_on():
    outcomes = list(forked_map(3, lambda n: (n * n, os.getpid()), range(50)))
    assert [square for square, _ in outcomes] == [n * n for n in range(50)]
    assert os.getpid() not in {pid for _, pid in outcomes}
    with pytest.raises(ForkError, match="ZeroDivisionError"):
        forked_map(2, lambda n: 1 / n, range(9))


def test_a_view_is_sent_without_the_rest_of_its_tensor():
    assert len(pickled(torch.zeros(1000, 1000)[0])) < 5000
