"""The host's CPU time for each frame, with the costly steps sent away as they are to a GPU."""

import time
from pathlib import Path
from secrets import token_hex
from unittest.mock import patch

from bench.clips import decode_only
from lbp_torch.detectors.offload import Argument, Step
from lbp_torch.media import decoding
from lbp_torch.pipeline.examine import Examiner
from lbp_torch.pipeline.loaded import load_detectors
from lbp_torch.pipeline.options import make_settings
from lbp_torch.pipeline.sources import index_file
from lbp_torch.runtime.devices import CPU, working_on
from lbp_torch.runtime.remote import RemoteGpu


class _Counted(RemoteGpu):
    steps = 0

    def run(self, step: Step, *arguments: Argument) -> tuple:
        self.steps += 1
        return super().run(step, *arguments)


def report_host(path: Path) -> None:
    """The GPU's process works on the CPU here, and its time is not counted."""
    settings, gpu = make_settings(), _Counted(token_hex(), CPU)
    examiner = Examiner(detectors=load_detectors(settings, CPU, gpu))
    decode, decoded = decoding._decode, []

    def timed(*arguments: object) -> object:
        start, pictures = time.thread_time(), decode(*arguments)
        decoded.append(time.thread_time() - start)
        return pictures

    with working_on(CPU), patch.object(decoding, "_decode", timed):
        start = time.process_time()
        frames = examiner.examine(index_file(path, settings)).result.frames
        spent = time.process_time() - start
    gpu.close()
    start = time.process_time()
    decode_only(path)
    print(
        f"A worker beside a GPU: {1000 * (spent - sum(decoded)) / frames:.2f} ms of CPU a frame "
        f"outside decoding, {spent / (time.process_time() - start):.2f} times decoding in all, "
        f"and {gpu.steps / frames:.2f} steps"
    )
