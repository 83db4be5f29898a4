import io
import random
import re
from fractions import Fraction

import numpy as np
import pytest
import torch
from PIL import Image

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.spans import Span
from lbp_torch.media.array_reader import ArrayReader
from lbp_torch.media.still import StillReader

COLOUR = np.random.default_rng(0).integers(0, 256, (9, 12, 16, 3), "u1")
GREY = COLOUR[..., 0]


def read(source):
    reader = ArrayReader(source, frames_per_second=25)
    return reader.log.media, np.stack([frame.colour() for frame in reader.frames()])


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_every_layout_gives_the_same_pixels(kind, count):
    colour, grey = COLOUR[:count], GREY[:count]
    layouts = [(colour, [colour, colour.transpose(0, 3, 1, 2)])]
    layouts += [(np.stack([grey] * 3, -1), [grey, grey[..., None], grey[:, None]])]
    for expected, arrays in layouts:
        for array in map(kind, arrays):
            whole = [] if array.ndim == count == 3 else [array]
            for source in [*whole, list(array), tuple(array), *(array if count == 1 else [])]:
                media, pixels = read(source)
                assert media == ("image" if count == 1 else "video")
                assert np.array_equal(pixels, expected)


def test_three_planes_are_a_photo():
    media, pixels = read(torch.from_numpy(COLOUR[0]).permute(2, 0, 1))
    assert media == "image" and np.array_equal(pixels, COLOUR[:1])


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "RGBA", "1"])
def test_a_pil_image_is_read_as_its_file_is(mode, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(COLOUR[0]).convert(mode).save(path := tmp_path / "a.png", exif=exif)
    with Image.open(path) as image:
        media, pixels = read(image)
        assert media == "image" and np.array_equal(pixels[0], StillReader(path).read()[0])
        assert image.size == (16, 12) and read([image, image])[0] == "video"


def animation():
    first, second = map(Image.fromarray, GREY[:2])
    first.save(buffer := io.BytesIO(), "GIF", save_all=True, append_images=[second])
    return Image.open(buffer)


def closed():
    Image.fromarray(GREY[0]).save(buffer := io.BytesIO(), "PNG")
    with Image.open(buffer) as image:
        return image


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (b"\xff\xd8", "got bytes: save it"),
        (io.BytesIO(), "got BytesIO: save it"),
        ({"video": COLOUR}, "got dict"),
        (None, "got NoneType"),
        ((frame for frame in COLOUR), "got generator"),
        (COLOUR / 255, "got float64: scale"),
        ([torch.zeros(8, 8)], "got torch.float32"),
        ([], "empty"),
        (["a.mp4", "b.mp4"], "one file at a time"),
        ([[1, 2], [3]], "frame 0 must be"),
        ([GREY[0], GREY[0, :8]], "frame 1 has (8, 16)"),
        ([COLOUR], "got shape (9, 12, 16, 3)"),
        (np.zeros((12, 16, 4), "u1"), "no alpha"),
        (np.zeros((9, 12, 16, 4), "u1"), "no alpha"),
        (COLOUR[:0], "got shape (0, 12, 16, 3)"),
        (COLOUR[None], "got shape (1, 9,"),
        (np.zeros((), "u1"), "got shape ()"),
        (animation(), "holds 2 pictures"),
        (closed(), "closed"),
    ],
)
def test_anything_else_is_refused_by_name(source, words):
    with pytest.raises(SettingsError, match=re.escape(words)):
        read(source)


@pytest.mark.parametrize("rate", [0, -1, float("nan"), float("inf"), "25", None, True, [25], 1j])
def test_a_bad_rate(rate):
    with pytest.raises(SettingsError, match=f"frames_per_second.*{re.escape(repr(rate))}"):
        ArrayReader(GREY, frames_per_second=rate)


@pytest.mark.parametrize("rate", [10, Fraction(30000, 1001), np.float32(12.5)])
def test_a_part_is_those_frames_of_the_whole(rate):
    whole, chance = ArrayReader(GREY, frames_per_second=rate), random.Random(0)
    frames = [(frame.seconds, frame.luma.tolist(), frame.still) for frame in whole.frames()]
    for _ in range(40):
        start = chance.randrange(11)
        span = Span(start, chance.choice([None, *range(start, 12)]))
        part, expected = whole.part(span), frames[span.start : span.stop]
        assert [(f.seconds, f.luma.tolist(), f.still) for f in part.frames()] == expected
        assert part.frame_count == part.part(span).frame_count == len(expected)
    assert whole.frame_count == 9
