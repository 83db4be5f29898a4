"""A decoded picture's luma and geometry."""

import struct
from fractions import Fraction
from functools import cache

import av
import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from lbp_torch.media.colour import convert
from lbp_torch.media.geometry import Crop, Geometry


def luma_of(picture: av.VideoFrame) -> Tensor:
    """``(H, W)`` uint8: the decoder's own plane where it has one."""
    bits = _luma_bits(picture.format.name)
    if bits is None:
        return luma_of(convert(picture, "gray"))
    plane = picture.planes[0]
    if bits == 8 and plane.line_size > 0:
        return from_dlpack(plane.__dlpack__())  # a view, which its batch will copy
    sample = np.dtype(np.uint8 if bits == 8 else "<u2")
    rows: np.ndarray = np.ndarray(
        (plane.height, plane.width),
        sample,
        buffer=memoryview(plane),
        offset=max(0, -plane.line_size) * (plane.height - 1),
        strides=(plane.line_size, sample.itemsize),
    )
    if bits > 8:
        rows = rows >> (bits - 8)
    return torch.from_numpy(rows.astype(np.uint8, order="C"))


@cache
def _luma_bits(name: str) -> int | None:
    """The depth of plane 0, if that is plain luma."""
    layout = av.VideoFormat(name)
    first, *rest = layout.components
    own_plane = first.plane == 0 and all(other.plane != 0 for other in rest)
    plain = name.startswith(("yuv", "gray", "nv")) and not name.startswith("grayf")
    usable = own_plane and plain and not layout.is_big_endian and 8 <= first.bits <= 16
    return first.bits if usable else None


def geometry_of(picture: av.VideoFrame, pixel_aspect: Fraction, crop: Crop) -> Geometry:
    stored_width, height = crop.size_of(picture.width, picture.height)
    width = max(1, int(stored_width * pixel_aspect + Fraction(1, 2)))
    # The display matrix sends (x, y) to (a x + c y, b x + d y).
    a, b, c, d = 1, 0, 0, 1
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is not None:
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    transposed = abs(b) > abs(a)
    return Geometry(
        stored_width=stored_width,
        stored_height=height,
        width=height if transposed else width,
        height=width if transposed else height,
        transposed=transposed,
        mirror_x=(c if transposed else a) < 0,
        mirror_y=(b if transposed else d) < 0,
    )
