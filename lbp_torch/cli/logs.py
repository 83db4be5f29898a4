"""``--log``."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from lbp_torch.core.errors import OutputError
from lbp_torch.core.version import __version__
from lbp_torch.report.wording import printable

_HEADER = b"lbp-torch log\n"


@contextmanager
def logging_to(path: Path | None, arguments: Sequence[str]) -> Iterator[None]:
    """Add to a log of ours, or start one. A mistyped name must not write into a user's file."""
    if path is None:
        yield
        return
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_HEADER)
    elif path.is_file():
        with path.open("rb") as file:
            if file.read(len(_HEADER)) != _HEADER:
                raise OutputError(f"will not write into {path}, which is not an lbp-torch log")
    logger = logging.getLogger("lbp_torch")
    level = logger.level
    with closing(logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")) as handler:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.info("lbp-torch %s: %s", __version__, printable(shlex.join(arguments)))
        try:
            yield
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)
