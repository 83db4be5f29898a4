"""Each public operator on one core, against the quickest of its peers."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import torch

from bench import peers
from bench.clips import read_luma
from lbp_torch import ops
from lbp_torch.detectors.splice.faces import shrink
from lbp_torch.media.pyav_reader import PyAVReader
from lbp_torch.ops.kernels import tensor_code_only

BATCH = 8
Work = Callable[[], object]


class Row(NamedTuple):
    name: str
    work: Work
    count: int
    """Of the frames, pictures or faces that the work is for."""
    peers: dict[str, tuple[Work, int]]


def report_ops(path: Path, decoding_ms: float) -> None:
    luma, rgb = read_luma(path, 48), next(PyAVReader(path).frames()).colour()
    print(f"\n{'Operator':30}{'ms':>8}{'x decode':>10}{'unfused':>9}{'x best peer':>13}  Peers")
    for row in (*_on_frames(luma), *_on_maps(luma), *_on_pictures(rgb, luma)):
        own = _least_ms(row.work) / row.count
        with tensor_code_only():
            unfused = _least_ms(row.work) / row.count
        rivals = {name: _least_ms(work) / count for name, (work, count) in row.peers.items()}
        ratio = f"{own / min(rivals.values()):.2f}" if rivals else ""
        listed = ", ".join(f"{name} {ms:.3g}" for name, ms in rivals.items())
        print(
            f"{row.name:30}{own:8.3f}{own / decoding_ms:10.3f}{unfused:9.3f}{ratio:>13}  {listed}"
        )


def timed(work: Work) -> tuple[float, Any]:
    start = time.process_time()
    result = work()
    return 1000 * (time.process_time() - start), result


def _least_ms(work: Work, budget_ms: float = 150) -> float:
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < budget_ms and len(times) < 50):
        times.append(timed(work)[0])
    return min(times)


def _on(
    frames: torch.Tensor, job: Callable[..., object], *first: object, spare: int = 0
) -> tuple[Work, int]:
    """``spare`` frames are only context."""
    return partial(job, *first, frames.numpy()), len(frames) - spare


def _on_frames(luma: torch.Tensor) -> Iterator[Row]:
    batch, pairs, span, two = (luma[:count] for count in (BATCH, BATCH + 1, BATCH + 16, 2))
    rivals = {"Numba loop": _on(batch, peers.numba_codes)}
    yield Row("spatial_lbp", partial(ops.spatial_lbp, batch), BATCH, rivals)
    yield Row(
        "spatial_lbp, count_unchanged",
        lambda: ops.count_unchanged(ops.spatial_lbp(batch)),
        BATCH,
        {
            "Numba loop": _on(batch, peers.numba_lbp),
            "OpenCV": _on(batch, peers.opencv_lbp),
            "scikit-image": _on(batch[:1], peers.skimage_lbp),
        },
    )
    yield Row(
        "camera_motion",
        partial(ops.camera_motion, pairs),
        BATCH,
        {
            "OpenCV": _on(pairs, peers.opencv_sampled_search, spare=1),
            "scikit-image": _on(two, peers.skimage_sampled_search, spare=1),
        },
    )
    yield Row(
        "block_motion",
        partial(ops.block_motion, two),
        1,
        {"OpenCV": _on(two, peers.opencv_full_search, spare=1)},
    )
    shifts = torch.tensor([[-5, 3]] * BATCH)
    for name, work, peer in (
        (
            "temporal_lbp, count_equal",
            lambda: ops.count_equal(ops.temporal_lbp(span), span[:1]),
            _on(span, peers.opencv_temporal_lbp, spare=16),
        ),
        (
            "count_unchanged",
            partial(ops.count_unchanged, pairs),
            _on(pairs, peers.opencv_equal, spare=1),
        ),
        (
            "block_distance",
            partial(ops.block_distance, pairs[1:], batch),
            _on(pairs, peers.opencv_distance, spare=1),
        ),
        ("align", partial(ops.align, batch, shifts), _on(batch, peers.opencv_align)),
        ("block_texture", partial(ops.block_texture, batch), _on(batch, peers.opencv_texture)),
        ("block_flow", partial(ops.block_flow, pairs), _on(pairs, peers.opencv_flow, spare=1)),
    ):
        yield Row(name, work, BATCH, {"OpenCV": peer})
    for name, size, frames, work in (
        ("cell_means, 2", 2, batch, partial(ops.cell_means, cell_size=2)),
        ("cell_means, 3", 3, batch, partial(ops.cell_means, cell_size=3)),
        ("cell_sums, 8", 8, batch, partial(ops.cell_sums, cell_size=8)),
        ("block_sum, floats", 8, batch.float(), ops.block_sum),
    ):
        jobs = {
            "OpenCV": peers.opencv_means,
            "Numba loop": peers.numba_sums,
            "scikit-image": peers.skimage_sums,
        }
        yield Row(
            name,
            partial(work, frames),
            BATCH,
            {who: _on(frames, job, size) for who, job in jobs.items()},
        )
    now, still = torch.arange(BATCH), torch.zeros(BATCH, 2, *(n // 8 for n in luma.shape[1:]))
    yield Row(
        "block_change", partial(ops.block_change, pairs, pairs, now + 1, now, still), BATCH, {}
    )


def _on_maps(luma: torch.Tensor) -> Iterator[Row]:
    masks, cells = ops.count_unchanged(ops.spatial_lbp(luma)) > 20, ops.cell_sums(luma, cell_size=8)
    for work, kind, name in (
        (ops.dilate, cv2.MORPH_DILATE, "dilation"),
        (ops.erode, cv2.MORPH_ERODE, "erosion"),
        (ops.closing, cv2.MORPH_CLOSE, "closing"),
        (ops.opening, cv2.MORPH_OPEN, "opening"),
    ):
        rivals = {
            "OpenCV": _on(masks, peers.opencv_morphology, kind),
            "scikit-image": _on(masks, peers.skimage_morphology, name),
        }
        yield Row(work.__name__, partial(work, masks), len(masks), rivals)
    peer = _on(cells, peers.opencv_surprise, spare=2)
    yield Row("surprise", partial(ops.surprise, cells), len(cells) - 2, {"OpenCV": peer})


def _on_pictures(rgb: torch.Tensor, luma: torch.Tensor) -> Iterator[Row]:
    """At the size of a photo's illuminant map, and of a face."""
    picture = shrink(rgb.permute(2, 0, 1), [420, 740])[None].contiguous()
    labels, faces = ops.superpixels(picture), luma[:BATCH, 200:260, 200:260].clone()
    pixels = picture[0].permute(1, 2, 0).contiguous().numpy()
    for work, rest, who, peer in (
        (ops.highlights, (), "OpenCV", partial(peers.opencv_highlights, pixels)),
        (ops.superpixels, (), "scikit-image", partial(peers.skimage_superpixels, pixels)),
        (
            ops.grey_world_map,
            (labels,),
            "OpenCV",
            partial(peers.opencv_grey_world, pixels, labels[0].numpy()),
        ),
    ):
        yield Row(work.__name__, partial(work, picture, *rest), 1, {who: (peer, 1)})
    for work in (ops.iic_map, ops.iic_illuminant):
        yield Row(work.__name__, partial(work, picture, labels), 1, {})
    rivals = {"OpenCV": _on(faces, peers.opencv_hog), "scikit-image": _on(faces, peers.skimage_hog)}
    yield Row("hog", partial(ops.hog, faces), BATCH, rivals)
    yield Row("iflt", partial(ops.iflt, faces), BATCH, {})
