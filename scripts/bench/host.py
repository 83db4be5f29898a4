"""The work that stays on the host's CPU, whatever device does the survey."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from lbp_torch.detectors.copy_move.search import CopySearch
from lbp_torch.detectors.removal.inpainting.search import Search
from lbp_torch.media import decoding
from lbp_torch.pipeline.examine import Examiner
from lbp_torch.pipeline.options import make_settings
from lbp_torch.runtime.analyzer import Analyzer


def report_host(path: Path) -> None:
    """A lower bound: it leaves out what the host spends in driving a GPU."""
    seconds, open_parts = Counter[str](), ["survey"]

    @contextmanager
    def counted(owner: object, method: str, part: str) -> Iterator[None]:
        real = getattr(owner, method)

        def timed(*arguments: object) -> object:
            open_parts.append(part)
            start, result = time.process_time(), real(*arguments)
            spent = time.process_time() - start
            seconds.update({open_parts.pop(): spent, open_parts[-1]: -spent})
            return result

        with patch.object(owner, method, timed):
            yield

    with (
        counted(CopySearch, "add", "The search for copies"),
        counted(Examiner, "_reports", "The second looks"),
        counted(Search, "glimpse", "device"),
        counted(decoding, "_decode", "decoding"),
    ):
        frames = Analyzer(make_settings(), device="cpu").file(path).frames
    print("On the host with any device, decoding aside: CPU ms per frame")
    for part in ("The search for copies", "The second looks"):
        print(f"{part:26}{1000 * seconds[part] / frames:8.2f}")
