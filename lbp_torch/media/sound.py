"""Stretches of a file's soundtrack, on the same clock as its frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
import torch
from av.container import InputContainer
from numpy.typing import NDArray
from torch import Tensor

from lbp_torch.media.container import open_container
from lbp_torch.media.demux import demux

SAMPLE_RATE = 16_000
_MIN_SEEK_SAMPLES = 20 * SAMPLE_RATE
_RUN_IN_SAMPLES = SAMPLE_RATE  # a decoder and a resampler take a moment to settle after a seek

_Samples = NDArray[np.float32]


def read_sound(
    path: Path, origin_seconds: float, stretches: Sequence[tuple[float, float]]
) -> list[Tensor] | None:
    """Return mono samples for each (start, end), or None if there is no sound that can be read.

    ``origin_seconds`` is the first frame's timestamp. Whatever the track lacks is silence. After a
    seek, the samples are placed as exactly as the container's timestamps are.
    """
    starts = [round((origin_seconds + start) * SAMPLE_RATE) for start, _ in stretches]
    sounds = [np.zeros(round((end - start) * SAMPLE_RATE), np.float32) for start, end in stretches]
    origin = round(origin_seconds * SAMPLE_RATE)
    for group in _nearby(sorted(zip(starts, sounds, strict=True), key=lambda pair: pair[0])):
        far = group[0][0] - origin > _MIN_SEEK_SAMPLES
        if not ((far and _fill(path, group, seek=True)) or _fill(path, group, seek=False)):
            return None
    return [torch.from_numpy(sound) for sound in sounds]


def _nearby(stretches: list[tuple[int, _Samples]]) -> list[list[tuple[int, _Samples]]]:
    """Group the stretches that are not worth a seek from one to the next."""
    groups: list[list[tuple[int, _Samples]]] = []
    for start, sound in stretches:
        if not groups or start - _end_of(groups[-1]) > _MIN_SEEK_SAMPLES:
            groups.append([])
        groups[-1].append((start, sound))
    return groups


def _end_of(stretches: list[tuple[int, _Samples]]) -> int:
    return max(start + len(sound) for start, sound in stretches)


def _fill(path: Path, stretches: list[tuple[int, _Samples]], *, seek: bool) -> bool:
    """Decode into the stretches. Fails if there is no sound, or a seek lands too late."""
    first, end = stretches[0][0], _end_of(stretches)
    with open_container(path) as container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            return False
        landed = not seek
        try:
            if seek:
                container.seek((first - _RUN_IN_SAMPLES) * av.time_base // SAMPLE_RATE)
            for position, samples in _samples(container, must_be_stamped=seek):
                if not (landed := landed or position <= first - _RUN_IN_SAMPLES // 2):
                    break
                for start, sound in stretches:
                    part = samples[max(0, start - position) :]
                    room = sound[max(0, position - start) :][: len(part)]
                    room[:] = part[: len(room)]
                if position + len(samples) >= end:
                    break
        except (av.FFmpegError, OSError, ValueError):
            return False
    return landed


def _samples(container: InputContainer, *, must_be_stamped: bool) -> Iterator[tuple[int, _Samples]]:
    """Yield runs of samples, each with its position on the file's clock."""
    stream, position = container.streams.audio[0], None
    resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
    for packet, _ in demux(container, [stream]):
        for decoded in stream.codec_context.decode(packet):
            for frame in resampler.resample(decoded):
                stamped = round(frame.time * SAMPLE_RATE) if frame.time is not None else None
                if must_be_stamped and position is None and stamped is None:
                    return
                # Timestamps are often rounded to milliseconds; following them would click.
                if position is None or (stamped and abs(stamped - position) > SAMPLE_RATE / 20):
                    position = stamped or 0
                samples = frame.to_ndarray()[0]
                yield position, samples
                position += len(samples)
