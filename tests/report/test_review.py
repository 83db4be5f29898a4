import csv
import io
import json
import shutil
import threading
from pathlib import Path

import av
import numpy as np
import pytest
from clips import REGION, tripod, write_video
from PIL import Image
from playwright.sync_api import expect
from stand_in import InProcess
from werkzeug.test import Client

import lbp_torch
from lbp_torch.api import scanning
from lbp_torch.cli import report as report_command
from lbp_torch.cli.main import main
from lbp_torch.report.folders import holding_scan
from lbp_torch.report.layout import page_name, picture_key
from lbp_torch.report.review import desk
from lbp_torch.report.review.guard import guarded
from lbp_torch.report.review.routes import make_application
from lbp_torch.report.review.server import ReviewServer

TYPED = '=1+1 <img src=x onerror=alert(1)> "Zoë"\nsecond line'


def scan(**options):
    return lbp_torch.scan_archive("in", out="out", detectors="clone", device="cpu", **options)


@pytest.fixture(scope="module")
def first_scan(tmp_path_factory):
    root = tmp_path_factory.mktemp("review")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for module in (scanning, desk, report_command):
            patch.setattr(module, "local_workers", lambda *_: [InProcess()])
        Path("in/gate").mkdir(parents=True)
        copied = tripod(100)
        copied[60:90][:, *REGION] = copied[10:40][:, *REGION] + 12
        write_video(Path("in/gate/Zoë.mp4"), copied, crf="8", g="12")
        write_video(Path("in/plain.mp4"), tripod(40, walker=True), crf="8")
        write_video(Path("in/black.mp4"), np.zeros((20, 96, 128), "u1"))
        Path("in/empty.mp4").touch()
        scan()
        yield root


@pytest.fixture
def case(first_scan, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_scan, tmp_path / "case"))
    scan()


class Examiner:
    """Asks what the pages would."""

    def __init__(self):
        self.desk = desk.Desk(Path("out"))
        self.client = Client(guarded(make_application(self.desk), "secret"))

    def get(self, path, rest, **query):
        name = page_name(Path(path).absolute())
        return self.client.get(f"/secret/files/{name}{rest}", query_string=query)

    def post(self, path, what, **form):
        result = next(own for own in lbp_torch.open_scan("out") if own.path == path)
        return self.client.post(
            f"/secret/files/{page_name(Path(path).absolute())}/{what}",
            json={"result": picture_key(result)} | form,
            headers={"Origin": "http://localhost"},
        )

    def mark(self, path="in/gate/Zoë.mp4", decision="confirmed", **form):
        return self.post(path, "marks", **{"decision": decision, "examiner": "A. B."} | form)

    def picture(self, path, **query):
        response = self.get(path, "/frame", **query)
        assert response.status_code == 200, response.text
        return np.array(Image.open(io.BytesIO(response.data)))


@pytest.fixture
def examiner(case):
    yield (own := Examiner())
    own.desk.close()


def summary():
    with Path("out/summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["path"]: row for row in csv.DictReader(file)}


def test_only_its_own_pages_with_the_token_are_answered(examiner):
    get, post = examiner.client.get, examiner.client.post
    assert get("/secret/index.html", headers={"Host": "127.0.0.1:9000"}).status_code == 200
    for refused in (
        get("/index.html"),
        get("/secre/index.html"),
        get("/é/index.html"),
        get("/secret/index.html", headers={"Host": "localhost.example.org"}),
        get("/secret/index.html", headers={"Origin": "http://localhost:1"}),
        post("/secret/case", json={}),
        post("/secret/case", json={}, headers={"Origin": "null"}),
    ):
        assert refused.status_code == 403 and "secret" not in refused.text
    for outside in ("scan.sqlite", "../in/plain.mp4", "pictures/../../scan.sqlite", "base.html"):
        assert get(f"/secret/{outside}").status_code == 404
    assert examiner.get("in/other.mp4", ".html").status_code == 404


def test_any_frame_is_exact_in_any_order(examiner):
    with av.open("in/gate/Zoë.mp4") as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    for number in (99, 0, 50, 49, 51, *np.random.default_rng(0).integers(100, size=20).tolist()):
        assert np.array_equal(examiner.picture("in/gate/Zoë.mp4", frame=number), frames[number])
    for wrong in ("100", "-1", "", "1.5", "٣"):
        assert "from 0 to 99" in examiner.get("in/gate/Zoë.mp4", "/frame", frame=wrong).text
    assert examiner.picture("in/plain.mp4", frame=39).shape == (96, 128, 3)
    assert examiner.get("in/empty.mp4", ".html").status_code == 200


def test_the_views_show_the_copy(examiner):
    plain, mask, source, previous = (
        examiner.picture("in/gate/Zoë.mp4", frame=70, finding=0, view=view).astype(int)
        for view in ("picture", "mask", "source", "previous")
    )
    assert (mask != plain).any(2)[REGION].all() and (mask == plain)[:20].all()
    # The copy is its source made brighter, while all else has fresh noise.
    assert source[REGION].mean() == pytest.approx(4 * 12, abs=4) and previous[REGION].mean() < 20


def test_marks_reach_the_outputs_survive_a_rescan_and_lapse_with_the_content(examiner):
    shutil.copy("in/gate/Zoë.mp4", "in/twin.mp4")
    scan()
    assert examiner.mark(finding=0, decision="unsure").status_code == 200
    examiner.mark(finding=0, comment="The same noise.")
    examiner.mark(comment=TYPED)
    examiner.mark("in/plain.mp4", "dismissed")
    assert main(["report", "out", "--case", "17/A", "--examiner", "A. B."]) == 0
    scan()
    row = summary()["in/gate/Zoë.mp4"]
    assert (row["review"], row["review_comment"]) == ("confirmed", f"'{TYPED}")
    assert (row["findings_confirmed"], row["findings_unsure"], row["clone_verdict"]) == (
        "1",
        "0",
        "suspect",
    )
    text = Path("out/report/case.html").read_text()
    for wanted in ("17/A", row["sha256"], "The same noise.", "Unsure", "It was not asked for"):
        assert wanted in text
    assert "<img src=x" not in text

    Path("in/plain.mp4").rename("in/moved.mp4")
    shutil.copy("in/black.mp4", "in/plain.mp4")  # as when recordings are rotated
    write_video(Path("in/gate/Zoë.mp4"), tripod(30))
    assert '"lapsed","' in examiner.desk.overview()
    assert "has lapsed" in examiner.get("in/gate/Zoë.mp4", ".html").text
    assert (
        examiner.mark().status_code == examiner.get("in/gate/Zoë.mp4", "/frame").status_code == 409
    )
    scan()
    reviews = [summary()[f"in/{name}.mp4"]["review"] for name in ("gate/Zoë", "moved", "twin")]
    assert reviews == ["lapsed", "dismissed", ""]
    assert "The same noise." in examiner.get("in/gate/Zoë.mp4", ".html").text


@pytest.mark.parametrize(
    "form",
    [
        {"decision": "yes"},
        {"examiner": " "},
        {"finding": 1},
        {"finding": True},
        {"comment": 5},
        {"comment": "x" * 5001},
        {"result": "an earlier one"},
    ],
)
def test_a_wrong_mark_is_refused_and_not_kept(examiner, form):
    assert examiner.mark(**form).status_code in (400, 409) and not examiner.desk.has_unwritten


def test_a_mark_stays_with_a_finding_that_a_rescan_draws_a_little_differently(examiner):
    examiner.mark(finding=0)
    scan(end_seconds=3.4)
    assert summary()["in/gate/Zoë.mp4"]["findings_confirmed"] == "1"


def test_it_works_while_a_scan_holds_the_folder(case):
    with holding_scan(Path("out")):
        examiner = Examiner()
        assert examiner.mark().status_code == 200
        with pytest.raises(lbp_torch.OutputError, match="in use"):
            examiner.desk.write_outputs()
    assert Examiner().desk.has_unwritten
    scan()
    assert summary()["in/gate/Zoë.mp4"]["review"] == "confirmed"
    assert not examiner.desk.has_unwritten


def test_a_saved_ignore_mask_is_used_for_that_camera_alone(examiner):
    form = {"boxes": [[56, 32, 64, 64]], "camera": "gate"}
    assert examiner.post("in/plain.mp4", "ignore-mask", **form).status_code == 400
    assert examiner.post("in/gate/Zoë.mp4", "ignore-mask", **form).status_code == 200
    write_video(Path("in/wide.mp4"), np.zeros((2, 32, 128), "u1"))
    scan()
    assert (
        "wide.mp4" in examiner.post("in/plain.mp4", "ignore-mask", **form | {"camera": "in"}).text
    )
    results = {own.path: own for own in scan(cameras="out/cameras/cameras.toml")}
    masked = [path for path, own in results.items() if "ignore_mask_sha256" in own.provenance]
    assert masked == ["in/gate/Zoë.mp4"] and not results["in/gate/Zoë.mp4"].findings


@pytest.fixture
def page(case, browser):
    server, page, faults = ReviewServer(Path("out"), 0), browser.new_page(), []
    threading.Thread(target=server.run, daemon=True).start()
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.goto(server.address)
    yield page
    page.close()
    assert faults == []


def test_an_examiner_goes_from_the_overview_to_the_case_by_keyboard(page):
    page.get_by_label("Search").fill("zoe suspect")
    expect(page.locator("#rows tr")).to_have_count(1)
    page.get_by_role("link", name="Zoë.mp4").press("Enter")
    readout = page.locator("#readout")
    expect(readout).to_contain_text("Frame 60, 0:00:02.400")
    for key, shown in (("]", "Frame 89,"), ("ArrowLeft", "Frame 88,"), ("4", "from frame 38")):
        page.keyboard.press(key)
        expect(readout).to_contain_text(shown)
    page.get_by_label("Your name").fill("A. B.")
    page.keyboard.press("Escape")
    page.keyboard.press("m")
    page.keyboard.type("could be")
    for key in ("Escape", "j", "d", "k", "u"):
        page.keyboard.press(key)
    expect(page.locator("#decided-0")).to_contain_text("Unsure by A. B.")
    expect(page.locator("#casework tbody tr")).to_contain_text(["The file", "could be"])

    page.get_by_text("Examine a part again").click()
    page.locator("#canvas").scroll_into_view_if_needed()
    box = page.locator("#canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + box["height"] * 0.75)
    page.mouse.up()
    expect(page.locator("#drawn")).to_have_value("64,48,32,24")
    page.locator("#first").fill("5")
    page.get_by_role("button", name="Examine again").click()
    expect(page.locator(".again")).to_contain_text("frames 5 to 99, 32", timeout=30_000)
    expect(page.locator(".again .badge")).to_have_text("Suspect")

    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("zoe suspect")
    expect(page.locator("#rows tr")).to_contain_text(["Dismissed"])
    page.get_by_text("Hand it on").click()
    page.get_by_label("Case", exact=True).fill("17/A")
    page.get_by_role("button", name="Write the report").click()
    expect(page.locator("#facts")).to_contain_text("17/A", timeout=30_000)
    assert "Examined again" in Path("out/report/case.html").read_text()
    assert json.loads(Path("out/totals.json").read_text())["verdict"]["suspect"] == 1


def test_the_static_pages_say_what_to_do_and_never_misnumber_a_frame(case, browser):
    page = browser.new_page()
    next(Path("out/report/pictures").glob("*/0.webm")).write_text("no video")
    page.goto(Path("out/report/index.html").absolute().as_uri())
    page.get_by_label("Search").fill("unreadable")
    page.emulate_media(media="print")
    expect(page.locator("#filters")).to_contain_text("Of 4 files, only: the words “unreadable”")
    page.emulate_media(media="screen")
    page.get_by_role("link", name="empty.mp4").click()
    expect(page.locator(".next")).to_contain_text("copied whole")
    page.get_by_role("link", name="All files").click()
    expect(page.locator("#rows tr")).to_have_count(1)
    page.get_by_label("Search").fill("")
    page.get_by_role("link", name="black.mp4").click()
    assert "damaged" not in page.locator("main > p").all_inner_texts()[-1]
    assert page.locator("figure img").evaluate("image => image.naturalWidth") == 640
    page.go_back()
    page.get_by_role("link", name="Zoë.mp4").click()
    expect(page.locator("output")).to_contain_text("cannot play or seek")
    expect(page.get_by_role("button", name="Next frame")).to_be_disabled()
    expect(page.locator(".closeup img")).to_have_count(3)
    page.set_viewport_size({"width": 360, "height": 700})
    label = "cell => getComputedStyle(cell, '::before').content"
    assert "Could judge" in page.locator("td[data-label]").evaluate(label)
    page.close()
