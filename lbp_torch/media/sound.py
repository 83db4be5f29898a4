"""Stretches of a file's soundtrack, on the same clock as its frames."""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor

from lbp_torch.media.container import open_container

SAMPLE_RATE = 16_000


def read_sound(
    path: Path, origin_seconds: float, stretches: Sequence[tuple[float, float]]
) -> list[Tensor] | None:
    """Return mono samples for each (start, end), or None if there is no sound that can be read.

    ``origin_seconds`` is the first frame's timestamp. Whatever the track lacks is silence.
    """
    starts = [round((origin_seconds + start) * SAMPLE_RATE) for start, _ in stretches]
    sounds = [np.zeros(round((end - start) * SAMPLE_RATE), np.float32) for start, end in stretches]
    end = max(start + len(sound) for start, sound in zip(starts, sounds, strict=True))
    with open_container(path) as container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            return None
        resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
        position = None
        try:
            for decoded in container.decode(audio=0):
                for frame in resampler.resample(decoded):
                    stamped = round(frame.time * SAMPLE_RATE) if frame.time is not None else None
                    # Timestamps are often rounded to milliseconds; following them would click.
                    if position is None or (stamped and abs(stamped - position) > SAMPLE_RATE / 20):
                        position = stamped or 0
                    samples = frame.to_ndarray()[0]
                    for start, sound in zip(starts, sounds, strict=True):
                        part = samples[max(0, start - position) :]
                        room = sound[max(0, position - start) :][: len(part)]
                        room[:] = part[: len(room)]
                    position += len(samples)
                if position is not None and position >= end:
                    break
        except (av.FFmpegError, ValueError):
            return None
    return [torch.from_numpy(sound) for sound in sounds]
