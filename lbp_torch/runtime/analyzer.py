"""Analyse one file: choose its decoder and device, and let the CPU settle what a GPU may not."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box, Result
from lbp_torch.core.settings import DETECTORS, METHODS, PaperSettings, Settings, face_boxes
from lbp_torch.detectors.copy_move.sound import add_sound
from lbp_torch.detectors.registry import load_resources, make_detectors
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.decord_reader import DecordReader, require_decord
from lbp_torch.media.frames import Reader, ReadLog
from lbp_torch.media.nvdec_reader import NvdecReader, NvdecUnfitError
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.media.sound import read_sound
from lbp_torch.media.still import StillReader, is_still
from lbp_torch.pipeline.one_pass import Progress, one_pass
from lbp_torch.pipeline.provenance import file_sha256, provenance_of
from lbp_torch.runtime.devices import CPU, pick_device, working_on
from lbp_torch.runtime.gpu_check import fault_of

_SETTLED_ON_THE_CPU = "The GPU's verdict was suspect or close, so the CPU examined the file again."
_NO_GPU = "NVDEC needs a GPU, so the CPU decoded."
_NOT_FOR_THE_PAPER = "NVDEC is not used with the paper's rule, which calls most files suspect."
_SMALL_BATCH = 4


def analyze(
    source: str | os.PathLike[str] | Tensor | np.ndarray,
    *,
    method: str = METHODS[0],
    detectors: Iterable[str] = DETECTORS,
    device: str | torch.device = "auto",
    decoder: str = "pyav",
    sensitivity: str = "normal",
    model: str | os.PathLike[str] | None = None,
    ignore_mask: str | os.PathLike[str] | None = None,
    faces: Iterable[Iterable[float]] | None = None,
    paper: PaperSettings | None = None,
    frames_per_second: float = 25.0,
    batch_size: int | None = None,
) -> Result:
    """Examine a video or a photo: a file, or uint8 pixels.

    Pixels are ``(T, H, W)``, ``(T, H, W, 3)`` or ``(T, 3, H, W)``, or ``(H, W, 3)`` for a photo.
    The options are those of ``lbp-torch scan``. ``faces`` holds (x, y, width, height) boxes to use
    instead of the faces found. ``frames_per_second`` times frames given in memory. ``batch_size``
    changes speed and memory, never the result.

    A bad file does not raise: its result has a ``status`` and ``reasons``.

    Raises:
        SettingsError: If an option, or the shape or dtype of the frames, is wrong.
    """
    settings = Settings(
        method=method,
        detectors=(detectors,) if isinstance(detectors, str) else tuple(detectors),
        decoder=decoder,
        sensitivity=sensitivity,
        model=None if model is None else os.fspath(model),
        ignore_mask=None if ignore_mask is None else os.fspath(ignore_mask),
        paper=paper or PaperSettings(),
    )
    analyzer = Analyzer(settings, device=device, batch_size=batch_size)
    boxes = None if faces is None else face_boxes(faces)
    if boxes is not None and "splice" not in settings.detectors:
        raise SettingsError("face boxes are for the splice detector")
    if isinstance(source, Tensor | np.ndarray):
        return analyzer.frames(ArrayReader(source, frames_per_second=frames_per_second), boxes)
    return analyzer.file(Path(source), faces=boxes)


class Analyzer:
    """Checks the settings and the device, and loads the models, once for any number of files.

    If a GPU fails its check, the CPU works instead; unless that GPU was asked for by name and
    ``or_cpu`` is not set, which is an error. ``nvdec_is_free`` is false for a worker that leaves
    the GPU's decoders to others.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        device: str | torch.device = "auto",
        batch_size: int | None = None,
        or_cpu: bool = False,
        nvdec_is_free: bool = True,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise SettingsError(f"batch_size must be at least 1, got {batch_size}")
        if settings.decoder == "decord":
            require_decord()
        self.settings, self.device, self._batch_size = settings, pick_device(device), batch_size
        self._resources = {CPU: load_resources(settings, CPU)}
        self._fallbacks: list[str] = []
        if self.device != CPU and (fault := fault_of(self.device)):
            if not (or_cpu or device == "auto"):
                raise SettingsError(f"cannot use {self.device}: {fault}")
            self.device = CPU
            self._fallbacks.append(f"The GPU was not used: {fault}.")
        if self.device != CPU:
            self._resources[self.device] = load_resources(settings, self.device)
        self.resources = self._resources[self.device]
        self.provenance = provenance_of(settings) | {"device": str(self.device)}

        self.uses_nvdec = settings.decoder == "nvdec" and nvdec_is_free
        accuses_all = settings.method == "paper" and "removal" in settings.detectors
        if self.uses_nvdec and (self.device == CPU or accuses_all):
            self.uses_nvdec = False
            self._fallbacks.append(_NO_GPU if self.device == CPU else _NOT_FOR_THE_PAPER)

    def file(self, path: Path, faces: Sequence[Box] | None = None) -> Result:
        result = self.examine(path, faces=faces)
        result.path, result.sha256 = str(path), file_sha256(path)
        return result

    def examine(
        self, path: Path, progress: Progress | None = None, faces: Sequence[Box] | None = None
    ) -> Result:
        """Analyse a file's content. Naming it is left to the caller."""
        kind: Callable[[Path], Reader] = PyAVReader
        if is_still(path):
            kind = StillReader
        elif self.settings.decoder == "decord":
            kind = DecordReader
        on_card = self.uses_nvdec and kind is PyAVReader
        first = NvdecReader(path, self.device) if on_card else kind(path)
        result, log = self._read(first, partial(kind, path), progress, faces)
        sound = partial(read_sound, path, log.origin_seconds)
        result.findings, result.notes = add_sound(result.findings, result.notes, sound)
        return result

    def frames(self, reader: ArrayReader, faces: Sequence[Box] | None = None) -> Result:
        return self._read(reader, lambda: reader, None, faces)[0]

    def _read(
        self,
        reader: Reader,
        read_again: Callable[[], Reader],
        progress: Progress | None,
        faces: Sequence[Box] | None,
    ) -> tuple[Result, ReadLog]:
        """Start again, each time with less left to the GPU, until a pass stands."""
        device, batch_size, fallbacks = self.device, self._batch_size, list(self._fallbacks)
        while True:
            try:
                with working_on(device):
                    result, needs_cpu = one_pass(
                        reader,
                        make_detectors(self._resources[device], faces),
                        device=device,
                        ignore=self.resources.ignore,
                        batch_size=batch_size,
                        progress=progress,
                    )
                if device == CPU or not needs_cpu:
                    break
                device = CPU
                fallbacks.append(_SETTLED_ON_THE_CPU)
            except NvdecUnfitError as unfit:
                fallbacks.append(f"{unfit} The CPU decoded it.")
            except Exception as error:
                if device == CPU:
                    raise
                if isinstance(error, torch.OutOfMemoryError) and batch_size != _SMALL_BATCH:
                    batch_size = _SMALL_BATCH
                    fallbacks.append("The GPU ran out of memory, and tried small batches.")
                else:
                    device, batch_size = CPU, self._batch_size
                    cause = type(error).__name__
                    fallbacks.append(f"The GPU stopped with {cause}, so the CPU examined the file.")
            torch.cuda.empty_cache()  # out here, where no traceback holds the failed pass
            reader = read_again()
        result.provenance = self.provenance | {"decoder": reader.log.decoder, "device": str(device)}
        if faces is not None:
            result.provenance["faces"] = [list(box) for box in faces]
        if fallbacks:
            result.provenance["fallback"] = " ".join(fallbacks)
        return result, reader.log


@cache
def shared_analyzer(settings: Settings, device: str) -> Analyzer:
    """Return this process's analyzer, so that a worker loads the model once for all its files."""
    return Analyzer(settings, device=device)
