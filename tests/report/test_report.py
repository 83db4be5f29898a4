import io
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
from clips import REGION, filmed, group, noisy_frames, texture, tripod, write_video
from PIL import Image
from playwright.sync_api import expect
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import lbp_torch
from lbp_torch.archive.store.evidence import pack
from lbp_torch.archive.store.rows import Listed
from lbp_torch.cli.main import main
from lbp_torch.lab.dataset import Clip
from lbp_torch.report.command import repeat_command
from lbp_torch.report.drawing import FLAGGED
from lbp_torch.report.export import Export
from lbp_torch.report.pictures import draw_findings

HOSTILE = "=<img src=x onerror=alert(1)>'$(id)\x1b.mp4"


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    """A finished default scan, with every kind of finding."""
    root = tmp_path_factory.mktemp("report")
    (videos := root / "in").mkdir()
    copied = tripod(100)
    copied[60:90][:, *REGION] = copied[10:40][:, *REGION] + 12
    write_video(videos / "copied.mp4", copied, crf="8")
    write_video(videos / "removed.mp4", filmed(48, forged=range(48)), crf="12")
    write_video(videos / "plain.mp4", tripod(40, walker=True), crf="8")
    Image.fromarray(group(3, foreign=1)).save(videos / "party.png")
    (videos / HOSTILE).touch()
    assert main(["scan", str(videos), "--out", str(root / "out"), "--workers", "1"]) == 3
    return root


@pytest.fixture
def page(browser, scanned):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    page.goto((scanned / "out/report/index.html").as_uri())
    yield page
    page.close()
    assert faults == []


def test_the_overview_ranks_filters_and_searches(page):
    rows = page.locator("#rows tr")
    expect(page.locator(".count strong")).to_have_text(["3", "0", "1", "1"])
    expect(rows.locator(".badge")).to_have_text([*["Suspect"] * 3, "No evidence", "Not examined"])
    expect(rows.last).to_contain_text("=<img src=x onerror=alert(1)>'$(id)\\x1b.mp4")
    page.wait_for_function("() => [...document.images].filter(i => i.naturalWidth).length == 3")
    page.locator(".count.suspect").press("Enter")
    expect(rows).to_have_count(3)
    page.locator("#kind").select_option("clone")
    expect(rows).to_contain_text(["copied.mp4"])
    expect(rows).to_have_count(1)
    page.reload()
    expect(rows).to_have_count(1)
    page.locator(".count.suspect").click()
    page.locator("#kind").select_option("")
    page.get_by_label("Search").fill("IS EMPTY")
    expect(rows).to_have_count(1)


def test_the_timeline_and_the_clip(page):
    page.get_by_role("link", name="copied.mp4").click()
    readout, timeline = page.locator("output"), page.locator("#timeline")
    width = timeline.bounding_box()["width"]
    timeline.click(position={"x": width * 0.705, "y": 10})
    expect(readout).to_have_text("Frame 70, 0:00:02.800, beside frame 20")
    page.get_by_role("button", name="Next frame").press("Enter")
    expect(readout).to_contain_text("Frame 71,")
    for key in ("ArrowLeft", "ArrowLeft", "Enter"):
        timeline.press(key)
    expect(readout).to_contain_text("Frame 69,")

    def outlined():
        page.wait_for_function("() => !document.querySelector('video').seeking")
        page.wait_for_timeout(200)
        shot = page.locator(".screen-area").screenshot()
        pixels = np.array(Image.open(io.BytesIO(shot)).convert("RGB"), int)
        return (pixels[..., 0] - pixels[..., 2] > 120).sum() > 100

    assert outlined()
    page.get_by_label("Overlay").uncheck()
    assert not outlined()
    page.get_by_label("Overlay").check()
    for frame, expected in ((59, False), (60, True), (89, True), (90, False)):
        timeline.click(position={"x": width * (frame + 0.5) / 100, "y": 10})
        assert outlined() == expected
    page.get_by_role("button", name="Play").click()
    expect(readout).to_contain_text("Frame 92,")


@pytest.mark.parametrize(
    ("name", "evidence"), [("removed.mp4", "Coherence map"), ("party.png", "Faces 1 and 3")]
)
def test_a_page_has_the_evidence_and_the_facts_and_fits_a_phone(page, scanned, name, evidence):
    page.get_by_role("link", name=name).click()
    page.wait_for_load_state()
    text = page.inner_text("body")
    records = map(json.loads, (scanned / "out/results.jsonl").read_text().splitlines())
    record = next(record for record in records if record["path"].endswith(name))
    for wanted in (
        evidence,
        record["sha256"],
        *record["provenance"]["models"].values(),
        "untouched",
    ):
        assert wanted in text
    assert "authentic" not in text.lower() and page.pdf().startswith(b"%PDF")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_name_stays_text_on_its_page_and_in_the_repeat_command(page, scanned):
    page.get_by_role("link", name="onerror").click()
    expect(page.locator("h1")).to_contain_text("<img src=x")
    command = page.inner_text("#command").replace("lbp-torch scan", "printf '%s\\0'", 1)
    words = subprocess.run(["bash", "-c", command], capture_output=True, check=True).stdout
    assert words.split(b"\0")[0] == os.fsencode(scanned / "in" / HOSTILE)


def test_the_repeat_command_carries_every_setting():
    paper = lbp_torch.PaperSettings(t1=-1, full_search=True)
    result = lbp_torch.analyze(
        group(2), method="paper", paper=paper, faces=[(-2, 4, 90, 90)], device="cpu"
    )
    words = shlex.split(repeat_command(Path("/a b.png"), result.provenance))
    assert {"/a b.png", "paper", "--t1=-1", "--full-search", "--face=-2,4,90,90"} < set(words)


def test_a_changed_or_moved_source_is_named_and_never_drawn(scanned, tmp_path):
    out = shutil.copytree(
        scanned / "out", tmp_path / "out", ignore=shutil.ignore_patterns("report")
    )
    copied, party = scanned / "in/copied.mp4", scanned / "in/party.png"
    original = copied.read_bytes()
    try:
        shutil.copy(scanned / "in/plain.mp4", copied)
        party.rename(tmp_path / "party.png")
        assert main(["report", str(out), "--workers", "1"]) == 0
        assert main(["export", str(out), str(copied), "--format", "overlay"]) == 3
    finally:
        copied.write_bytes(original)
        (tmp_path / "party.png").rename(party)
    pages = [path.read_text() for path in (out / "report/files").iterdir()]
    for name, warning in (("copied.mp4", "has changed"), ("party.png", "has moved")):
        (text,) = (text for text in pages if f"<h1>{name}" in text)
        assert warning in text and "<img" not in text and "<video" not in text
    assert len(list((out / "report/pictures").iterdir())) == 1 and not list(
        out.glob("export/*/overlay*")
    )


def test_exports_hold_the_masks_that_the_analysis_gave(scanned, tmp_path, monkeypatch):
    monkeypatch.setattr("lbp_torch.cli.export._MIN_SHARED_FRAMES", 0)  # so that workers write them
    source = scanned / "in/copied.mp4"
    assert main(["export", str(scanned / "out"), "--to", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("*/overlay.*"))) == 3
    (folder,), result = tmp_path.glob("copied-*"), lbp_torch.analyze(source, device="cpu")
    expected = np.array([result.mask(frame) for frame in range(100)])
    as_evaluate_reads = Clip(path=folder / "forged.mp4", scene="", tool="scan").masks(
        range(100), (128, 96)
    )
    assert expected.any() and np.array_equal(as_evaluate_reads, expected)

    coco = COCO(folder / "coco.json")
    assert len(coco.imgs) == 100 and len(coco.anns) == expected.any((1, 2)).sum()
    for annotation in coco.anns.values():
        encoded, frame = coco.annToRLE(annotation), coco.imgs[annotation["image_id"]]["frame"]
        assert np.array_equal(coco_masks.decode(encoded), expected[frame])
        assert coco_masks.toBbox(encoded).tolist() == annotation["bbox"]
        assert (coco_masks.area(encoded), coco.cats[annotation["category_id"]]["name"]) == (
            annotation["area"],
            "clone",
        )


def decoded(path):
    with av.open(str(path)) as container:
        return [
            (frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]


@pytest.mark.parametrize("kind", ["rotated", "anamorphic", "variable rate", "moving camera"])
def test_overlays_sit_on_the_right_pixels_and_frames(kind, ffmpeg, tmp_path):
    path = np.arange(30)[:, None] * [1, 0] if kind == "moving camera" else np.zeros((30, 2), int)
    frames, truth = noisy_frames(30, path=path), np.zeros((30, 96, 128), "u1")
    for t in range(10, 20):
        columns = slice(64 - path[t, 0], 104 - path[t, 0])
        frames[t, 24:56, columns] = texture(32, 40, seed=t)
        truth[t, 24:56, columns] = 255
    before, after = {
        "rotated": (["-metadata:s:v", "rotate=90", "-c", "copy"], []),
        "anamorphic": (["-vf", "setsar=3/2", "-crf", "2"], ["-vf", "scale=iw*sar:ih"]),
        "variable rate": (["-vf", "setpts=N*N+N*512", "-vsync", "vfr", "-crf", "2"], []),
        "moving camera": (["-c", "copy"], []),
    }[kind]
    for name, pictures in (("video", frames), ("truth", truth)):
        ffmpeg(
            "-i",
            write_video(tmp_path / "raw.mp4", pictures, crf="2"),
            *before,
            tmp_path / f"{name}.mp4",
        )
    result = lbp_torch.analyze(
        tmp_path / "video.mp4", method="paper", detectors="removal", device="cpu"
    )
    shown = ffmpeg(
        "-i",
        tmp_path / "truth.mp4",
        *after,
        "-vsync",
        "0",
        "-f",
        "rawvideo",
        "-pix_fmt",
        "gray",
        "-",
    )
    truth = np.frombuffer(shown, "u1").reshape(30, result.height, result.width) > 127

    file = Listed(
        path="video.mp4",
        location=tmp_path / "video.mp4",
        stamp=None,
        analysis=pack(result),
        made="",
    )
    export = Export(file, tmp_path, ["overlay"])
    assert export.write() is None
    drawn, *_ = draw_findings(file.location, result, tmp_path, lambda: None)
    overlay, source = decoded(export.path / "overlay.mp4"), decoded(file.location)
    assert [time for time, _ in overlay] == pytest.approx([time for time, _ in source], abs=1e-4)
    clip = {
        f: p[len(p) // 2 :]
        for (f, *_), (_, p) in zip(drawn.frames, decoded(tmp_path / "0.webm"), strict=True)
    }
    for pictures in (dict(enumerate(picture for _, picture in overlay)), clip):
        for frame in (9, 10, 15, 19, 22):
            y, x = np.nonzero(
                pictures[frame][..., 0].astype(int) - pictures[frame][..., 2] > FLAGGED[0] // 3
            )
            assert bool(len(x)) == truth[frame].any()
            if len(x):
                rows, columns = np.nonzero(truth[frame])
                found = (
                    np.array([x.min(), x.max(), y.min(), y.max()])
                    * result.width
                    / pictures[frame].shape[1]
                )
                assert found == pytest.approx(
                    [columns.min(), columns.max(), rows.min(), rows.max()], abs=3
                )


def test_a_store_of_format_1_opens_whole(tmp_path):
    shutil.copy(
        Path(__file__).parents[1] / "support/stores" / "format-1.sqlite", tmp_path / "scan.sqlite"
    )
    assert main(["report", str(tmp_path)]) == 0
    records = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [
        (Path(r["path"]).name, r["status"], [f["kind"] for f in r["findings"]]) for r in records
    ] == [
        ("copied.mp4", "ok", ["clone"]),
        ("empty.mp4", "unreadable", []),
        ("party.png", "ok", ["splice"]),
        ("removed.mp4", "ok", ["removal"]),
    ]
    copied, _, party, removed = lbp_torch.open_scan(tmp_path)
    assert copied.mask(75)[REGION].all() and party.mask(0)[100, 315] and removed.mask(20)[210, 168]
    lights, coherence = (result.findings[0].evidence.values for result in (party, removed))
    assert (lights.ndim, coherence.shape) == (3, (288, 352))
    assert len(list((tmp_path / "report/files").iterdir())) == 4


def test_an_export_is_refused_whole_if_any_file_is_in_its_way(scanned, tmp_path, capsys):
    command = ["export", str(scanned / "out"), "--to", str(tmp_path), "--format", "coco"]
    assert main(command) == main(command) == 0
    first, *_, last = sorted(tmp_path.glob("*/coco.json"))
    first.unlink()
    last.write_text("Corrected by the examiner.")
    assert main(command) == 2 and str(last) in capsys.readouterr().err
    assert not first.exists() and last.read_text() == "Corrected by the examiner."


@pytest.mark.usefixtures("in_process")
def test_a_second_camera_and_a_stretch_of_time_reach_the_page_and_the_export(
    scanned, ffmpeg, browser, tmp_path
):
    front, rear, both = tmp_path / "front.mp4", scanned / "in/copied.mp4", tmp_path / "both.mkv"
    write_video(front, np.kron(tripod(100, seed=1), np.ones((2, 2), "u1")), crf="16")
    ffmpeg("-i", front, "-i", rear, "-map", "0", "-map", "1", "-c", "copy", both)
    out = tmp_path / "out"
    (result,) = lbp_torch.scan_archive(both, out=out, detectors="clone", start_seconds=0.2)
    assert [(f.stream, f.start_frame) for f in result.findings] == [(1, 60)]
    assert result.mask(75, stream=1)[REGION].all() and not result.mask(75).any()

    page = browser.new_page()
    page.goto(next(out.glob("report/files/*")).as_uri())
    assert "only frames 5 to 99" in page.inner_text("body") and "--from 0.2" in page.content()
    timeline = page.locator("#timeline-1")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 65.5 / 95, "y": 10})
    expect(page.locator("output")).to_have_text("Frame 70, 0:00:02.800, beside frame 20")
    page.close()

    assert main(["export", str(out)]) == 0
    (folder,) = out.glob("export/*")
    assert min(path.name for path in folder.glob("masks/*")) == "00005.png"
    assert np.array(Image.open(folder / "stream-1/masks/00075.png"))[REGION].all()
    overlays = (decoded(folder / name) for name in ("overlay.mp4", "stream-1/overlay.mp4"))
    assert [(len(own), own[0][1].shape) for own in overlays] == [
        (95, (192, 256, 3)),
        (95, (96, 128, 3)),
    ]
