"""Whether the soundtrack repeats or jumps where the picture does. It never changes a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.core.results import Finding, Note
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.soundtrack import HOP, SILENT_AMPLITUDE, TorchaudioError, log_spectrum
from lbp_torch.media.sound import SAMPLE_RATE

SoundSource = Callable[[Sequence[tuple[float, float]]], list[Tensor] | None]

_MAX_SECONDS, _SLACK_SECONDS, _AROUND_SECONDS = 4.0, 0.1, 1.5
_MAX_FINDINGS = 50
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
    del repeats[_MAX_FINDINGS:]
    breaks = [i for i, note in enumerate(notes) if note.kind in ("freeze", "jump")]
    stretches = [stretch for i in repeats for stretch in _copy_and_source(findings[i])]
    for at in (notes[i].start_seconds for i in breaks):
        stretches.append((at - _AROUND_SECONDS, at + _AROUND_SECONDS))
    if not stretches or (heard := read(stretches)) is None:
        return findings, notes

    outcomes = _compare([findings[i] for i in repeats], heard, len(breaks))
    findings, notes = list(findings), list(notes)
    for i, (word, sentence) in zip(repeats, outcomes[: len(repeats)], strict=True):
        text = f"{findings[i].explanation} {sentence}"
        findings[i] = replace(findings[i], sound=word, explanation=text)
    for i, (word, sentence) in zip(breaks, outcomes[len(repeats) :], strict=True):
        notes[i] = replace(notes[i], sound=word, text=f"{notes[i].text} {sentence}")
    return findings, notes


def _copy_and_source(finding: Finding) -> list[tuple[float, float]]:
    assert finding.source_start_seconds is not None
    whole = finding.end_seconds - finding.start_seconds
    length = min(max(whole, 0.3), _MAX_SECONDS)
    source = finding.source_start_seconds + (whole - length) * bool(finding.backwards)
    return [
        (finding.start_seconds, finding.start_seconds + length),
        (source - _SLACK_SECONDS, source + length + _SLACK_SECONDS),
    ]


def _compare(
    repeats: list[Finding], heard: list[Tensor], break_count: int
) -> list[tuple[str | None, str]]:
    """Return a word and a sentence for each repeat, and then for each break."""
    words, sounds = [], iter(heard)
    try:
        for finding in repeats:
            copy, source = next(sounds), next(sounds)
            words.append(_repeats(copy, source.flip(0) if finding.backwards else source))
        words += map(_jumps, sounds)
    except TorchaudioError as error:
        sentence = f"The soundtrack was not compared, because torchaudio cannot be loaded: {error}."
        return [(None, sentence)] * (len(repeats) + break_count)
    return [(word, _SENTENCES[word]) for word in words]


def _repeats(copy: Tensor, source: Tensor) -> str:
    if min(copy.abs().max(), source.abs().max()) < SILENT_AMPLITUDE:
        return "silent"
    # A steady hum or a rhythm is common to all moments; the fluctuation of single bands is not.
    mine, theirs = (_fluctuation(log_spectrum(sound)) for sound in (copy, source))
    shifted = theirs.unfold(1, mine.shape[1], 1).transpose(0, 1).flatten(1)
    similarity = functional.cosine_similarity(shifted, mine.flatten()[None])
    return "repeats" if similarity.max() > thresholds.MIN_SOUND_SIMILARITY else "differs"


def _jumps(sound: Tensor) -> str:
    heard = (sound.abs() >= SILENT_AMPLITUDE).nonzero()[:, 0]
    if not len(heard):
        return "silent"
    means = functional.avg_pool1d(log_spectrum(sound), _SIDE_HOPS, 1)
    gap = _SIDE_HOPS + 6  # past the overlap of the analysis windows
    steps = (means[:, gap:] - means[:, :-gap]).abs().mean(0)
    places = (torch.arange(len(steps)) + (gap + _SIDE_HOPS) / 2) * HOP
    away = (places - len(sound) / 2).abs() / SAMPLE_RATE
    # Leave out the step to the silence before and after the track.
    within = (places > heard[0] + gap * HOP) & (places < heard[-1] - gap * HOP)
    usual = steps[(away > 2.5 * _SLACK_SECONDS) & within]
    rise = steps[away <= _SLACK_SECONDS].max() / (usual.max() if len(usual) else steps.median())
    return "jumps" if rise > thresholds.MIN_SOUND_JUMP_RATIO else "continues"


def _fluctuation(spectrum: Tensor) -> Tensor:
    fast = spectrum - functional.avg_pool1d(spectrum, 21, 1, 10, count_include_pad=False)
    return (fast - fast.mean(0)).clamp(-2, 2)
