"""The review server's addresses. They mirror the static report's folder."""

import glob
import io
import json
import logging
from functools import partial
from typing import Any

from flask import Blueprint, Flask, Response, abort, current_app, redirect, request, send_file
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as AnyResponse

from lbp_torch.archive.discovery import matching
from lbp_torch.archive.store.reviews import Case, Decision, Mark, Subject
from lbp_torch.archive.store.rows import Listed
from lbp_torch.core.boxes import enclosing_box
from lbp_torch.core.codec import to_json
from lbp_torch.core.errors import InputError, LbpTorchError, SettingsError
from lbp_torch.core.results import Result
from lbp_torch.core.settings import check_choice
from lbp_torch.report import pages
from lbp_torch.report.build import drawn_in
from lbp_torch.report.folders import report_folder
from lbp_torch.report.layout import ASSETS, INDEX_NAME, STATE_NAME, picture_key
from lbp_torch.report.rendering import TEMPLATES
from lbp_torch.report.review import forms
from lbp_torch.report.review.desk import (
    Desk,
    changed_since_marked,
    source_of,
    unchanged,
    with_masks,
)
from lbp_torch.report.review.ignore_masks import count_fitting, save_ignore_mask
from lbp_torch.report.review.views import view_of

_LIVE_ASSETS = ("review.js", "viewer.js")
_MAX_REQUEST_BYTES = 1 << 16
_log, routes = logging.getLogger(__name__), Blueprint("review", __name__)


def make_application(desk: Desk) -> Flask:
    application = Flask(__name__, static_folder=None)
    application.config.update(DESK=desk, MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)
    application.register_blueprint(routes)
    return application


@routes.app_errorhandler(Exception)
def explain(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        text, code = error.description, error.code
    elif isinstance(error, LbpTorchError | OSError):
        text, code = str(error), 400 if isinstance(error, SettingsError) else 409
    else:
        _log.exception("A request failed.")
        text, code = f"This is a fault in lbp-torch: {error!r}. --log keeps the traceback.", 500
    return Response(str(text).encode(errors="backslashreplace"), code, mimetype="text/plain")


@routes.get("/")
def home() -> AnyResponse:
    return redirect(f"{request.script_root}/{INDEX_NAME}")


@routes.get("/index.html")
def overview() -> str:
    return _desk().overview()


@routes.get("/case.html")
def case_report() -> str:
    with _desk().reading() as store:
        casework, changed = pages.Casework.of(store), changed_since_marked(store)
        return "".join(pages.case_report(store, casework, _desk().drawn(), changed, live=True))


@routes.get("/<name>")
def asset(name: str) -> Response:
    if name == STATE_NAME:
        return Response("", mimetype="text/css")
    return send_file(TEMPLATES / name) if name in (*ASSETS, *_LIVE_ASSETS) else abort(404)


@routes.get("/pictures/<key>/<name>")
def picture(key: str, name: str) -> Response:
    folder, own = report_folder(_desk().folder), f"pictures/{key}/{name}"
    return send_file(folder.path.absolute() / own) if folder.owns(own) else abort(404)


@routes.get("/files/<name>.html")
def file_page(name: str) -> str:
    file, desk = _file(name), _desk()
    result, source = file.result, source_of(file)
    streams = [result.of_stream(index) for index in (None, *result.other_streams)]
    live = {
        "address": name,
        "result": picture_key(result),
        "streams": [_bounds(own) for own in streams if own.frames and source.state == "same"],
        "findings": [
            to_json(Subject.of(f)) | {"source_box": f.source_box} for f in result.findings
        ],
        "camera": glob.escape(str(file.location.parent)),
    }
    pictures = drawn_in(report_folder(desk.folder), picture_key(result))
    with desk.reading() as store:
        casework = pages.Casework.of(store)
        return "".join(pages.file_page(store, source, casework, pictures=pictures, live=live))


@routes.get("/files/<name>/frame")
def frame(name: str) -> Response:
    file, asked = _file(name), request.args
    _check_current(file, asked.get("result", picture_key(file.result)))
    stamp, whole, finding = unchanged(file), with_masks(file.analysis), None
    streams = {str(index): index for index in whole.other_streams}
    result = whole.of_stream(streams.get(asked.get("stream", "")))
    if asked.get("finding"):
        finding = whole.findings[
            forms.number_of(asked["finding"], "finding", range(len(whole.findings)))
        ]
        finding = finding if finding in result.findings else None
    number = forms.number_of(asked.get("frame"), "frame", result.frame_numbers)
    read = partial(_desk().reels.frame, file.location, stamp, result)
    view = view_of(result, read, number, asked.get("view", "picture"), finding)
    view.picture.save(data := io.BytesIO(), "PNG", compress_level=1)
    facts = {"frame": view.frame, "seconds": view.seconds, "caption": view.caption}
    return Response(data.getvalue(), mimetype="image/png", headers={"Frame": json.dumps(facts)})


@routes.post("/files/<name>/marks")
def mark(name: str) -> dict[str, str]:
    file, form = _file(name), _form()
    _check_current(file, form.get("result"))
    if source_of(file).state == "changed":
        raise InputError("The file has changed since the scan. Scan it again before you mark it.")
    check_choice("decision", form.get("decision"), list(Decision))
    if not (examiner := forms.text_of(form, "examiner", forms.NAME_CHARACTERS)):
        raise SettingsError("Give your name, so that the mark shows whose it is.")
    subject, findings = None, file.result.findings
    if form.get("finding") is not None:
        subject = Subject.of(
            findings[forms.number_of(form["finding"], "finding", range(len(findings)))]
        )
    new = Mark(
        subject=subject,
        decision=Decision(form["decision"]),
        comment=forms.text_of(form, "comment", forms.COMMENT_CHARACTERS),
        examiner=examiner,
        sha256=file.result.sha256,
    )
    with _desk().writing() as store:
        store.reviews.add_mark(file, new)
    return {"said": f"Marked {new.decision}."}


@routes.post("/files/<name>/examination")
def examine(name: str) -> dict[str, str]:
    file, form = _file(name), _form()
    _check_current(file, form.get("result"))
    result, boxes = file.result.of_stream(), forms.boxes_of(form, file.result)
    first = forms.number_of(form.get("first"), "first frame", result.frame_numbers)
    last = forms.number_of(form.get("last"), "last frame", range(first, result.frame_numbers.stop))
    _desk().examine(file, enclosing_box(boxes) if boxes else None, range(first, last + 1))
    return {"said": "It is being examined."}


@routes.get("/files/<name>/examination")
def examination(name: str) -> dict[str, bool]:
    work = _desk().examinations.get(_file(name).location)
    if work and work.done():
        work.result()  # which raises what stopped it
    return {"running": bool(work and not work.done())}


@routes.post("/files/<name>/ignore-mask")
def ignore_mask(name: str) -> dict[str, str]:
    file, form = _file(name), _form()
    pattern, result = forms.text_of(form, "camera", 4096), file.result
    if not (pattern and matching(file.location, [pattern])):
        raise SettingsError("Name a folder or a glob that takes in this file.")
    size, boxes = (result.width, result.height), forms.boxes_of(form, result)
    with _desk().reading() as store:
        count = count_fitting(store, pattern, size)
    listed = save_ignore_mask(_desk().folder, pattern, size, boxes)
    return {
        "said": f"Saved, for {count} of the files. To use it, scan again with --cameras {listed}"
    }


@routes.post("/case")
def write_case() -> dict[str, str]:
    form = _form()
    name, examiner = (
        forms.text_of(form, own, forms.NAME_CHARACTERS) for own in ("case", "examiner")
    )
    with _desk().writing() as store:
        store.reviews.name_case(Case(name=name, examiner=examiner))
    return {"said": f"Written. Hand on the whole folder {_desk().write_outputs().parent}"}


def _desk() -> Desk:
    desk: Desk = current_app.config["DESK"]
    return desk


def _file(name: str) -> Listed:
    with _desk().reading() as store:
        return _desk().file(store, name) or abort(404, "The latest scan has no such file.")


def _form() -> dict[str, Any]:
    if not isinstance(form := request.get_json(), dict):
        raise SettingsError("The request must be a JSON object.")
    return form


def _check_current(file: Listed, shown: Any) -> None:
    if shown != picture_key(file.result):
        raise InputError("A scan has replaced this result since the page was opened. Reload it.")


def _bounds(result: Result) -> dict[str, Any]:
    return {
        "index": result.streams[0].index if result.streams else None,
        "first": result.start_frame,
        "last": result.frame_numbers[-1],
        "width": result.width,
        "height": result.height,
    }
