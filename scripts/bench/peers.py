"""The same jobs done with OpenCV, scikit-image and a plain Numba loop. All take NumPy frames."""

from functools import partial
from itertools import pairwise, product

import cv2
import numpy as np
from numba import njit
from skimage import feature, measure, morphology, segmentation

RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
SQUARE = np.ones((3, 3), np.uint8)


@njit(inline="always")
def _code(up: np.ndarray, level: np.ndarray, down: np.ndarray, x: int) -> np.uint8:
    centre = level[x + 1]
    return np.uint8(
        (up[x] >= centre)
        | (up[x + 1] >= centre) << 1
        | (up[x + 2] >= centre) << 2
        | (level[x + 2] >= centre) << 3
        | (down[x + 2] >= centre) << 4
        | (down[x + 1] >= centre) << 5
        | (down[x] >= centre) << 6
        | (level[x] >= centre) << 7
    )


@njit
def numba_lbp(frames: np.ndarray) -> np.ndarray:
    """S-LBP and its counts in one loop, leaving out the picture's rim: the limit for LBP."""
    count, height, width = frames.shape
    last, same = np.zeros((height, width), np.uint8), np.zeros(width, np.uint8)
    counts = np.zeros((count, height // 8, width // 8), np.uint8)
    one = np.uint8(1)
    for t in range(count):
        for y in range(1, height - 1):
            up, level, down, before = frames[t, y - 1], frames[t, y], frames[t, y + 1], last[y]
            for x in range(width - 2):
                code = _code(up, level, down, x)
                same[x + 1] += one * (code == before[x + 1])
                before[x + 1] = code
            if y % 8 == 7:
                for column in range(width // 8):
                    for x in range(8):
                        counts[t, y // 8, column] += same[8 * column + x]
                same[:] = 0
    return counts


@njit
def numba_codes(frames: np.ndarray) -> np.ndarray:
    """S-LBP alone, also without the rim."""
    count, height, width = frames.shape
    codes = np.empty_like(frames)
    for t in range(count):
        for y in range(1, height - 1):
            up, level, down, line = frames[t, y - 1], frames[t, y], frames[t, y + 1], codes[t, y]
            for x in range(width - 2):
                line[x + 1] = _code(up, level, down, x)
    return codes


def opencv_lbp(frames: np.ndarray) -> list[np.ndarray]:
    """OpenCV has no LBP, so it is put together from comparisons."""
    _, height, width = frames.shape
    codes = []
    for frame in frames:
        padded = cv2.copyMakeBorder(frame, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        codes.append(_packed([(padded[y : y + height, x : x + width], frame) for y, x in RING]))
    return opencv_equal(codes)


def opencv_temporal_lbp(frames: np.ndarray) -> list[np.ndarray]:
    codes = (
        _packed([(frames[t - r], frames[t + r]) for r in range(1, 9)])
        for t in range(8, len(frames) - 8)
    )
    return [_block_means(cv2.compare(code, frames[0], cv2.CMP_EQ), 8) for code in codes]


def skimage_lbp(frames: np.ndarray) -> list[np.ndarray]:
    return [feature.local_binary_pattern(frame, 8, 1) for frame in frames]


def opencv_sampled_search(frames: np.ndarray) -> list[object]:
    """By squared differences, the nearest that matchTemplate has to absolute ones."""
    return [
        cv2.minMaxLoc(cv2.matchTemplate(window, block, cv2.TM_SQDIFF))
        for window, block in _sampled_blocks(frames)
    ]


def skimage_sampled_search(frames: np.ndarray) -> list[object]:
    return [
        feature.match_template(window, block).argmax() for window, block in _sampled_blocks(frames)
    ]


def opencv_full_search(frames: np.ndarray) -> list[np.ndarray]:
    _, height, width = frames.shape
    best = []
    for before, after in pairwise(frames):
        padded = cv2.copyMakeBorder(before, 7, 7, 7, 7, cv2.BORDER_REPLICATE)
        shifted = (padded[y : y + height, x : x + width] for y, x in product(range(15), repeat=2))
        best.append(np.argmin([_block_means(cv2.absdiff(s, after), 16) for s in shifted], 0))
    return best


def opencv_morphology(kind: int, masks: np.ndarray) -> list[np.ndarray]:
    return [cv2.morphologyEx(mask, kind, SQUARE) for mask in masks.view(np.uint8)]


def skimage_morphology(name: str, masks: np.ndarray) -> list[np.ndarray]:
    return [getattr(morphology, name)(mask, SQUARE) for mask in masks]


def opencv_align(frames: np.ndarray) -> list[np.ndarray]:
    return [cv2.copyMakeBorder(own[3:, :-5], 0, 3, 5, 0, cv2.BORDER_REPLICATE) for own in frames]


def opencv_equal(frames: np.ndarray) -> list[np.ndarray]:
    return [_block_means(cv2.compare(a, b, cv2.CMP_EQ), 8) for a, b in pairwise(frames)]


def opencv_distance(frames: np.ndarray) -> list[np.ndarray]:
    return [_block_means(cv2.absdiff(a, b), 8) for a, b in pairwise(frames)]


def opencv_means(size: int, frames: np.ndarray) -> list[np.ndarray]:
    if size.bit_count() == 1:
        return [_block_means(frame, size) for frame in frames]
    return [cv2.resize(own, None, None, 1 / size, 1 / size, cv2.INTER_AREA) for own in frames]


def skimage_sums(size: int, frames: np.ndarray) -> np.ndarray:
    return measure.block_reduce(frames, (1, size, size))


@njit
def numba_sums(size: int, frames: np.ndarray) -> np.ndarray:
    count, height, width = frames.shape
    sums = np.zeros((count, height // size, width // size), np.float32)
    columns = np.zeros(width, np.float32)
    for t in range(count):
        for row in range(sums.shape[1]):
            columns[:] = 0
            for y in range(row * size, (row + 1) * size):
                for x in range(width):
                    columns[x] += frames[t, y, x]
            for column in range(sums.shape[2]):
                for x in range(size):
                    sums[t, row, column] += columns[column * size + x]
    return sums


def opencv_texture(frames: np.ndarray) -> list[np.ndarray]:
    """Five of the seven sums."""
    planes = []
    for frame in frames:
        slopes = [
            cv2.Sobel(frame, cv2.CV_16S, *order, ksize=1) for order in ((1, 0), (0, 1), (2, 2))
        ]
        planes += [frame, *map(cv2.convertScaleAbs, [*slopes, cv2.Laplacian(frame, cv2.CV_16S)])]
    return [_block_means(plane, 8) for plane in planes]


def opencv_flow(frames: np.ndarray) -> list[np.ndarray]:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    return [flow.calc(a, b, None) for a, b in pairwise(frames)]


def opencv_surprise(cells: np.ndarray) -> list[np.ndarray]:
    bends = (cells[t - 1] + cells[t + 1] - 2 * cells[t] for t in range(1, len(cells) - 1))
    box = partial(cv2.boxFilter, ddepth=-1, ksize=(5, 5), normalize=False)
    return [25 * own - box(own, borderType=cv2.BORDER_REPLICATE) for own in bends]


def opencv_highlights(rgb: np.ndarray) -> np.ndarray:
    _, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    return (value > value.max() // 2) & (saturation < int(0.7 * saturation.max()))


def opencv_grey_world(rgb: np.ndarray, labels: np.ndarray) -> np.ndarray:
    smooth = cv2.GaussianBlur(rgb.astype(np.float32), (0, 0), 2)
    edges = cv2.magnitude(*(cv2.Sobel(smooth, -1, dx, 1 - dx, ksize=1) for dx in (1, 0)))
    sums = np.stack([np.bincount(labels.ravel(), own.ravel()) for own in cv2.split(edges)], 1)
    return (sums / (sums.sum(1, keepdims=True) + 1e-6)).astype(np.float32).take(labels, 0)


def skimage_superpixels(rgb: np.ndarray) -> np.ndarray:
    count = rgb[..., 0].size // 24**2
    return segmentation.slic(rgb, count, max_num_iter=4, enforce_connectivity=False)


def opencv_hog(faces: np.ndarray) -> list[np.ndarray]:
    """OpenCV 5's main package has no HOG, so it is put together from gradients."""
    cell = np.arange(60) // 20
    first_bins, histograms = 9 * (3 * cell[:, None] + cell), []
    for face in faces:
        gradients = (cv2.Sobel(face, cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
        size, degrees = cv2.cartToPolar(*gradients, angleInDegrees=True)
        bins = first_bins + (degrees * 0.05).astype(np.uint8) % 9
        histograms.append(cv2.normalize(np.bincount(bins.ravel(), size.ravel(), 81), None))
    return histograms


def skimage_hog(faces: np.ndarray) -> list[np.ndarray]:
    return [feature.hog(face, 9, (20, 20), (3, 3), "L2") for face in faces]


def _packed(pairs: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    code = np.zeros(pairs[0][0].shape, np.uint8)
    for bit, pair in enumerate(pairs):
        flags = cv2.compare(*pair, cv2.CMP_GE)
        flags &= 1 << bit
        cv2.bitwise_or(code, flags, code)
    return code


def _block_means(plane: np.ndarray, size: int) -> np.ndarray:
    """By halving, which is OpenCV's fastest way, though it rounds."""
    plane = plane[: plane.shape[0] // size * size, : plane.shape[1] // size * size]
    for _ in range(size.bit_length() - 1):
        plane = cv2.resize(plane, None, None, 0.5, 0.5, cv2.INTER_AREA)
    return plane


def _sampled_blocks(frames: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    tops, lefts = (np.linspace(0, side - 30, 16).astype(int) for side in frames.shape[1:])
    return [
        (before[y : y + 30, x : x + 30], after[y + 7 : y + 23, x + 7 : x + 23])
        for before, after in pairwise(frames)
        for y, x in product(tops, lefts)
    ]
