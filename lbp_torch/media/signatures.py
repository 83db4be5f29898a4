"""What a file's first bytes say that it is."""

import re
import struct

HEAD_BYTES = 1024

TIFF = re.compile(rb"II[*+]\0|MM\0[*+]")
# Canon (three kinds), Olympus, Panasonic, Fujifilm, Minolta and Sigma. Other raws are plain TIFF.
RAW_PHOTO = re.compile(
    rb"II\*\0.{4}CR\x02|.{4}ftypcrx |II.{4}HEAPCCDR|IIR[OS]\x08\0|MMOR\0|IIU\0.\0\0\0"
    rb"|FUJIFILMCCD-RAW|\0MRM\0|FOVb.\0",
    re.DOTALL,
)

# Each is long enough that text and random bytes do not match it.
_VIDEO = (
    rb"\0\0.{2}(ftyp|styp|moof)",
    rb"\0.{3}moov\0|\0\0\0\x08(wide|free).{4}mdat|.{4}mdat\0",  # QuickTime needs no ftyp
    rb"\x1a\x45\xdf\xa3",  # Matroska
    rb"RIFF.{4}(AVI |AVIX|AMV |CDXA)",
    rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",  # ASF
    rb"\x06\x0e\x2b\x34\x02\x05\x01\x01",  # MXF
    rb"FLV\x01|\.RMF\0|DKIF\0|OggS\0|YUV4MPEG2 W|nut/multimedia container\0",
    rb"\0\0\x01\xba[\x21-\x7f]|\0\0\x01\xb3[^\0]",  # MPEG program and video streams
    rb"\0\0\0\x01([\x27\x47\x67][\x42\x4d\x58\x64\x6e\x7a\xf4]|\x40\x01\x0c)",  # H.264, HEVC
)
_SOUND = (rb"(RIFF|RF64).{4}WAVE|FORM.{4}AIF[FC]|fLaC[\0\x80]|ID3[\x02-\x04]\0|#!AMR(-WB)?\n",)
_PHOTO = (
    rb"\xff\xd8\xff[\xc0-\xfe]",
    rb"\x89PNG\r\n\x1a\n|GIF8[79]a|RIFF.{4}WEBP",
    rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    rb"\0\0\0\x0c(jP  |JXL )\r\n\x87\n|\xff\x4f\xff\x51",  # JPEG 2000, boxed JPEG XL
    rb"SDPX\0|XPDS.{2}\0|\x76\x2f\x31\x01|8BPS\0|qoif\0|#\?(RADIANCE|RGBE)\n",
    rb"P[1-6Ff]\s+(#[^\n]*\n\s*)*\d+\s+\d+\s|P7\nWIDTH",
    TIFF.pattern,
    RAW_PHOTO.pattern,
)
VIDEO = re.compile(b"|".join(_VIDEO), re.DOTALL)
_MEDIA = re.compile(b"|".join((*_VIDEO, *_SOUND, *_PHOTO)), re.DOTALL)

_RECORDERS = {
    rb"Genetec Omnicast Archive v": "Genetec",
    rb"DHAV[\xf0-\xfd]|DAHUA[^ -~]": "Dahua",
    rb"IMKH[^ -~]": "Hikvision",
}
# FFmpeg would find the JPEGs and clips inside these, and pass one off as the file.
_CONTAINERS_OF_FILES = {
    rb"(\xef\xbb\xbf)?\s*%PDF-": "a PDF document",
    rb"%!PS|\xc5\xd0\xd3\xc6": "a PostScript document",
    rb"\{\\rtf": "an RTF document",
    rb"AT&TFORM": "a DjVu document",
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1|!BDN": "an office document",
    rb"PK\x03\x04.{26}(\[Content_Types]\.xml|_rels/|docProps/|mimetype)": "an office document",
    rb"SQLite format 3\0": "a database",
    rb"PK(\x03\x04|\x05\x06|\x07\x08)": "a ZIP archive",
    rb".{257}ustar": "a tar archive",
    rb"Rar!\x1a\x07|7z\xbc\xaf\x27\x1c|MSCF\0|!<arch>\n": "an archive",
    rb"\x1f\x8b\x08|BZh[1-9]1AY|\xfd7zXZ\0|\x28\xb5\x2f\xfd": "a compressed archive",
}
_PROGRAM = re.compile(rb"\x7fELF|MZ|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|\0asm|..\r\n.\0\0\0")
_CONTROL_BYTE = re.compile(rb"[\0-\x07\x0e-\x1a\x1c-\x1f]")
_TS_SYNC, _MIN_TS_PACKETS = 0x47, 5
_TGA_HEADER = struct.Struct("<BBBHHBHHHHBB")
_MAX_TGA_RUN = 128


def is_media(head: bytes) -> bool:
    """Whether it starts like a video, a sound or a picture, whatever follows."""
    return bool(_MEDIA.match(head) or recorder_maker(head)) or _is_transport_stream(head)


def recorder_maker(head: bytes) -> str | None:
    return _first_match(_RECORDERS, head)


def document_kind(head: bytes) -> str | None:
    """Name a document, an archive or a database, as in "a PDF document"."""
    return _first_match(_CONTAINERS_OF_FILES, head)


def is_program(head: bytes) -> bool:
    return bool(_PROGRAM.match(head))


def is_text(head: bytes) -> bool:
    return head.startswith((b"\xff\xfe", b"\xfe\xff")) or not _CONTROL_BYTE.search(head)


def is_tga(head: bytes, file_size: int) -> bool:
    """TGA has no signature, so every field must be in range, and agree with the file's size."""
    if len(head) < _TGA_HEADER.size:
        return False
    fields = _TGA_HEADER.unpack_from(head)
    comment, mapped, kind, first, colours, colour_bits, _, _, width, height, bits, flags = fields
    depths = {1: (8,), 2: (15, 16, 24, 32), 3: (8, 16)}.get(kind & ~8, ())
    if kind & ~8 == 1:
        valid_palette = mapped == 1 and 0 < colours <= 256 and colour_bits in (15, 16, 24, 32)
    else:
        valid_palette = mapped == first == colours == 0
    if not (valid_palette and bits in depths and width and height and flags & 0xCF in (0, 1, 8)):
        return False
    stored = file_size - _TGA_HEADER.size - comment - colours * ((colour_bits + 7) // 8)
    pixels, depth = width * height, (bits + 7) // 8
    min_bytes = pixels * (depth + 1) // _MAX_TGA_RUN if kind & 8 else pixels * depth
    # A footer and a thumbnail may follow the pixels.
    return bool(min_bytes <= stored <= pixels * (depth + 1) + 65536)


def _is_transport_stream(head: bytes) -> bool:
    """Look for the sync byte of each packet. Camcorders put four bytes before it."""
    syncs = bytes([_TS_SYNC]) * _MIN_TS_PACKETS
    aligned = head[::188].startswith(syncs) or head[4::192].startswith(syncs)
    return aligned and not is_text(head)


def _first_match(names: dict[bytes, str], head: bytes) -> str | None:
    return next((name for sign, name in names.items() if re.match(sign, head, re.DOTALL)), None)
