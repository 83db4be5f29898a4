"""The shell command that repeats a result."""

import os
import shlex
from dataclasses import asdict
from pathlib import Path

from lbp_torch.core.results import Provenance
from lbp_torch.detectors.registry import OPTION_GROUPS
from lbp_torch.pipeline.options import SHARED_OPTIONS

_FLAGS = {"start_seconds": "--from", "end_seconds": "--to"}


def repeat_command(location: Path, provenance: Provenance) -> str:
    settings = provenance["settings"]
    words = ["lbp-torch", "scan", str(location), "--out", "lbp-repeat"]
    for name in SHARED_OPTIONS:
        if (value := settings.get(name)) is not None:
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    for keyword, group in OPTION_GROUPS.items():
        for name, default in asdict(group.kind()).items():
            if (value := settings.get(keyword, {}).get(name, default)) != default:
                words.append(flag(name) if value is True else f"{flag(name)}={value}")
    words += [f"--face={','.join(map(str, box))}" for box in provenance.get("faces", ())]
    words += ["--device", provenance.get("device", "auto").partition(":")[0]]
    return " ".join(map(_quoted, words))


def flag(name: str) -> str:
    return _FLAGS.get(name) or "--" + name.replace("_", "-")


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # Bytes that a page cannot show, spelt as bash and zsh read them.
    spelt = (
        chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in os.fsencode(word)
    )
    return f"$'{''.join(spelt)}'"
