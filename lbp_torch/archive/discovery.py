"""Find the media files under the given paths, and account for everything else."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lbp_torch.media.container import holds_video

# A file named like media gets a result even if it cannot be read. Any other is judged by content.
_MEDIA_EXTENSIONS = """
    264 265 3g2 3gp 3gpp amv asf av1 avc avi bik dav dif divx dv f4v flv gif h261 h263 h264 h265
    hevc ivf m1v m2t m2ts m2v m4v mj2 mjpeg mjpg mkv mov mp4 mpe mpeg mpg mpv mts mxf nut obu ogm
    ogv qt rm rmvb tod trp ts vc1 vob vro webm wmv wtv y4m yuv braw r3d
    aac ac3 aif aiff amr flac m4a mka mp2 mp3 oga ogg opus wav wma
    avif bmp heic heif jpeg jpg png tif tiff webp
"""
_MEDIA_SUFFIXES = frozenset(f".{extension}" for extension in _MEDIA_EXTENSIONS.split())


@dataclass
class Inventory:
    media: list[Path] = field(default_factory=list)
    ignored: int = 0
    unlisted: dict[Path, str] = field(default_factory=dict)
    """Folders that could not be listed, with the cause."""


def discover(paths: Iterable[Path]) -> Inventory:
    """Search folders recursively, in name order, following links but entering each folder once.

    A file that is named directly always counts as media.
    """
    inventory = Inventory()
    visited: set[str] = set()
    for path in paths:
        if not path.is_dir():
            inventory.media.append(path)
            continue
        pending = [path]
        while pending:
            folder = pending.pop()
            real = os.path.realpath(folder)
            if real in visited:
                continue
            visited.add(real)
            try:
                entries = sorted(folder.iterdir())
                folders = {entry for entry in entries if entry.is_dir()}
            except OSError as error:
                inventory.unlisted[folder] = str(error.strerror)
                continue
            pending += sorted(folders, reverse=True)
            for entry in entries:
                if entry in folders:
                    continue
                if _is_media(entry):
                    inventory.media.append(entry)
                else:
                    inventory.ignored += 1
    inventory.media = list({path.absolute(): path for path in inventory.media}.values())
    return inventory


def _is_media(path: Path) -> bool:
    # A file that may not be read could be anything, so it is reported rather than ignored.
    forbidden = path.is_file() and not os.access(path, os.R_OK)
    return path.suffix.lower() in _MEDIA_SUFFIXES or forbidden or holds_video(path)
