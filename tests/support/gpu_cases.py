"""Clips and checks for the tests of the GPU path."""

from itertools import islice

import av
import numpy as np
import pytest
from clips import REGION, tripod


def film(path, frames=None, *, codec="libx264", layout="yuv420p", colours=None, **options):
    """Ten seconds in colour, with a key frame each second, and large enough for any NVDEC."""
    if frames is None:
        frames = np.kron(tripod(50, walker=True), np.ones((2, 2), "u1"))
    with av.open(str(path), "w") as container:
        options = {"g": "5", **options} | ({} if codec == "mpeg4" else {"crf": "14"})
        options |= {"x265-params": "log-level=0"} if codec == "libx265" else {}
        height, width = frames.shape[1:]
        stream = container.add_stream(codec, 5, options, width=width, height=height, pix_fmt=layout)
        for name, value in (colours or {}).items():
            setattr(stream.codec_context, name, value)
        for frame in frames:
            picture = np.dstack([frame, frame // 4 * 3, frame[::-1] // 2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(stream.encode())
    return path


def copied(length=90):
    frames = tripod(length, walker=True)
    frames[50:80][:, *REGION] = frames[5:35][:, *REGION]
    return frames


def assert_same_record(result, expected):
    given, wanted = (record.to_dict() | {"provenance": None} for record in (result, expected))
    for record in (given, wanted):
        for part in (record, *record["detectors"].values()):
            part["score"] = (
                pytest.approx(part["score"], abs=0.01) if record is wanted else part["score"]
            )
    assert given == wanted


def overwrite(path, packet_number, filling):
    with av.open(str(path)) as container:
        packet = next(islice(container.demux(), packet_number, None))
    with path.open("r+b") as file:
        file.seek(packet.pos + packet.size // 2)
        file.write(filling)
    return path


def out_of_order(_):
    raise RuntimeError("no kernel image is available")
