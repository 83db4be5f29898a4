import contextlib
import io
import random
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from clips import group
from PIL import Image, ImageCms

import lbp_torch
from lbp_torch.core.errors import MediaError, SettingsError
from lbp_torch.media.jpeg import JpegStream
from lbp_torch.media.jpeg_xl import JpegXlHeader
from lbp_torch.media.mask_image import read_mask
from lbp_torch.media.recognition import holds_media
from lbp_torch.media.still import StillReader, is_still

PIXELS = np.ascontiguousarray(group(1)[60:156, 40:168])
THUMBNAIL = 255 - PIXELS[::4, ::4]
DNG_VERSION = (50706, "B", 4, (1, 4, 0, 0))


def analyze(path):
    return lbp_torch.analyze(path, method="paper", detectors="removal", device="cpu")


def read(path):
    assert is_still(path)
    reader = StillReader(path)
    return reader.read()[0], reader.log


def jpeg(**options):
    buffer = io.BytesIO()
    Image.fromarray(PIXELS).save(buffer, "JPEG", **options)
    return buffer.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "photo"


def save_turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path, quality=98, subsampling=0, exif=exif)


def save_with_swapped_primaries(image, path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    Image.merge("RGB", image.split()[::-1]).save(path, icc_profile=swapped)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("turned.jpg", save_turned),
        ("cmyk.jpg", lambda image, path: image.convert("CMYK").save(path, quality=98)),
        ("alpha.png", lambda image, path: image.convert("RGBA").save(path)),
        ("profile.png", save_with_swapped_primaries),
        *[
            (name, lambda image, path: cv2.imwrite(path, np.array(image, "u2")[..., ::-1] * 257))
            for name in ("deep.png", "deep.tif")
        ],
        ("a.webp", lambda image, path: image.save(path, lossless=True)),
        ("a.heic", lambda image, path: pillow_heif.from_pillow(image).save(path, quality=95)),
        (
            "phone.jpg",
            lambda i, path: i.save(path, "MPO", save_all=True, append_images=[i], quality=98),
        ),
    ],
)
def test_photos_are_read_as_a_viewer_shows_them(name, save, tmp_path):
    expected = cv2.GaussianBlur(group(2), (0, 0), 1)
    save(Image.fromarray(expected), tmp_path / name)
    assert np.abs(StillReader(tmp_path / name).read()[0].astype(int) - expected).mean() < 1.5
    result = analyze(tmp_path / name)
    assert (result.media, result.status, result.width, result.height) == ("image", "ok", 420, 220)


def test_damaged_and_oversized_pictures(tmp_path):
    Image.fromarray(group(2)).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:6000])
    assert "cut short" in analyze(tmp_path / "cut.jpg").reasons[0]
    (tmp_path / "huge.ppm").write_bytes(b"P6 20000 20000 255 " + bytes(100))
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W12000 H9000 F25:1\nFRAME\n" + bytes(100))
    for name in ("huge.ppm", "huge.y4m"):
        result = analyze(tmp_path / name)
        assert result.status == "refused" and "megapixels" in result.reasons[0]


@pytest.mark.parametrize(
    ("codec", "layout", "tolerance"),
    [
        *[(codec, "rgb24", 0) for codec in ("dpx", "qoi", "sgi", "pcx", "xwd")],
        ("dpx", "gbrp10le", 1),
        ("targa", "bgr24", 0),
        ("sunrast", "bgr24", 0),
        ("jpegls", "rgb24", 0),
    ],
)
def test_rare_formats_are_photos_and_their_halves_unreadable(
    codec, layout, tolerance, path, ffmpeg
):
    Image.fromarray(PIXELS).save(source := path.with_suffix(".png"))
    data = ffmpeg("-i", source, "-c:v", codec, "-pix_fmt", layout, "-f", "image2pipe", "-")
    path.write_bytes(data)
    rgb, log = read(path)
    assert np.abs(rgb.astype(int) - PIXELS).max() <= tolerance and not log.problems
    assert holds_media(path)
    path.write_bytes(data[: len(data) // 2])
    assert analyze(path).status == "unreadable"


def test_linear_light_is_shown_in_srgb(path, ffmpeg):
    np.full((3, 32, 32), 0.214, "<f4").tofile(path)
    source = ("-f", "rawvideo", "-pix_fmt", "gbrpf32le", "-s", "32x32", "-i", path)
    path.write_bytes(ffmpeg(*source, "-c:v", "exr", "-f", "image2pipe", "-"))
    assert read(path)[0].mean() == pytest.approx(128, abs=2)


def test_an_icon_is_its_largest_size(path):
    Image.fromarray(PIXELS[:, :96]).save(path, "ICO", sizes=[(16, 16), (64, 64), (32, 32)])
    assert read(path)[0].shape == (64, 64, 3)


@pytest.mark.parametrize("codec", ["dpx", "mjpeg"])
def test_a_stream_of_pictures_is_a_video(codec, path, plain_video, ffmpeg):
    path.write_bytes(ffmpeg("-i", plain_video, "-c:v", codec, "-f", "image2pipe", "-"))
    assert not is_still(path)


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_jpeg_xl(boxed, bits, path):
    stored = PIXELS if bits == 8 else (PIXELS / 255 * (2**bits - 1)).round().astype("u2")
    options = {"lossless": True, "effort": 1, "usecontainer": boxed, "bitspersample": bits}
    path.write_bytes(data := imagecodecs.jpegxl_encode(stored, **options))
    rgb, log = read(path)
    assert np.abs(rgb.astype(int) - PIXELS).max() <= (bits > 8) and not log.problems
    assert holds_media(path)
    path.write_bytes(data[: len(data) // 2])
    result = analyze(path)
    assert (result.media, result.status) == ("image", "unreadable")


def test_an_animated_jpeg_xl_is_partial(path):
    path.write_bytes(imagecodecs.jpegxl_encode(np.stack([PIXELS, ~PIXELS]), lossless=True))
    rgb, log = read(path)
    assert np.array_equal(rgb, PIXELS) and "animated" in log.problems[0]


def test_the_size_of_a_jpeg_xl_is_known_from_its_header():
    chance = random.Random(0)
    sizes = [(chance.randrange(1, 700), chance.randrange(5, 99)) for _ in range(20)]
    for width, height in [*sizes, (64, 48), (160, 90), (8, 256), (9000, 5), (30, 30)]:
        blank, boxed = np.zeros((height, width), "u1"), chance.random() < 0.5
        data = imagecodecs.jpegxl_encode(blank, lossless=True, effort=1, usecontainer=boxed)
        assert JpegXlHeader.parse(data) == JpegXlHeader(width=width, height=height)


@pytest.mark.parametrize("kind", ["JPEG", "HEIF"])
def test_a_motion_photo_is_a_photo_with_a_note(kind, path, plain_video):
    pillow_heif.register_heif_opener()
    Image.fromarray(PIXELS).save(path, kind)
    (expected, plain), photo, video = read(path), path.read_bytes(), plain_video.read_bytes()
    box = struct.pack(">I4s", len(video) + 8, b"mpvd") if kind == "HEIF" else b""
    path.write_bytes(photo + box + video)
    rgb, log = read(path)
    assert np.array_equal(rgb, expected) and not (log.problems or plain.notes)
    (note,) = log.notes
    assert note.kind == "embedded_video" and f"byte {len(photo + box)}," in note.text


JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}]


@pytest.mark.parametrize("options", JPEG_KINDS, ids=str)
def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(options, path):
    data = jpeg(**options)
    for stored in (data, data[:-1], data[:-2], data[:-2] + bytes(999)):
        path.write_bytes(stored)
        rgb, log = read(path)
        assert np.array_equal(rgb, Image.open(io.BytesIO(data))) and not log.problems


@pytest.mark.parametrize("options", JPEG_KINDS, ids=str)
def test_a_jpeg_cut_anywhere_else_is_not(options, path):
    data = jpeg(**options)
    inside = range(data.index(b"\xff\xda") + 20, len(data) - 8)
    markers = [at for at in inside if data[at] == 0xFF and data[at + 1]]
    for cut in markers + random.Random(0).sample(inside, 30):
        for padding in (b"", bytes(len(data))):
            path.write_bytes(data[:cut] + padding)
            with pytest.raises(MediaError, match="cut short"):
                read(path)


def test_no_valid_jpeg_is_taken_for_a_cut_one():
    chance = random.Random(0)
    for _ in range(200):
        size = (chance.randrange(1, 70), chance.randrange(1, 70))
        image = Image.fromarray(PIXELS * chance.randrange(2)).resize(size)
        options = {"quality": chance.randrange(1, 101), "subsampling": chance.randrange(3)}
        image = image.convert(chance.choice(["L", "RGB", "CMYK"]))
        image.save(buffer := io.BytesIO(), "JPEG", **options, **chance.choice(JPEG_KINDS))
        data = buffer.getvalue()
        assert JpegStream.parse(data).is_whole() and JpegStream.parse(data[:-2]).is_whole()


def test_a_cut_jpeg_that_was_given_an_end_marker_is_partial(path):
    path.write_bytes(jpeg()[:-400] + b"\xff\xd9")
    assert analyze(path).status == "partial"


@pytest.mark.parametrize("layout", [{}, {"byteorder": ">"}, {"bigtiff": True}], ids=str)
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("in_subifd", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_a_tiff_is_its_main_picture(order, in_subifd, compression, layout, path):
    (one, kind), (other, other_kind) = [(PIXELS, 0), (THUMBNAIL, 1)][::order]
    with tifffile.TiffWriter(path, **layout) as tiff:
        tiff.write(one, subfiletype=kind, subifds=int(in_subifd), compression=compression)
        tiff.write(other, subfiletype=other_kind, compression=compression)
    rgb, log = read(path)
    if kind and in_subifd and "bigtiff" in layout:  # Pillow cannot read a 64-bit SubIFD pointer
        assert "Only a thumbnail" in log.problems[0]
    else:
        assert np.array_equal(rgb, PIXELS) and not log.problems


def test_a_tiff_of_several_pages_is_partial(path):
    with tifffile.TiffWriter(path) as tiff:
        for pixels, kind in [(PIXELS, 2), (THUMBNAIL, 1), (~PIXELS, 2)]:
            tiff.write(pixels, subfiletype=kind)
    rgb, log = read(path)
    assert np.array_equal(rgb, PIXELS)
    assert log.problems == ["It holds 2 pictures; one was examined."]


def write_dng(path, pixels, photometric, orientation=1):
    with tifffile.TiffWriter(path) as tiff:
        tags = [DNG_VERSION, (274, "H", 1, orientation), (271, "s", 0, "Maker")]
        tiff.write(THUMBNAIL, subfiletype=1, subifds=1, extratags=tags)
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        tiff.write(pixels, photometric=photometric, extratags=pattern * (photometric == "cfa"))


@pytest.mark.parametrize("photometric", ["rgb", "cfa", "linear_raw"])
def test_a_dng_is_its_main_picture_turned_upright(photometric, path):
    grey = PIXELS[..., 1]
    colour = np.dstack([grey] * 3)
    deep = (grey if photometric == "cfa" else colour).astype("u2") * 257
    write_dng(path, colour if photometric == "rgb" else deep, photometric, orientation=6)
    rgb, log = read(path)
    assert rgb.shape == (128, 96, 3) and not log.problems
    assert np.corrcoef(rgb[..., 1].ravel(), np.rot90(grey, -1).ravel())[0, 1] > 0.9


def test_a_raw_photo_never_passes_on_its_thumbnail(path):
    write_dng(path, PIXELS[..., 1].astype("u2") * 257, "cfa")
    data = path.read_bytes()
    for cut in range(4, len(data) - 64, 499):
        path.write_bytes(data[:cut])
        assert analyze(path).status in ("unreadable", "partial"), cut
    path.write_bytes(b"FUJIFILMCCD-RAW ".ljust(160, b"\0") + jpeg())
    result = analyze(path)
    assert (result.media, result.status) == ("image", "unreadable")
    assert "raw photo" in result.reasons[0]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "TGA", "QOI", "SGI", "PCX", "ICO"])
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_header_raises_nothing_but_media_errors(kind, path):
    Image.fromarray(THUMBNAIL).save(path, kind)
    data, chance = path.read_bytes(), random.Random(0)
    for _ in range(25):
        damaged = bytearray(data)
        damaged[chance.randrange(140)] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        with contextlib.suppress(MediaError):
            if is_still(path):
                StillReader(path).read()


def test_a_huge_mask_is_refused_from_its_header(path):
    Image.new("1", (8, 8)).save(path, "PNG")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 30000, 30000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(SettingsError, match=r"photo is 30000x30000.*megapixels"):
        read_mask(path)
