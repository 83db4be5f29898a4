"""Small synthetic videos."""

import av
import numpy as np


def texture(height, width, seed=0):
    return np.random.default_rng(seed).integers(40, 216, (height, width))


def noisy_frames(count, height=96, width=128, *, seed=0, path=None, noise=6):
    """A textured scene under noise that the paper's rule passes; `path` holds (x, y) per frame."""
    rng = np.random.default_rng(seed + 1)
    scene = texture(height + 64, width + 64, seed)
    path = np.zeros((count, 2), int) if path is None else path
    views = [scene[32 + y : 32 + y + height, 32 + x : 32 + x + width] for x, y in path]
    return (
        (np.stack(views) + rng.normal(0, noise, (count, height, width))).clip(0, 255).astype("u1")
    )


def with_flicker(frames, rows=slice(24, 56), columns=slice(64, 104), times=slice(10, 30)):
    """Fill a box afresh in each frame, as texture synthesis does."""
    forged = frames.copy()
    region = forged[times, rows, columns]
    region[:] = np.random.default_rng(9).integers(40, 216, region.shape)
    return forged


def write_video(path, frames, codec="libx264", **options):
    with av.open(str(path), "w") as container:
        height, width = frames.shape[1:3]
        stream = container.add_stream(codec, 25, options, width=width, height=height)
        for frame in frames:
            layout = "gray" if frame.ndim == 2 else "rgb24"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=layout)))
        container.mux(stream.encode())
    return path
