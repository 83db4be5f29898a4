"""Cut a person out of a photo along their own outline, and blend them into another."""

from collections.abc import Sequence

import cv2
import numpy as np

from lbp_torch.core.results import Box
from lbp_torch.lab.video import resize, to_bytes

_FACE_PIXELS = 26  # the width at which the outline is sought


def surroundings(face: Box, *, body: bool) -> Box:
    x, y, width, height = face
    across, down = (3 * width // 2, 4 * height) if body else (2 * width // 3, height // 2)
    return x - across, y - 2 * height // 3, width + 2 * across, 5 * height // 3 + down


def cut_out(picture: np.ndarray, face: Box, *, body: bool) -> np.ndarray:
    """Return how much of each pixel is the person's, by GrabCut (Rother et al. 2004)."""
    size = picture.shape[1::-1]
    scale = _FACE_PIXELS / face[2]
    small = resize(picture, (round(size[0] * scale), round(size[1] * scale)))
    x, y, width, height = (value * scale for value in face)
    down, across = np.ogrid[: small.shape[0], : small.shape[1]]
    across, down = (across - x) / width - 0.5, (down - y) / height - 0.5
    head = np.hypot(across, down + 0.08)
    torso = np.hypot(across / 2, (down - 1.7).clip(max=0) / 1.75) if body else np.inf
    labels = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    labels[np.minimum(head, torso) < 0.95] = cv2.GC_PR_BGD
    labels[np.minimum(head, torso) < 0.64] = cv2.GC_PR_FGD
    labels[
        (np.hypot(across, down) < 0.47) | (torso < 0.2) | (body & (abs(across) < 0.2) & (down > 0))
    ] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(
        small, labels, (0, 0, 1, 1), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK
    )
    parts = cv2.connectedComponents(labels & 1)[1]
    own = (parts == parts[round(y + height / 2), round(x + width / 2)]).astype(np.float32)
    return resize(cv2.GaussianBlur(own, (0, 0), 0.8), size)


def colour_matched(person: np.ndarray, face: Box, skin: np.ndarray, share: float) -> np.ndarray:
    """Move the face's colour, and a little its contrast, so far towards that of another's skin."""
    own = skin_of(person, face)
    contrast = np.clip((skin.std() + 1) / (own.std() + 1), 0.7, 1.4) ** (share / 2)
    gains = ((skin.mean(0) + 8) / (own.mean(0) + 8)) ** share
    return to_bytes(gains * own.mean(0) * (person / (own.mean(0) + 1e-3)) ** contrast)


def skin_of(picture: np.ndarray, face: Box) -> np.ndarray:
    x, y, width, height = face
    middle = picture[y + height // 5 : y + 4 * height // 5, x + width // 5 : x + 4 * width // 5]
    return middle.reshape(-1, 3).astype(np.float32)


def blend(
    host: np.ndarray,
    person: np.ndarray,
    cover: np.ndarray,
    corner: tuple[int, int],
    in_front: Sequence[Box],
    feather: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the composite and its mask. The heads ``in_front`` stay so."""
    left, top = max(corner[0], 0), max(corner[1], 0)
    area = np.s_[top : corner[1] + len(person), left : corner[0] + person.shape[1]]
    under = host[area].astype(np.float32)
    part = np.s_[top - corner[1] :, left - corner[0] :]
    over, cover = (own[part][: under.shape[0], : under.shape[1]] for own in (person, cover))
    cover = (cover > 0.55).astype(np.float32)
    for x, y, width, height in in_front:
        centre = x + width / 2 - left, y + 0.4 * height - top
        cv2.ellipse(cover, (centre, (1.25 * width, 1.35 * height), 0), [0], -1)
    cover = cv2.GaussianBlur(cover, (0, 0), feather)
    pasted, mask = host.copy(), np.zeros(host.shape[:2], bool)
    pasted[area], mask[area] = to_bytes(under + cover[..., None] * (over - under)), cover > 0.5
    return pasted, mask
