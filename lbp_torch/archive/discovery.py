"""Walk the given paths, and account for everything under them."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lbp_torch.core.errors import SettingsError

# A file named like media gets a result even if it cannot be read. Any other is judged by content.
_MEDIA_EXTENSIONS = """
    264 265 3g2 3gp 3gpp amv asf av1 avc avi bik dav dif divx dv f4v flv gif h261 h263 h264 h265
    hevc ivf m1v m2t m2ts m2v m4v mj2 mjpeg mjpg mkv mov mp4 mpe mpeg mpg mpv mts mxf nut obu ogm
    ogv qt rm rmvb tod trp ts vc1 vob vro webm wmv wtv y4m yuv braw r3d
    aac ac3 aif aiff amr flac m4a mka mp2 mp3 oga ogg opus wav wma
    avif bmp heic heif jpeg jpg png tif tiff webp
"""
_MEDIA_SUFFIXES = frozenset(f".{extension}" for extension in _MEDIA_EXTENSIONS.split())


class Stamp(NamedTuple):
    """What changes when a file does. Unlike the time of modification, ctime cannot be set back."""

    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, facts: os.stat_result) -> "Stamp":
        return cls(facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)


@dataclass(frozen=True, kw_only=True)
class Found:
    path: Path
    """As the user would name it."""
    is_media: bool = False
    """Known from its name alone."""
    stamp: Stamp | None = None
    """For a regular file."""
    problem: str | None = None
    excluded: bool = False


@dataclass(frozen=True, kw_only=True)
class Walker:
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    skip: Collection[Path] = ()
    """The scan's own output."""

    def walk(self, paths: Iterable[Path], *, named: bool = True) -> Iterator[Found]:
        """Search in name order, following links but entering each folder once.

        A file that is ``named`` directly counts as media, whatever it is called.
        """
        entered: set[tuple[int, int]] = set()
        own = {os.path.realpath(path) for path in self.skip}
        own_names = {path.name for path in self.skip}
        for root in paths:
            pending = [root]
            while pending:
                path = pending.pop()
                if path.name in own_names and os.path.realpath(path) in own:
                    continue
                # Folders above the one searched are not the user's concern.
                inner = path if path is root else Path(root.name, path.relative_to(root))
                try:
                    facts = path.stat()
                except (OSError, ValueError) as error:
                    cause = getattr(error, "strerror", error)
                    dangling = isinstance(error, FileNotFoundError) and path is not root
                    yield self._file(
                        path, inner, not dangling, problem=f"It could not be opened: {cause}."
                    )
                    continue
                if not stat.S_ISDIR(facts.st_mode):
                    regular = stat.S_ISREG(facts.st_mode)
                    yield self._file(
                        path,
                        inner,
                        named and path is root,
                        stamp=Stamp.of(facts) if regular else None,
                        problem=None if regular else "It is not a regular file.",
                    )
                elif path is not root and _matches(inner, self.exclude):
                    yield Found(path=path, excluded=True)
                elif (facts.st_dev, facts.st_ino) not in entered:
                    entered.add((facts.st_dev, facts.st_ino))
                    try:
                        pending += sorted(path.iterdir(), key=str, reverse=True)
                    except OSError as error:
                        problem = f"The folder could not be listed: {error.strerror}."
                        yield Found(path=path, is_media=True, problem=problem)

    def _file(
        self,
        path: Path,
        inner: Path,
        counts: bool,
        stamp: Stamp | None = None,
        problem: str | None = None,
    ) -> Found:
        if _matches(inner, self.exclude) or (self.include and not _matches(inner, self.include)):
            return Found(path=path, excluded=True)
        is_media = counts or path.suffix.lower() in _MEDIA_SUFFIXES
        return Found(path=path, is_media=is_media, stamp=stamp, problem=problem)


def media_in(paths: Iterable[Path]) -> list[Path]:
    """List the media files at once, opening those whose names do not tell."""
    from lbp_torch.media.container import holds_video

    found = Walker().walk(paths)
    media = (f.path for f in found if f.is_media or (f.stamp and holds_video(f.path)))
    return list({path.absolute(): path for path in media}.values())


def read_file_list(stream: BinaryIO, *, null: bool) -> Iterator[Path]:
    """Yield a path per line, or per NUL-ended name."""
    ends, rest = re.compile(b"\0" if null else b"[\r\n]"), b""
    while True:
        chunk = os.read(stream.fileno(), 65536)
        if not null and b"\0" in chunk:
            raise SettingsError(
                "the file list holds NUL bytes: give --null if they separate the names, or save "
                "it as UTF-8 if it is UTF-16"
            )
        *names, rest = ends.split(rest + chunk) if chunk else (rest, b"")
        for name in map(os.fsdecode, names):
            if not null and not os.path.lexists(name):
                name = name.strip("\ufeff").strip().removeprefix('"').removesuffix('"')
            if name:
                yield Path(name)
        if not chunk:
            return


def _matches(path: Path, patterns: Sequence[str]) -> bool:
    """Match any run of the path's names, whatever the case: cameras write ``.MP4``."""
    if not patterns:
        return False
    text = f"/{path.as_posix().lower()}/"
    return any(
        fnmatchcase(text, f"*/{p.lower().removeprefix('./').strip('/')}/*") for p in patterns
    )
