"""What the soundtrack does at a join: a click, a step in its noise floor, a break in mains hum."""

import numpy as np
import torch
from scipy import linalg

from lbp_torch.detectors.soundtrack import SILENT_AMPLITUDE, log_spectrum
from lbp_torch.media.sound import SAMPLE_RATE

AROUND_SECONDS = 2.5
_SLACK = SAMPLE_RATE // 12  # samples: sound is cut at its own packets, not at the frame
_ORDER, _MIN_CLICK = 16, 1.6
_FLOOR_PARTS, _MIN_FLOOR_STEP = 3, 0.45  # on each side; in log power
_HUM_HERTZ = (50, 60, 100, 120, 150, 180)
_HUM_WINDOW = SAMPLE_RATE // 5  # whole cycles of each
_MAX_HUM_SCATTER, _MIN_HUM_JUMP = 0.2, 0.6  # radians


def sound_cues(sound: np.ndarray) -> list[str]:
    """Take ``AROUND_SECONDS`` on each side of a join. May raise ``TorchaudioError``."""
    middle, heard = len(sound) // 2, np.flatnonzero(np.abs(sound) >= SILENT_AMPLITUDE)
    reach = min(middle - heard[0], heard[-1] - middle) if len(heard) else 0
    if reach < SAMPLE_RATE:
        return []
    sound = sound[middle - reach : middle + reach].astype(float)
    sound -= sound.mean()
    tests = {"click": _clicks, "noise_floor": _floor_steps, "hum": _hum_breaks}
    return [name for name, test in tests.items() if test(sound)]


def _clicks(sound: np.ndarray) -> bool:
    """Linear prediction fails at a splice, and for a few samples only. A bang rings on."""
    alike = np.array([sound[lag:] @ sound[: len(sound) - lag] for lag in range(_ORDER + 1)])
    alike[0] += 1e-6 * alike[0] + 1e-12
    taps = np.r_[1, -linalg.solve_toeplitz(alike[:-1], alike[1:])]
    errors = np.abs(np.convolve(sound, taps, "valid"))
    first = len(errors) // 2 - _SLACK
    peak = first + int(errors[first : first + 2 * _SLACK].argmax())
    others = np.delete(errors, np.s_[peak - 4 * _ORDER : peak + 4 * _ORDER])
    return bool(errors[peak] > _MIN_CLICK * others.max())


def _floor_steps(sound: np.ndarray) -> bool:
    """Each band's floor must be steady on both sides, and not the same."""
    middle = len(sound) // 2
    floors = [
        [
            np.quantile(part, 0.25, axis=1)
            for part in np.array_split(
                log_spectrum(torch.from_numpy(side).float()).numpy(), _FLOOR_PARTS, 1
            )
        ]
        for side in (sound[: middle - _SLACK], sound[middle + _SLACK :])
    ]
    low, high = np.min(floors, 1), np.max(floors, 1)
    return bool(np.maximum(low[0] - high[1], low[1] - high[0]).clip(min=0).mean() > _MIN_FLOOR_STEP)


def _hum_breaks(sound: np.ndarray) -> bool:
    count = (len(sound) // 2 - _SLACK) // _HUM_WINDOW
    centres = (np.arange(count) + 0.5) * _HUM_WINDOW + _SLACK
    centres = np.stack([-centres[::-1], centres]).astype(int)
    samples = len(sound) // 2 + centres[..., None] + np.arange(_HUM_WINDOW) - _HUM_WINDOW // 2
    windows = sound[samples] * np.hanning(_HUM_WINDOW)
    for hertz in _HUM_HERTZ:
        tone = np.exp(-2j * np.pi * hertz * samples / SAMPLE_RATE)
        hum = (windows * tone).sum(2) * 4 / _HUM_WINDOW
        if np.abs(hum).min() < SILENT_AMPLITUDE:
            continue
        phases = np.unwrap(np.angle(hum))
        # The mains are a little off their nominal frequency, by as much on both sides.
        drift = np.mean([np.polyfit(*side, 1)[0] for side in zip(centres, phases, strict=True)])
        phases -= drift * centres
        jump = abs(np.angle(np.exp(1j * np.diff(phases.mean(1))[0])))
        scatter = phases.std(1).max()
        if scatter < _MAX_HUM_SCATTER and jump > max(_MIN_HUM_JUMP, 8 * scatter):
            return True
    return False
