"""The shell command that repeats a result."""

import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lbp_torch.core.settings import PaperSettings


def repeat_command(location: Path, provenance: dict[str, Any]) -> str:
    settings = provenance["settings"]
    words = ["lbp-torch", "scan", str(location), "--out", "lbp-repeat"]
    for name in ("method", "detectors", "sensitivity", "decoder", "model", "ignore_mask"):
        if (value := settings[name]) is not None:
            words += [_flag(name), ",".join(value) if name == "detectors" else value]
    for name, default in asdict(PaperSettings()).items():
        if (value := settings["paper"][name]) != default:
            words.append(_flag(name) if value is True else f"{_flag(name)}={value}")
    words += [f"--face={','.join(map(str, box))}" for box in provenance.get("faces", ())]
    words += ["--device", provenance.get("device", "auto").partition(":")[0]]
    return " ".join(map(_quoted, words))


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # Bytes that a page cannot show, spelt as bash and zsh read them.
    spelt = (
        chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in os.fsencode(word)
    )
    return f"$'{''.join(spelt)}'"
