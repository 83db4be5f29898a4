"""Analyse one file: choose its decoder and device, and let the CPU settle what a GPU may not."""

import logging
import traceback
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import torch

from lbp_torch.core.errors import MediaError, SettingsError
from lbp_torch.core.hashing import file_sha256
from lbp_torch.core.results import Box, Result
from lbp_torch.core.settings import Settings, check_count
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.registry import chosen, warnings_for
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.credentials import read_credentials
from lbp_torch.media.decord_reader import require_decord
from lbp_torch.media.nvdec_reader import NvdecReader, NvdecUnfitError
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.pipeline.decide import with_export_advice
from lbp_torch.pipeline.examine import Examined, Examiner, Progress, unexamined
from lbp_torch.pipeline.loaded import load_detectors
from lbp_torch.pipeline.provenance import provenance_of
from lbp_torch.pipeline.scope import read_ignore_mask
from lbp_torch.pipeline.sources import Material, index_file, index_frames
from lbp_torch.runtime.devices import CPU, pick_device, release_memory, why_no_cuda, working_on
from lbp_torch.runtime.gpu_check import fault_of
from lbp_torch.runtime.remote import RemoteGpu
from lbp_torch.runtime.steps import LocalGpu

_SETTLED_ON_THE_CPU = "The GPU's verdict was close, so the CPU examined the file again."
_DECODED_AGAIN = "NVDEC's frames gave a finding, so the CPU decoded the file again."
_SMALL_BATCH = 4
_log = logging.getLogger(__name__)


class Analyzer:
    """Checks the settings and the device, and loads the models, once for any number of files.

    If a GPU fails its check, the CPU works instead; unless that GPU was asked for by name and
    ``or_cpu`` is not set, which is an error. ``nvdec_is_free`` is false for a worker that leaves
    the GPU's decoders to others. With a ``remote`` GPU the frames stay on the CPU.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        device: str | torch.device = "auto",
        batch_size: int | None = None,
        or_cpu: bool = False,
        nvdec_is_free: bool = True,
        remote: RemoteGpu | None = None,
    ) -> None:
        if batch_size is not None:
            check_count("batch_size", batch_size)
        if settings.decoder == "decord":
            require_decord()
        fault = why_no_cuda() if device == "auto" else None
        self.settings, self.device, self._batch_size = settings, pick_device(device), batch_size
        mask = settings.ignore_mask
        ignore = None if mask is None else read_ignore_mask(Path(mask))
        self._scope = Scope(ignore=ignore, region=settings.region)
        self._detectors = {CPU: load_detectors(settings, CPU)}
        if self.device != CPU and (fault := self._start_gpu(remote)):
            if not (or_cpu or device == "auto"):
                raise SettingsError(f"cannot use {self.device}: {fault}")
            self.device = CPU
        self.detectors = self._detectors[self.device]
        self.provenance = provenance_of(settings)
        self.provenance["device"] = str(self.device)
        self._fallbacks = [f"The GPU was not used: {fault}."] if fault else []
        self.uses_nvdec = settings.decoder == "nvdec" and nvdec_is_free
        if self.uses_nvdec and (obstacle := self._why_not_nvdec()):
            self.uses_nvdec = False
            self._fallbacks.append(obstacle)

    def file(self, path: Path, faces: Sequence[Box] | None = None) -> Result:
        result = self.examine(path, faces=faces)
        result.path, result.sha256 = str(path), file_sha256(path)
        return result

    def examine(
        self,
        path: Path,
        progress: Progress = lambda _: None,
        faces: Sequence[Box] | None = None,
        *,
        cores: int = 1,
    ) -> Result:
        """Analyse a file's content, and leave naming it to the caller."""
        try:
            result = self._settle(index_file(path, self.settings), progress, faces, cores)
        except MediaError as error:
            result = self._signed(
                unexamined(error, PyAVReader(path).log), CPU, faces, self._fallbacks
            )
        if result.frames and (credentials := read_credentials(path)):
            result.facts = result.facts | {"content_credentials": credentials}
        return with_export_advice(result, path)

    def frames(self, reader: ArrayReader, faces: Sequence[Box] | None = None) -> Result:
        return self._settle(index_frames(reader, self.settings), lambda _: None, faces)

    def _settle(
        self,
        material: Material,
        progress: Progress,
        faces: Sequence[Box] | None,
        cores: int = 1,
    ) -> Result:
        """Start again, each time with less left to the GPU, until a pass stands."""
        device, batch_size, fallbacks = self.device, self._batch_size, list(self._fallbacks)
        scope = replace(self._scope, faces=faces)
        attempt = _through_nvdec(material, device) if self.uses_nvdec else material
        while True:
            detectors = self._detectors[device]
            examiner = Examiner(
                detectors=detectors,
                scope=scope,
                batch_size=batch_size,
                cores=cores if detectors.device == CPU and not torch.cuda.is_initialized() else 1,
            )
            try:
                with working_on(detectors.device):
                    examined = examiner.examine(attempt, progress)
                if attempt is not material and examined.result.findings:
                    fallbacks.append(_DECODED_AGAIN)  # what NVDEC conceals looks like a copy
                elif device != CPU and examined.needs_cpu:
                    device = CPU
                    fallbacks.append(_SETTLED_ON_THE_CPU)
                else:
                    return self._signed(examined, device, faces, fallbacks)
            except NvdecUnfitError as unfit:
                fallbacks.append(f"{unfit} The CPU decoded it.")
            except Exception as error:
                if device == CPU:
                    raise
                _log.warning("The GPU stopped:\n%s", traceback.format_exc())
                if isinstance(error, torch.OutOfMemoryError) and batch_size != _SMALL_BATCH:
                    batch_size = _SMALL_BATCH
                    fallbacks.append("The GPU ran out of memory, and tried small batches.")
                else:
                    device, batch_size = CPU, self._batch_size
                    cause = type(error).__name__
                    fallbacks.append(f"The GPU stopped with {cause}, so the CPU examined the file.")
            release_memory()  # out here, where no traceback holds the failed pass
            attempt = material

    def _signed(
        self,
        examined: Examined,
        device: torch.device,
        faces: Sequence[Box] | None,
        fallbacks: Sequence[str],
    ) -> Result:
        provenance = examined.result.provenance = self.provenance.copy()
        provenance["decoder"] = examined.decoder
        provenance["device"] = str(device)
        if faces is not None:
            provenance["faces"] = [list(box) for box in faces]
        if fallbacks:
            provenance["fallback"] = " ".join(fallbacks)
        return examined.result

    def _start_gpu(self, remote: RemoteGpu | None) -> str | None:
        """Return why it cannot be used, or None."""
        if remote:
            self._detectors[self.device] = replace(self._detectors[CPU], gpu=remote)
            return remote.fault()
        gpu = LocalGpu(self.device)
        self._detectors[self.device] = load_detectors(self.settings, self.device, gpu)
        return fault_of(self.device)

    def _why_not_nvdec(self) -> str | None:
        if self.device == CPU:
            return "NVDEC needs a GPU, so the CPU decoded."
        if warnings_for(self.settings):
            return "NVDEC is not used with a rule that calls most files suspect."
        if any(spec.side_data for spec in chosen(self.settings)):
            return "NVDEC gives no motion vectors or quantisers, so the CPU decoded."
        return None


def _through_nvdec(material: Material, gpu: torch.device) -> Material:
    if not any(source.stream for source in material.sources):
        return material
    sources = [
        replace(source, read=partial(NvdecReader, stream.path, gpu, stream))
        if (stream := source.stream)
        else source
        for source in material.sources
    ]
    return replace(material, sources=sources)


@cache
def shared_analyzer(settings: Settings, device: str) -> Analyzer:
    """Return this process's analyzer, so that a worker loads the model once for all its files."""
    return Analyzer(settings, device=device)
