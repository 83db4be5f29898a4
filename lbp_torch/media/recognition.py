"""What a file is, from its name and its first bytes. Imports nothing heavy."""

from pathlib import Path

from lbp_torch.core.errors import MediaError

_PLAYLIST_SIGNS = (b"#EXTM3U", b"ffconcat", b"<MPD")


def check_head(path: Path, head: bytes) -> None:
    """Raise ``MediaError`` for a file that FFmpeg should not be given."""
    if not head:
        raise MediaError("The file is empty.")
    if _is_text(head) and any(sign in head for sign in _PLAYLIST_SIGNS):
        raise MediaError("It is a playlist, not a video. The files it names were not opened.")


def _is_text(head: bytes) -> bool:
    return all(byte >= 32 or byte in b"\t\r\n" for byte in head)


def diagnose(path: Path, head: bytes, message: str | None) -> str:
    if head[4:8] == b"ftyp":
        return (
            "The MP4 index (moov atom) is missing or damaged, as when a recording or a copy is "
            "cut short."
        )
    if _is_text(head):
        return "The file holds text, not video."
    return f"FFmpeg does not recognise the file's format, or its header is damaged ({message})."
