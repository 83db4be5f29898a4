"""What the report says in plain words. The error rates are those that the docs derive."""

from typing import Any

GROUPS = {
    "suspect": "Suspect",
    "inconclusive": "Inconclusive",
    "not_examined": "Not examined",
    "no_evidence": "No evidence",
    "not_applicable": "Does not apply",
}
MEANINGS = {
    "suspect": "Something was found that a person should examine. It is not proof of tampering.",
    "inconclusive": "Nothing was found, but the evidence could not be had in full.",
    "not_examined": "The file could not be analysed, so nothing is known about it.",
    "no_evidence": "Nothing was found. Many edits leave no trace, so this does not clear the file.",
}
KINDS = {
    "removal": "Possible removed object",
    "clone": "Region that repeats other frames",
    "timeline": "Repeated run of frames",
    "splice": "Possible spliced-in person",
}
INNOCENT_CAUSES = {
    "removal": (
        "Screens, billboards, reflections, water, overlays, blur added for privacy, a camera's "
        "noise reduction, and an encoder that treats one area differently from the rest."
    ),
    "clone": (
        "A screen in view that replays something; a door, barrier or machine that moves twice in "
        "just the same way; an animated overlay; picture-in-picture with a delay; a camera that "
        "patrols."
    ),
    "timeline": (
        "A replay or a repeated title in an edited programme; a recorder that joins overlapping "
        "segments or repeats its pre-event buffer; a stream that rewinds after a stall; a "
        "camera that patrols an empty scene."
    ),
    "splice": (
        "People who stand in different light, such as sun and shade, or by a window or a screen; "
        "one face out of focus or moving; make-up, a hat or a mask; a poster, a statue or a "
        "screen; a collage or a split screen. Skin tone is allowed for, but not perfectly."
    ),
}
_ERROR_RATES = {
    "removal": (
        "None of 94 untouched clips was called suspect (95% interval: up to 4%). In two-second "
        "clips it found 68% of plain test removals at high quality and 24% of all kinds at "
        "ordinary quality; it found 4 of 43 made by learned tools. It finds far fewer in long "
        "files."
    ),
    "clone": (
        "None of 94 untouched clips was called suspect (95% interval: up to 4%), nor any of 552 "
        "with innocent look-alikes. It found 42% to 73% of test copies, depending on quality, and "
        "3 of 3 published forgeries. The test clips were short."
    ),
    "timeline": (
        "None of 94 untouched clips was called suspect (95% interval: up to 4%), nor any of 552 "
        "with innocent look-alikes. It found 89% of repeated runs in short test clips."
    ),
    "splice": (
        "On photos from an unseen source, 1 of 95 untouched ones was called suspect (95% interval: "
        "up to 6%). It found 24% of test composites, and 1 of 7 real splices. Its error rates "
        "on video have not been measured."
    ),
}
_PAPER_RATES = {
    "removal": (
        "The paper's rule flagged all of 94 untouched clips. Its findings are not evidence."
    ),
    "splice": (
        "With the paper's features alone, none of 95 untouched photos was called suspect, but "
        "under 1% of test composites were found. Such a finding is very weak evidence."
    ),
}


def error_rates(kind: str, provenance: dict[str, Any]) -> str:
    settings = provenance["settings"]
    if settings["method"] == "paper" and kind == "removal":
        return _PAPER_RATES[kind]
    if settings["model"] is not None and kind in provenance["models"]:
        return (
            "The scan was given its own model, to which the published error rates do not apply. "
            "They must be measured with lbp-torch evaluate."
        )
    rates = _ERROR_RATES | _PAPER_RATES if settings["method"] == "paper" else _ERROR_RATES
    other = settings["sensitivity"] != "normal"
    caveat = f" These figures are for normal sensitivity; this scan used {settings['sensitivity']}."
    return rates[kind] + (caveat if other else "")
