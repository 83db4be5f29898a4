"""A file's frames as a player shows them, and masks drawn over them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import av
import numpy as np
from av.video.stream import VideoStream
from PIL import Image, ImageChops, ImageDraw, ImageFont
from scipy import ndimage

from lbp_torch.core.results import Box, Finding, MaskSource, Result, Status
from lbp_torch.core.spans import Span
from lbp_torch.media.frames import Frame
from lbp_torch.media.index import read_index
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.media.still import StillReader
from lbp_torch.report.layout import DIFFERENCE_GAIN

Size = tuple[int, int]
# Told apart by lightness and by line style too, for readers who see no colour.
FLAGGED, SOURCE = (255, 221, 0), (86, 200, 255)
_NOT_COMPARED = (0, 32, 77)
_TICKS_PER_SECOND = 90_000
_MIN_SEEK_FRAMES = 250  # a seek starts again at a key frame, which may be this far back


class Writer(Protocol):
    def __call__(self, picture: np.ndarray, seconds: float) -> None: ...


def frames_of(
    location: Path,
    result: Result,
    numbers: Collection[int],
    alive: Callable[[], None] = lambda: None,
) -> Iterator[Frame]:
    """Yield the given frames of a result's main stream, in order."""
    if result.media == "image":
        yield from StillReader(location).frames()
        return
    index, wanted = read_index(location), [s.index for s in result.streams if s.main]
    stream = next((s for s in index.streams if s.index in wanted), index.main)
    # Only a read from where the scan began is sure to number a damaged stream's frames as it did.
    as_scanned = [Span(result.start_frame, max(numbers) + 1)]
    for span in _spans(sorted(numbers)) if result.status == Status.OK else as_scanned:
        for frame in PyAVReader(location, stream, span).frames():
            alive()
            if frame.number in numbers:
                yield frame


def _spans(numbers: Sequence[int]) -> list[Span]:
    breaks = [(a, b) for a, b in pairwise(numbers) if b - a > _MIN_SEEK_FRAMES]
    starts, ends = [numbers[0], *(b for _, b in breaks)], [*(a for a, _ in breaks), numbers[-1]]
    return [Span(start, end + 1) for start, end in zip(starts, ends, strict=True)]


def shown(frame: Frame, size: Size) -> Image.Image:
    return Image.fromarray(frame.colour().numpy()).resize(
        size, Image.Resampling.BICUBIC, reducing_gap=2
    )


def fitted(width: int, height: int, side: int) -> Size:
    """Scale to a longer side, in even numbers for the encoder."""
    scale = side / max(width, height)
    return max(2, round(width * scale / 2) * 2), max(2, round(height * scale / 2) * 2)


def mask_at(sources: Iterable[MaskSource], frame: int) -> np.ndarray | None:
    parts = [mask.numpy() for source in sources if (mask := source.mask(frame)) is not None]
    return np.logical_or.reduce(parts) if parts else None


def with_mask(
    picture: Image.Image, mask: np.ndarray | None, *, outline_only: bool = False
) -> Image.Image:
    """Tint what is flagged lightly, and outline it from the inside, bright on dark."""
    if mask is None or not mask.any():
        return picture.copy()
    inside = np.asarray(Image.fromarray(mask).resize(picture.size, Image.Resampling.NEAREST))
    pixels, line = np.array(picture), _line_width(picture)
    within, core = (
        ndimage.minimum_filter(inside, 2 * depth + 1, mode="constant") for depth in (line, line + 1)
    )
    if not (outline_only or inside.all()):
        pixels[inside] = pixels[inside] * 0.82 + np.multiply(FLAGGED, 0.18)
    pixels[inside & ~core] = 0
    pixels[inside & ~within] = 255 if outline_only else FLAGGED
    return Image.fromarray(pixels)


def with_box(picture: Image.Image, box: Box, scale: float) -> Image.Image:
    """Draw a dashed box, for a source or a face that is only compared."""
    marked = picture.copy()
    draw, line = ImageDraw.Draw(marked), _line_width(picture)
    left, top = round(box[0] * scale), round(box[1] * scale)
    right, bottom = (
        min(round((box[axis] + box[axis + 2]) * scale), picture.size[axis]) - 1 for axis in (0, 1)
    )
    draw.rectangle((left, top, max(left, right), max(top, bottom)), outline="black", width=line)
    dash = 5 * line
    for x in range(left, right, 2 * dash):
        for y in (top, bottom - line + 1):
            draw.rectangle((x, y, min(x + dash, right), y + line - 1), SOURCE)
    for y in range(top, bottom, 2 * dash):
        for x in (left, right - line + 1):
            draw.rectangle((x, y, x + line - 1, min(y + dash, bottom)), SOURCE)
    return marked


def labelled(picture: Image.Image, text: str, at: tuple[int, int], size: int) -> Image.Image:
    """Write on the picture itself, white on black, moved so far as to stay inside it."""
    draw, font = ImageDraw.Draw(picture), _font(max(size, 10))
    _, _, width, height = (round(edge) + 4 for edge in font.getbbox(text))
    x, y = (max(min(at[i], picture.size[i] - side), 0) for i, side in enumerate((width, height)))
    draw.rectangle((x, y, x + width, y + height), "black")
    draw.text((x + 2, y), text, "white", font)
    return picture


def difference(first: Image.Image, second: Image.Image) -> Image.Image:
    return ImageChops.difference(first, second).point(lambda level: DIFFERENCE_GAIN * level)


def laid_over(source: Image.Image, finding: Finding) -> Image.Image:
    """Shift a full-sized source frame, so that what was copied lies where its copy does."""
    (x, y, *_), (from_x, from_y, *_) = finding.box, finding.source_box or finding.box
    return source.crop(
        (from_x - x, from_y - y, source.width + from_x - x, source.height + from_y - y)
    )


def source_difference(copy: Image.Image, source: Image.Image, finding: Finding) -> Image.Image:
    """Where the shifted source does not reach, it is plain blue."""
    reached = laid_over(Image.new("L", copy.size, 255), finding)
    beyond = Image.new("RGB", copy.size, _NOT_COMPARED)
    return Image.composite(difference(copy, laid_over(source, finding)), beyond, reached)


@contextmanager
def video_writer(path: Path, codec: str, size: Size, options: dict[str, str]) -> Iterator[Writer]:
    """Write RGB pictures at the given times. An odd side gains a repeated row or column."""
    padding = [(0, size[1] % 2), (0, size[0] % 2), (0, 0)]
    with path.open("wb") as file, av.open(file, "w", format=path.suffix[1:]) as container:
        stream = container.add_stream(codec, options=options)
        assert isinstance(stream, VideoStream)
        encoder = stream.codec_context
        encoder.width, encoder.height = size[0] + size[0] % 2, size[1] + size[1] % 2
        stream.time_base = encoder.time_base = tick = Fraction(1, _TICKS_PER_SECOND)
        # Players guess at a picture that does not name its matrix, and PyAV converts with BT.601.
        encoder.colorspace, encoder.color_range = 6, 1
        encoder.thread_type = "FRAME"  # it encodes while the next picture is drawn
        last, period = -1, _TICKS_PER_SECOND // 25

        def mux(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = period  # or the last frame would have none, and not be shown
                container.mux(packet)

        def write(picture: np.ndarray, seconds: float) -> None:
            nonlocal last, period
            frame = av.VideoFrame.from_ndarray(np.pad(picture, padding, "edge"))
            now = max(last + 1, round(seconds * _TICKS_PER_SECOND))
            period, last = now - last if last >= 0 else period, now
            frame.pts, frame.time_base = now, tick
            mux(frame)

        yield write
        mux(None)


_font = cache(ImageFont.load_default)


def _line_width(picture: Image.Image) -> int:
    return max(2, round(max(picture.size) / 400))
