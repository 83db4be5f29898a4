"""Whether the soundtrack repeats or jumps where the picture does. It never changes a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.core.results import Finding, Note
from lbp_torch.media.sound import SAMPLE_RATE

SoundSource = Callable[[Sequence[tuple[float, float]]], list[Tensor] | None]

_HOP = 80
_LONGEST_SECONDS, _SLACK_SECONDS, _AROUND_SECONDS = 4.0, 0.1, 1.5
_MOST_FINDINGS = 50
_SILENCE = 1e-4
_LEAST_LIKENESS, _LEAST_RISE = 0.5, 1.3
_SIDE_HOPS = 24
_SENTENCES = {
    "repeats": "The sound repeats too.",
    "differs": "The sound does not repeat.",
    "jumps": "The sound changes abruptly there too.",
    "continues": "The sound shows no break there.",
    "silent": "The soundtrack is silent there.",
}


def add_sound(
    findings: list[Finding], notes: list[Note], read: SoundSource
) -> tuple[list[Finding], list[Note]]:
    repeats = [i for i, finding in enumerate(findings) if finding.kind == "timeline"]
    del repeats[_MOST_FINDINGS:]
    breaks = [i for i, note in enumerate(notes) if note.kind in ("freeze", "jump")]
    stretches = []
    for finding in (findings[i] for i in repeats):
        assert finding.source_start_seconds is not None
        whole = finding.end_seconds - finding.start_seconds
        length = min(max(whole, 0.3), _LONGEST_SECONDS)
        source = finding.source_start_seconds + (whole - length) * bool(finding.backwards)
        stretches.append((finding.start_seconds, finding.start_seconds + length))
        stretches.append((source - _SLACK_SECONDS, source + length + _SLACK_SECONDS))
    for at in (notes[i].start_seconds for i in breaks):
        stretches.append((at - _AROUND_SECONDS, at + _AROUND_SECONDS))
    if not stretches or (heard := read(stretches)) is None:
        return findings, notes

    findings, notes, sounds = list(findings), list(notes), iter(heard)
    for i in repeats:
        copy, original = next(sounds), next(sounds)
        word = _repeats(copy, original.flip(0) if findings[i].backwards else original)
        text = f"{findings[i].explanation} {_SENTENCES[word]}"
        findings[i] = replace(findings[i], sound=word, explanation=text)
    for i in breaks:
        word = _jumps(next(sounds))
        notes[i] = replace(notes[i], sound=word, text=f"{notes[i].text} {_SENTENCES[word]}")
    return findings, notes


def _repeats(copy: Tensor, source: Tensor) -> str:
    if min(copy.abs().max(), source.abs().max()) < _SILENCE:
        return "silent"
    # A steady hum or a rhythm is common to all moments; the flutter of single bands is not.
    mine, theirs = (_flutter(_spectrum(sound)) for sound in (copy, source))
    shifted = theirs.unfold(1, mine.shape[1], 1).transpose(0, 1).flatten(1)
    likeness = functional.cosine_similarity(shifted, mine.flatten()[None])
    return "repeats" if likeness.max() > _LEAST_LIKENESS else "differs"


def _jumps(sound: Tensor) -> str:
    heard = (sound.abs() >= _SILENCE).nonzero()[:, 0]
    if not len(heard):
        return "silent"
    means = functional.avg_pool1d(_spectrum(sound), _SIDE_HOPS, 1)
    gap = _SIDE_HOPS + 6  # past the overlap of the analysis windows
    steps = (means[:, gap:] - means[:, :-gap]).abs().mean(0)
    places = (torch.arange(len(steps)) + (gap + _SIDE_HOPS) / 2) * _HOP
    away = (places - len(sound) / 2).abs() / SAMPLE_RATE
    # Leave out the step to the silence before and after the track.
    within = (places > heard[0] + gap * _HOP) & (places < heard[-1] - gap * _HOP)
    usual = steps[(away > 2.5 * _SLACK_SECONDS) & within]
    rise = steps[away <= _SLACK_SECONDS].max() / (usual.max() if len(usual) else steps.median())
    return "jumps" if rise > _LEAST_RISE else "continues"


def _spectrum(sound: Tensor) -> Tensor:
    from torchaudio.transforms import MelSpectrogram  # slow to import, and seldom needed

    power: Tensor = MelSpectrogram(SAMPLE_RATE, 512, hop_length=_HOP, f_max=6000, n_mels=48)(sound)
    return (power + 1e-7).log()


def _flutter(spectrum: Tensor) -> Tensor:
    fast = spectrum - functional.avg_pool1d(spectrum, 21, 1, 10, count_include_pad=False)
    return (fast - fast.mean(0)).clamp(-2, 2)
