"""``lbp_torch.analyze``."""

import os
from collections.abc import Iterable
from typing import Any

import torch

from lbp_torch.core.results import Result
from lbp_torch.core.settings import METHODS, face_boxes
from lbp_torch.media.array_reader import ArrayReader, Pixels
from lbp_torch.pipeline.options import check_takes_faces, make_settings, path_of
from lbp_torch.runtime.analyzer import Analyzer


def analyze(
    source: str | os.PathLike[str] | Pixels,
    *,
    method: str = METHODS[0],
    splice_method: str | None = None,
    detectors: Iterable[str] | None = None,
    device: str | torch.device = "auto",
    decoder: str = "pyav",
    sensitivity: str = "normal",
    model: str | os.PathLike[str] | None = None,
    ignore_mask: str | os.PathLike[str] | None = None,
    faces: Iterable[Iterable[float]] | None = None,
    start_seconds: float | None = None,
    end_seconds: float | None = None,
    region: Iterable[float] | None = None,
    frames_per_second: float = 25.0,
    batch_size: int | None = None,
    **detector_options: Any,
) -> Result:
    """Examine a video or a photo: a file, uint8 pixels, a PIL image, or a list of frames.

    Pixels are ``(T, H, W)``, ``(T, H, W, 3)`` or ``(T, 3, H, W)``; or ``(H, W, 3)`` or
    ``(3, H, W)`` for a photo. The options are those of ``lbp-torch scan``; a detector's own come
    together, as in ``paper=PaperSettings(t1=10)``. ``faces`` holds (x, y, width, height) boxes to
    use instead of the faces found, and ``region`` is one such box. ``frames_per_second`` times
    frames given in memory. ``batch_size`` changes speed and memory, never the result.

    A bad file does not raise: its result has a ``status`` and ``reasons``.

    Raises:
        SettingsError: If an option, or the type or shape of the frames, is wrong.
    """
    settings = make_settings(
        method=method,
        splice_method=splice_method,
        detectors=detectors,
        decoder=decoder,
        sensitivity=sensitivity,
        model=model,
        ignore_mask=ignore_mask,
        start_seconds=start_seconds,
        end_seconds=end_seconds,
        region=region,
        **detector_options,
    )
    boxes = None if faces is None else face_boxes(faces)
    if boxes is not None:
        check_takes_faces(settings)
    analyzer = Analyzer(settings, device=device, batch_size=batch_size)
    if isinstance(source, str | os.PathLike):
        return analyzer.file(path_of("the source", source), faces=boxes)
    return analyzer.frames(ArrayReader(source, frames_per_second=frames_per_second), boxes)
