"""What a file is, from its name and its first bytes. Imports nothing heavy."""

import os
import re
from pathlib import Path
from typing import Any, BinaryIO

from lbp_torch.core.errors import MediaError
from lbp_torch.core.results import Status
from lbp_torch.media import signatures

_VIDEO_EXTENSIONS = """
    264 265 266 360 3g2 3gp 3gpp amv asf av1 avc avi bik braw cine crm dif divx dv f4v flv gif glv
    h261 h263 h264 h265 h266 hevc insv ivf lrf lrv m1v m2t m2ts m2v m4v mj2 mjpeg mjpg mkv mov mp4
    mpe mpeg mpg mpv mts mxf nut obu ogm ogv osv qt r3d rm rmvb tod trp ts vc1 vob vro vvc webm wmv
    wtv y4m yuv
"""
_SOUND_EXTENSIONS = "aac ac3 aif aiff amr flac m4a mka mp2 mp3 oga ogg opus wav wma"
_PHOTO_EXTENSIONS = """
    apng avif bmp dpx exr heic heif hif insp j2k jfif jp2 jpe jpeg jpg jxl mpo pbm pgm png pnm ppm
    psd qoi tga tif tiff webp
    3fr arw cr2 cr3 crw dng erf gpr iiq kdc mef mrw nef nrw orf pef raf rw2 rwl sr2 srf srw x3f
"""
_EXPORT_EXTENSIONS = frozenset(["bvr", "cva", "dav", "g64", "g64x", "ifv", "irf", "n3r", "sec"])
_MEDIA_EXTENSIONS = _EXPORT_EXTENSIONS.union(
    _VIDEO_EXTENSIONS.split(), _SOUND_EXTENSIONS.split(), _PHOTO_EXTENSIONS.split()
)
# What backups, editors, log rotation and unfinished downloads add to a name.
_WRAPPER = re.compile(
    r"(~|\.~\d+~|\.(\d+|bak\d*|backup|old|orig|copy|save|te?mp|part|partial|filepart|incomplete"
    r"|crdownload|opdownload|download|!qb|!ut))\Z"
)

_SIDE_FOLDERS = {
    "@eadir": "A Synology NAS keeps its thumbnails and metadata in @eaDir.",
    ".@__thumb": "A QNAP NAS keeps its thumbnails in .@__thumb.",
    "__macosx": "macOS keeps the metadata of zipped files in __MACOSX.",
    ".appledouble": "A file server keeps macOS metadata in .AppleDouble.",
}
_SIDE_FILES = {
    r"\._.+": "It is an AppleDouble file: the metadata that macOS keeps beside a file.",
    r"\.ds_store": "It holds the Finder's settings for its folder.",
    r"(eh)?thumbs(_vista)?\.db(:encryptable)?": "It is Windows' cache of thumbnails.",
    r"desktop\.ini": "It holds Windows' settings for its folder.",
    r".+:zone\.identifier": "It is Windows' mark on a downloaded file.",
    r".+@syno(eastream|resource)": "It is the metadata that a Synology NAS keeps beside a file.",
}

_PLAYLIST_SIGNS = (b"#EXTM3U", b"ffconcat", b"<MPD")
TEXT_FORMATS = frozenset(["tty", "bin", "xbin", "adf", "idf", "svg_pipe"])
"""Demuxers that draw text files as video."""
# FFmpeg sees these in random bytes now and then. A real stream opens with a start code's zeros.
_WEAKLY_PROBED_FORMATS = ("h261", "h263")


def named_like_media(path: Path) -> bool:
    """Whether the name alone earns a file a record, even if it cannot be read."""
    return _media_extension(path) is not None


def holds_media(path: Path) -> bool:
    """Whether a regular file's content looks like media, valid or damaged, whatever its name.

    Raises:
        OSError: If it cannot be read.
    """
    with path.open("rb") as file:
        head = file.read(signatures.HEAD_BYTES)
        if signatures.document_kind(head):
            return False
        if signatures.is_media(head) or signatures.is_tga(head, os.fstat(file.fileno()).st_size):
            return True
        if signatures.is_text(head) or signatures.is_program(head):
            return False
        return _ffmpeg_finds_pictures(file, head)


def side_file_reason(path: Path) -> str | None:
    """Say why a path is only what a system keeps beside a file, or return None.

    Every folder in ``path`` counts. Recycle bins are not side files: they may hold evidence.
    """
    for part in path.parts:
        if reason := _SIDE_FOLDERS.get(part.lower()):
            return reason
    name = path.name.lower()
    return next((why for sign, why in _SIDE_FILES.items() if re.fullmatch(sign, name)), None)


def check_head(path: Path, head: bytes) -> None:
    """Raise ``MediaError`` for a file that FFmpeg should not be given."""
    if not head:
        raise MediaError("The file is empty.")
    if signatures.is_text(head) and any(sign in head for sign in _PLAYLIST_SIGNS):
        raise MediaError("It is a playlist, not a video. The files it names were not opened.")
    if kind := signatures.document_kind(head):
        if advice := export_advice(path, head):  # G64x is a ZIP archive
            raise MediaError(advice)
        raise MediaError(
            f"It is {kind}, not a video or a photo. Extract any that it holds, and scan those.",
            Status.REFUSED,
        )


def diagnose(path: Path, head: bytes, message: str | None) -> str:
    """Say why FFmpeg could not open a file, given its own message."""
    if head[4:8] == b"ftyp":
        return (
            "The MP4 index (moov atom) is missing or damaged, as when a recording or a copy is "
            "cut short."
        )
    if advice := export_advice(path, head):
        return advice
    if signatures.is_text(head):
        return "The file holds text, not video."
    return f"FFmpeg does not recognise the file's format, or its header is damaged ({message})."


def export_advice(path: Path, head: bytes = b"") -> str | None:
    """Say what to do with a recorder's own format that gave no frames. None for other files."""
    extension = _media_extension(path)
    if maker := signatures.recorder_maker(head):
        what = f"It is a {maker} recorder's proprietary export"
    elif extension in _EXPORT_EXTENSIONS:
        what = f"It is named like a recorder's proprietary export (.{extension})"
    else:
        return None
    return (
        f"{what}, and FFmpeg cannot read it. Keep this original. Open it in the recorder's own "
        "player, export it as MP4 or AVI (without re-encoding, if that is offered), and scan that."
    )


def _media_extension(path: Path) -> str | None:
    name, stripped = path.name.lower(), 1
    while stripped:
        stem, _, extension = name.rpartition(".")
        if stem and extension in _MEDIA_EXTENSIONS:
            return extension
        name, stripped = _WRAPPER.subn("", name)
    return None


def lenient_tags() -> dict[str, Any]:
    """PyAV 18 needs this for tags that are not UTF-8. Later ones keep their bytes as surrogates."""
    import av

    return {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def _ffmpeg_finds_pictures(file: BinaryIO, head: bytes) -> bool:
    """Catch the rare formats, and streams that have lost their start."""
    import av

    # A descriptor has no name for FFmpeg to guess from, and no protocol may open another file.
    options = {"protocol_whitelist": "none"}
    with os.fdopen(file.fileno(), "rb", buffering=0, closefd=False) as nameless:
        nameless.seek(0)
        try:
            container = av.open(nameless, "r", container_options=options, **lenient_tags())
        except (av.FFmpegError, OSError):
            return False
        with container:
            name = container.format.name
            if name in TEXT_FORMATS or (name in _WEAKLY_PROBED_FORMATS and head[0]):
                return False
            codecs = [stream.codec_context for stream in container.streams.video]
            return name.startswith("jpegxl") or any(codec and codec.width for codec in codecs)
