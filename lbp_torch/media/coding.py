"""How a frame was coded: what the encoder left behind besides the pixels."""

from dataclasses import dataclass, field
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from lbp_torch.media.geometry import Crop

_MACROBLOCK = 16


@dataclass(frozen=True)
class SideData:
    """The decoder's side data, read when asked for. It keeps its picture in memory."""

    picture: av.VideoFrame
    crop: Crop
    """Positions count from the corner of the coded picture, before this was cut off."""

    def motion_vectors(self) -> NDArray[np.void] | None:
        """FFmpeg's ``AVMotionVector`` records; None for an intra picture or another codec.

        H.264, MPEG-2, MPEG-4 and WMV2 give them.
        """
        vectors = self._get("MOTION_VECTORS")
        return None if vectors is None else np.array(vectors.to_ndarray())

    def block_qp(self) -> NDArray[np.int32] | None:
        """``(rows, columns)`` quantisers of the 16x16 macroblocks, on the codec's own scale.

        Where only the frame has one (VP9), every block gets that. HEVC and AV1 give None.
        """
        parameters = self._get("VIDEO_ENC_PARAMS")
        if parameters is None:
            return None
        rows, columns = (-(-n // _MACROBLOCK) for n in (self.picture.height, self.picture.width))
        qp = np.full((rows, columns), parameters.qp, np.int32)
        if parameters.nb_blocks:
            x, y, width, _, delta = np.ndarray(
                (5, parameters.nb_blocks),
                np.int32,
                buffer=memoryview(parameters),
                offset=parameters.blocks_offset,
                strides=(4, parameters.block_size),
            )
            x, y = x // _MACROBLOCK, y // _MACROBLOCK
            if (width == _MACROBLOCK).all():
                inside = (y < rows) & (x < columns)  # interlaced pictures are coded taller
                qp[y[inside], x[inside]] += delta[inside]
        return qp

    def _get(self, name: str) -> Any:
        return self.picture.side_data.get(name)


@dataclass(frozen=True, slots=True)
class Coding:
    """The defaults stand for a picture that came from no video codec."""

    picture_type: str | None = None
    """``I``, ``P`` or ``B``."""
    key_frame: bool = False
    packet_size: int = 0
    """In bytes."""
    side_data: SideData | None = field(default=None, compare=False, repr=False)
    """Only from a reader that was asked for it."""
    new_parameters: bool = False
    """The encoder's parameter sets change here. Known for H.264 and HEVC."""
    clock_restarts: bool = False
    """The timestamps step back here, which a frame's ``seconds`` never do."""
