"""Walk the given paths, and account for everything under them."""

import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from lbp_torch.archive.locations import Stamp, location_of
from lbp_torch.archive.outputs.own_files import OwnFiles
from lbp_torch.archive.store.opening import JOURNAL_NAME
from lbp_torch.archive.store.results import STORE_NAME
from lbp_torch.archive.store.rows import SkipKind, Skipped
from lbp_torch.media.recognition import holds_media, named_like_media, side_file_reason

_Inode = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Found:
    path: Path
    """As the user would name it."""
    is_media: bool = False
    """It gets a record, whatever it holds."""
    stamp: Stamp | None = None
    """For a regular file."""
    problem: str | None = None
    skipped: Skipped | None = None
    """Why it is not examined."""
    written_sha256: str | None = None
    """For our own output, what its folder's manifest says that it holds."""


class _Place(NamedTuple):
    path: Path
    inner: Path
    """What filters see. Folders above the one searched are not the user's concern."""
    folder: _Inode | None = None
    """The one that it was listed in."""


class Walker:
    """Searches in name order. Links to folders come last, so that files keep their real names."""

    def __init__(
        self, *, include: Sequence[str] = (), exclude: Sequence[str] = (), out: Path | None = None
    ) -> None:
        self._include, self._exclude = include, exclude
        self._out = out and os.path.realpath(out)
        self._own = OwnFiles()
        self._roots: dict[Path, Path] = {}
        self._entered: dict[_Inode, Path] = {}
        # With filters, a folder's other name may admit what its first did not.
        self._taken: set[tuple[_Inode, str]] = set()
        self._followed: set[tuple[_Inode | None, str]] = set()

    def walk(self, named: Iterable[Path], listed: Iterable[Path] = ()) -> Iterator[Found]:
        """A file that is ``named`` directly counts as media, whatever it is called."""
        links: deque[_Place] = deque()
        for roots, is_named in ((named, True), (listed, False)):
            for root in roots:
                self._roots[location_of(root)] = self._roots[_resolved(root)] = root
                yield from self._search(_Place(root, root), links, is_named=is_named)
        while links:
            yield from self._search(links.popleft(), links, is_named=False)

    def covers(self, location: Path) -> bool:
        """Whether the paths walked so far, and the filters, would take in a file there."""
        for above in (location, *location.parents):
            if root := self._roots.get(above):
                inner = root if above is location else Path(root.name, location.relative_to(above))
                if not (self._filtered(inner) or side_file_reason(inner)):
                    return True
        return False

    def _search(self, start: _Place, links: deque[_Place], *, is_named: bool) -> Iterator[Found]:
        pending = [start]
        while pending:
            place = pending.pop()
            path, is_root = place.path, place.folder is None
            if self._is_own(path, JOURNAL_NAME):
                continue  # it comes and goes
            try:
                facts = path.stat()
            except (OSError, ValueError) as error:
                yield self._unreachable(place, error)
                continue
            if not stat.S_ISDIR(facts.st_mode):
                yield from self._file(place, facts, is_named=is_named and is_root)
            elif not (is_root and is_named) and (pattern := matching(place.inner, self._exclude)):
                yield _skip(path, SkipKind.EXCLUDED, f"The folder matches --exclude {pattern}.")
            elif place is not start and path.is_symlink():
                links.append(place)
            else:
                yield from self._enter(place, (facts.st_dev, facts.st_ino), pending)

    def _enter(self, place: _Place, inode: _Inode, pending: list[_Place]) -> Iterator[Found]:
        path, way = place.path, (place.folder, place.path.name)
        if inode in self._entered:
            if location_of(first := self._entered[inode]) != location_of(path):
                yield _skip(path, SkipKind.ALIAS, f"It is another way to the folder {first}.")
            # Each link is followed once, which also ends a loop of them.
            if not (self._include or self._exclude) or way in self._followed:
                return
        self._entered.setdefault(inode, path)
        if place.folder and path.is_symlink():
            self._followed.add(way)
        try:
            names = sorted((entry.name for entry in path.iterdir()), reverse=True)
        except OSError as error:
            problem = f"The folder could not be listed: {error.strerror}."
            yield Found(path=path, is_media=True, problem=problem)
            return
        inner = Path(path.name) if place.folder is None else place.inner
        pending += (_Place(path / name, inner / name, inode) for name in names)

    def _file(self, place: _Place, facts: os.stat_result, *, is_named: bool) -> Iterator[Found]:
        path, regular = place.path, stat.S_ISREG(facts.st_mode)
        if place.folder is not None and (place.folder, path.name) in self._taken:
            return
        if reason := self._filtered(place.inner):
            if place.folder is None or self._entered[place.folder] == path.parent:
                yield _skip(path, SkipKind.EXCLUDED, reason)
            return
        if place.folder is not None and (self._include or self._exclude):
            self._taken.add((place.folder, path.name))
        is_media, skipped, written = is_named or named_like_media(path), None, None
        if is_named:
            pass
        elif reason := side_file_reason(place.inner):
            skipped = Skipped(str(path), SkipKind.NOT_MEDIA, reason)
        elif self._is_own(path, STORE_NAME) or (written := self._own.written(path)):
            skipped = Skipped(str(path), SkipKind.OWN_OUTPUT, "lbp-torch wrote it.")
        elif not (regular or is_media):
            skipped = Skipped(str(path), SkipKind.NOT_MEDIA, "It is not a regular file.")
        yield Found(
            path=path,
            is_media=is_media,
            stamp=Stamp.of(facts) if regular else None,
            problem=None if regular else "It is not a regular file.",
            skipped=skipped,
            written_sha256=written.sha256 if written else None,
        )

    def _unreachable(self, place: _Place, error: OSError | ValueError) -> Found:
        """It may be a folder, such as an unmounted share, so no --include can rule it out."""
        path, cause = place.path, getattr(error, "strerror", error)
        if pattern := matching(place.inner, self._exclude):
            return _skip(path, SkipKind.EXCLUDED, f"It matches --exclude {pattern}.")
        if reason := side_file_reason(place.inner):
            return _skip(path, SkipKind.NOT_MEDIA, reason)
        problem = f"It could not be opened: {cause}."
        if os.path.islink(path):  # noqa: PTH114 (Path.is_symlink can raise)
            problem = (
                f"It is a link to {path.readlink()}, which could not be opened: {cause}. If that "
                "is on a share, mount it and scan again."
            )
        elif place.folder and isinstance(error, FileNotFoundError) and not named_like_media(path):
            return _skip(path, SkipKind.NOT_MEDIA, "It vanished while its folder was searched.")
        return Found(path=path, is_media=True, problem=problem)

    def _filtered(self, inner: Path) -> str | None:
        if pattern := matching(inner, self._exclude):
            return f"It matches --exclude {pattern}."
        if self._include and not matching(inner, self._include):
            return "It matches no --include."
        return None

    def _is_own(self, path: Path, name: str) -> bool:
        return path.name == name and os.path.realpath(path.parent) == self._out


def media_in(paths: Iterable[Path]) -> list[Path]:
    """List the media files at once, opening those whose names do not tell."""
    found = (one for one in Walker().walk(paths) if not one.skipped)
    media = (one.path for one in found if one.is_media or holds_media(one.path))
    return list({path.absolute(): path for path in media}.values())


def _skip(path: Path, kind: SkipKind, reason: str) -> Found:
    return Found(path=path, skipped=Skipped(str(path), kind, reason))


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def matching(path: Path, patterns: Sequence[str]) -> str | None:
    """Match any run of the path's names, whatever the case: cameras write ``.MP4``."""
    if not patterns:
        return None
    text = f"/{path.as_posix().lower()}/"
    globs = ((p, f"*/{p.lower().removeprefix('./').strip('/')}/*") for p in patterns)
    return next((pattern or "''" for pattern, glob in globs if fnmatchcase(text, glob)), None)
