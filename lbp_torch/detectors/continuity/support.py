"""Cues that training footage has too few of to weigh: the sound, the container and digits."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from lbp_torch.detectors.continuity.findings import cues_that_agree
from lbp_torch.detectors.continuity.search import Break, Search
from lbp_torch.detectors.continuity.sound import AROUND_SECONDS, sound_cues
from lbp_torch.detectors.forest import Cues
from lbp_torch.detectors.protocol import SecondLook
from lbp_torch.detectors.soundtrack import TorchaudioError

# In log-odds. A light switch clicks and hums too, so a click or a step adds little.
_SUPPORT = {
    "digits": 2.0,
    "hum": 1.5,
    "parameters": 1.5,
    "timestamps": 1.0,
    "click": 0.5,
    "noise_floor": 0.5,
}
_MAX_SUPPORT, _MAX_HEARD = 2.0, 24
_MAX_LONE = 3  # more changes of parameters, or uneven steps, are how the recorder runs


def supported(search: Search, look: SecondLook) -> list[Break]:
    """Add what they say to the joins that they could decide."""
    signals, joins = search.signals, list(search.joins)
    close = [own for own in joins if own.margin > -_MAX_SUPPORT][:_MAX_HEARD]
    # The join lies between two frames.
    times = [signals["seconds"][own.start - 1 : own.start + 1].mean() for own in close]
    sounds = (
        look.sound([(at - AROUND_SECONDS, at + AROUND_SECONDS) for at in times]) if close else None
    )
    uneven = np.abs(signals["step"] - 1) > 0.2
    uneven[0] = False
    marks = {"parameters": signals["new_parameters"], "timestamps": uneven}
    for index, own in enumerate(close):
        named = [n for n, flags in marks.items() if flags[own.start] and flags.sum() <= _MAX_LONE]
        named += ["digits"] * _digits_jump(own.cues)
        with suppress(TorchaudioError):
            named += sound_cues(sounds[index].numpy()) if sounds else []
        support = min(sum(_SUPPORT[name] for name in named), _MAX_SUPPORT)
        if any(cues_that_agree(own)):
            joins[index] = replace(own, margin=own.margin + support, named=tuple(named))
    return joins


def _digits_jump(cues: Cues) -> bool:
    return (
        cues.get("clock_off_beat", 0) > 0.7
        and cues.get("clock_digits", 0) >= 3
        and cues.get("clock_slip_over_others", 0) > 0.3
    )
