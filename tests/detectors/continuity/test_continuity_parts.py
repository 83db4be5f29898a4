"""Beats and sound, on signals with known answers."""

import numpy as np
import pytest
import torch

from lbp_torch.detectors.continuity.beats import Beat, find_period, fold_period
from lbp_torch.detectors.continuity.signals import NEAR_FRAMES, around
from lbp_torch.detectors.continuity.sound import AROUND_SECONDS, sound_cues
from lbp_torch.media.sound import SAMPLE_RATE


def pulses(period, count, rng):
    series = rng.exponential(0.08, count)
    series[np.arange(rng.uniform(0, period), count - 1, period).round().astype(int)] += 1
    return series


@pytest.mark.parametrize("seed", range(8))
def test_a_beat_gives_its_period_and_what_a_cut_took_modulo_it(seed):
    rng = np.random.default_rng(seed)
    period = rng.uniform(12, 70)
    lost, whole = (
        round(period * (rng.integers(3) + rng.uniform(0.3, 0.7))),
        pulses(period, 1500, rng),
    )
    cut = np.delete(whole, np.s_[600 : 600 + lost])
    found = find_period(cut)
    assert found.frames == pytest.approx(period, rel=0.006)
    beat = Beat.of(cut, found.frames)
    assert beat.missing(600) == pytest.approx(lost % period, abs=1.6)
    assert beat.slip[600] > 2 * Beat.of(whole, found.frames).slip[200:-200].max()


@pytest.mark.parametrize("period", [4, 5, 8, 5000])
def test_an_encoders_own_short_cycle_or_noise_is_no_beat(period):
    found = find_period(pulses(period, 1500, np.random.default_rng(0)))
    assert found is None or found.significance < 0.8


@pytest.mark.parametrize("seed", range(4))
def test_folding_finds_a_beat_of_five_pulses_and_none_in_noise(seed):
    noise = np.random.default_rng(seed).normal(size=500)
    assert fold_period(noise).significance < 4.2
    noise[seed * 20 + 7 :: 100] += 4.5
    found = fold_period(noise)
    assert found.frames == 100 and found.significance > 4.2


def test_around_is_the_most_on_both_sides_without_the_frame_itself():
    values = torch.from_numpy(np.random.default_rng(0).permutation(40))
    windows = values.unfold(0, 2 * NEAR_FRAMES + 1, 1).numpy()
    assert around(values).tolist() == np.delete(windows, NEAR_FRAMES, 1).max(1).tolist()


def joined(sound, lost_seconds):
    half, lost = round(AROUND_SECONDS * SAMPLE_RATE), round(lost_seconds * SAMPLE_RATE)
    return np.r_[sound[:half], sound[half + lost :][:half]].astype("f4")


TIME = np.arange(12 * SAMPLE_RATE) / SAMPLE_RATE
HISS = np.random.default_rng(0).normal(0, 0.002, len(TIME))


@pytest.mark.parametrize(
    ("sound", "cue"),
    [
        (HISS + 0.002 * np.sin(2 * np.pi * 50.03 * TIME), "hum"),
        (HISS + 0.002 * np.sin(2 * np.pi * 119.9 * TIME), "hum"),
        (HISS + 0.3 * np.sin(2 * np.pi * 437 * TIME + 1), "click"),
        (HISS * np.interp(TIME, [5.5, 6], [1, 2.5]), "noise_floor"),
    ],
)
def test_each_cue_is_heard_at_a_cut_and_none_without_one(sound, cue):
    assert sound_cues(joined(sound, 3.567)) == [cue]
    assert sound_cues(joined(sound, 0)) == []


def test_a_bang_and_silence_are_no_cue():
    since = (TIME - AROUND_SECONDS).clip(min=0)
    bang = HISS * (1 + 60 * np.exp(-since / 0.05) * (since > 0))
    assert sound_cues(joined(bang, 0)) == sound_cues(joined(0 * HISS + 0.1, 1)) == []
