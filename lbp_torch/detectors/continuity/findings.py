"""A break as a finding: its cues, in words that can be checked by eye and ear."""

from collections.abc import Iterator

import numpy as np

from lbp_torch.core.results import Finding
from lbp_torch.detectors.continuity.joins import MIN_SLIP
from lbp_torch.detectors.continuity.reels import Reel
from lbp_torch.detectors.continuity.search import Break

_HIDDEN = "which the timestamps do not account for"
_WORDS = {
    "motion": "Things jump, vanish or appear within one frame, further than they move in many.",
    "light": "The light steps.",
    "noise": "The picture's noise is drawn anew, off the beat of any key frame.",
    "rhythm": "The pulse that an earlier encoder's key frames left in the picture loses its beat.",
    "clock": "A burnt-in clock, or something else that ticks steadily, loses its beat or jumps.",
    "digits": "Several of the clock's digits change between two of its ticks.",
    "short_group": "A key frame comes early, as where two pieces were joined.",
    "parameters": "The encoder's parameters change.",
    "timestamps": "The timestamps step unevenly here, as they do at a join.",
    "click": "The sound clicks.",
    "noise_floor": "The sound's background noise steps.",
    "hum": "The mains hum jumps in phase.",
    "other_view": "Another view is shown, and then the first comes back.",
    "resumes": "The scene after it is more like the scene before it than like what lies between.",
    "held": "Motion stops dead, and nothing changes until it suddenly goes on.",
    "pace": "Everything that moves changes its pace at once, and changes back.",
    "repeats": "Frames are shown twice, as they are not elsewhere.",
}


def finding_of(found: Break, reel: Reel, score: float) -> Finding:
    last = max(found.stop - 1, found.start)
    start, end = reel.start_frame + found.start, reel.start_frame + last
    cues = tuple(dict.fromkeys((*found.named[:1], *cues_that_agree(found), *found.named)))
    return Finding(
        kind="continuity",
        score=score,
        start_frame=start,
        end_frame=end,
        start_seconds=reel.seconds(found.start),
        end_seconds=reel.seconds(last),
        box=(0, 0, reel.geometry.width, reel.geometry.height),
        explanation=" ".join([_headline(found, start, end), *(_words(found, cue) for cue in cues)]),
        cues=cues,
        event=found.event,
        missing_frames=found.missing,
        plots=found.plots,
    )


def _words(found: Break, cue: str) -> str:
    if not (slip := found.slips.get(cue)):
        return _WORDS[cue]
    count = f"{slip.frames:.0f} frames are missing, plus some multiple of {slip.period:.3g}"
    return f"{_WORDS[cue]} By it, {count}."


def _headline(found: Break, start: int, end: int) -> str:
    frames = f"Frames {start} to {end}"
    if found.event == "speed":
        return f"{frames} seem to be played {'faster' if found.cues['faster'] else 'slower'}."
    if found.event == "freeze":
        return f"{frames} hold one picture while the scene goes on."
    if found.event == "insert":
        return f"{frames} seem to come from other footage."
    where = f"between frames {start - 1} and {start}"
    if not {"motion", "light", "noise"} & set(cues_that_agree(found)):
        where = f"near frame {start}, within a beat of it"
    if missing := found.missing:
        count = f"About {missing.estimate} frames ({missing.low} to {missing.high})"
        return f"{count} seem to be missing {where}, {_HIDDEN}."
    return f"Frames seem to be missing {where}, {_HIDDEN}."


def cues_that_agree(found: Break) -> Iterator[str]:
    def value(name: str) -> float:
        return found.cues.get(name, np.nan)

    if found.event == "speed":
        yield "repeats" if value("repeats_shift") > 0.25 else "pace"
        yield from (
            n
            for n in ("rhythm", "clock")
            if value(f"{n}_changed_phase") < 2.5 < value(f"{n}_kept_phase")
        )
        return
    agrees = {
        "motion": max(value("spike_over_16"), value("fine_spike_over_16")) > 0.7
        or value("lag") > 1.3
        or value("seen") > 3,
        "light": value("light_step") > 0.8,
        "noise": value("pulse_over_4") > 0.5
        and not value("key_frame")
        and not value("rhythm_off_beat") < 0.4,
        "rhythm": value("rhythm_slip") > 0.6 * MIN_SLIP and value("rhythm_shift") > 1.5,
        "clock": (value("clock_slip") > 0.6 * MIN_SLIP and value("clock_shift") > 1.5)
        or value("clock_off_beat") > 0.5,
        "short_group": value("short_group") > 0,
    }
    yield from (name for name, own in agrees.items() if own)
