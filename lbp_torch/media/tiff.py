"""Which of a TIFF's directories is the picture, and which are thumbnails."""

import io
import warnings
from dataclasses import dataclass
from typing import Any, BinaryIO

from PIL.ExifTags import Base
from PIL.TiffImagePlugin import ImageFileDirectory_v2

_MAX_DIRECTORIES = 10_000
_AUXILIARY_BITS = 1 | 4 | 8  # of NewSubfileType: a reduced copy, a mask, a depth map
_SENSOR_PHOTOMETRICS = (32803, 34892)  # a colour filter array, linear raw
_SENSOR_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)  # the camera makers' own


@dataclass(frozen=True, kw_only=True)
class Directory:
    offset: int
    tags: dict[int, Any]

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.tags.get(Base.ImageWidth), self.tags.get(Base.ImageLength)
        return (width, height) if isinstance(width, int) and isinstance(height, int) else (0, 0)

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def is_page(self) -> bool:
        kind = self.tags.get(Base.NewSubfileType)
        auxiliary = isinstance(kind, int) and kind & _AUXILIARY_BITS
        return self.pixels > 0 and not auxiliary and self.tags.get(Base.SubfileType) != 2

    @property
    def is_sensor_data(self) -> bool:
        return (
            self.tags.get(Base.PhotometricInterpretation) in _SENSOR_PHOTOMETRICS
            or self.tags.get(Base.Compression) in _SENSOR_COMPRESSIONS
        )


class Tiff:
    """The directories of a TIFF or BigTIFF, with their SubIFDs, in the file's order."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        header = file.read(16)
        self._file, self._is_big = file, b"+" in header[2:4]
        self._header = header if self._is_big else header[:8]
        self.directories: list[Directory] = []
        self.is_broken = False
        """Whether a directory that is pointed to could not be read."""
        pending, seen = [ImageFileDirectory_v2(self._header).next], {0}
        length = file.seek(0, io.SEEK_END)
        while pending and len(seen) <= _MAX_DIRECTORIES:
            if (offset := pending.pop()) in seen:
                continue
            seen.add(offset)
            if not (isinstance(offset, int) and 0 < offset < length):
                self.is_broken = True
                continue
            tags, following = self._read(offset)
            self.directories.append(Directory(offset=offset, tags=tags))
            self.is_broken |= not tags
            children = tags.get(Base.SubIFDs, ())
            pending += [following, *(children[::-1] if isinstance(children, tuple) else [children])]

    @property
    def pages(self) -> list[Directory]:
        return [directory for directory in self.directories if directory.is_page]

    def main(self) -> Directory:
        """Return the first page, unless it is so small that it may be an unmarked thumbnail."""
        candidates = self.pages or self.directories
        if not candidates:
            raise ValueError("its first directory is missing")
        largest = max(directory.pixels for directory in candidates)
        return next(directory for directory in candidates if 4 * directory.pixels >= largest)

    def starting_at(self, directory: Directory) -> BinaryIO:
        """Return a copy whose header points at that directory: Pillow opens only the first."""
        self._file.seek(0)
        copy, width = io.BytesIO(self._file.read()), 8 if self._is_big else 4
        copy.seek(width)
        copy.write(
            directory.offset.to_bytes(width, "little" if b"II" in self._header[:2] else "big")
        )
        return copy

    def _read(self, offset: int) -> tuple[dict[int, Any], int]:
        """Return a directory's tags, and the offset of the next."""
        reader = ImageFileDirectory_v2(self._header)
        reader.next = 0
        self._file.seek(offset)
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of what is_broken reports
            reader.load(self._file)
            return dict(reader), reader.next
