import numpy as np
import pytest
import torch
from skimage import data, feature

from lbp_torch import ops


def glossy_spheres(light, seed):
    """Six coloured spheres under the dichromatic model, with a little noise."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:120j, -1:1:120j] * 1.05
    normals = np.dstack([x, y, np.sqrt((1 - x**2 - y**2).clip(0))])
    towards = np.array([*rng.uniform(-0.4, 0.4, 2), 1])
    towards /= np.linalg.norm(towards)
    halfway = (towards + (0, 0, 1)) / np.linalg.norm(towards + (0, 0, 1))  # noqa: RUF005
    shading, gloss = (normals @ towards).clip(0), (normals @ halfway).clip(0) ** 40
    colours = [rng.permutation([0.9, rng.uniform(0.2, 0.7), 0.2]) for _ in range(6)]
    spheres = [
        (shading[..., None] * c + gloss[..., None]) * (x**2 + y**2 < 1)[..., None] for c in colours
    ]
    picture = np.vstack([np.hstack(spheres[:3]), np.hstack(spheres[3:])]) * light
    picture = picture * 245 / picture.max() + rng.normal(0, 0.7, picture.shape)
    return torch.from_numpy(picture.round().clip(0, 255).astype("u1")).permute(2, 0, 1)[None]


def degrees(estimate, light):
    cosine = torch.cosine_similarity(estimate.cpu().double(), torch.tensor(light), dim=0)
    return float(cosine.clamp(max=1).acos().rad2deg())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("light", [(1.0, 1, 1), (1, 0.8, 0.55), (0.65, 0.85, 1), (0.8, 1, 0.7)])
def test_a_known_light_is_recovered_within_two_degrees(light, seed, device):
    rgb = glossy_spheres(light, seed).to(device)
    assert degrees(ops.iic_illuminant(rgb, ops.superpixels(rgb))[0], light) < 2


@pytest.mark.parametrize("light", [(1, 0.8, 0.55), (0.65, 0.85, 1)])
def test_highlights_bring_the_map_nearer_to_the_light(light):
    rgb = glossy_spheres(light, 0)
    labels, glossy = ops.superpixels(rgb), ops.highlights(rgb)
    plain, weighted = (
        np.mean([degrees(own, light) for own in painted[0][:, glossy[0]].T[::20]])
        for painted in (ops.iic_map(rgb, labels), ops.iic_map(rgb, labels, glossy=glossy))
    )
    assert weighted < min(plain, 2)


def test_hog_takes_other_cells_and_orientations():
    picture = data.camera()[:64, 200:264]
    expected = feature.hog(picture, 6, (16, 16), (4, 4), "L2")
    found = ops.hog(torch.from_numpy(picture)[None], cells=4, orientations=6)
    np.testing.assert_allclose(found[0], expected, atol=1e-5)


def test_the_maps_follow_two_lights_in_one_picture(device):
    lights = (1, 0.75, 0.5), (0.55, 0.8, 1)
    rgb = torch.cat([glossy_spheres(light, 0) for light in lights], 3).to(device)
    labels, lit = ops.superpixels(rgb), rgb[0].amin(0) > 40
    for painted in (ops.iic_map(rgb, labels)[0], ops.grey_world_map(rgb, labels)[0]):
        for half, own, other in ((np.s_[:360], *lights), (np.s_[360:], *lights[::-1])):
            estimate = painted[..., half][:, lit[:, half]].mean(1)
            assert degrees(estimate, own) < degrees(estimate, other) / 2


def test_superpixels_keep_to_a_colour_edge_and_a_batch_changes_nothing(device):
    rgb = torch.tensor([200, 60, 60], dtype=torch.uint8).view(1, 3, 1, 1).repeat(2, 1, 50, 70)
    rgb[0, :, :, 31:] = torch.tensor([60, 60, 200], dtype=torch.uint8).view(3, 1, 1)
    # Flat colour is full of exact ties, which each device's rounding breaks its own way.
    rgb += torch.randint(6, rgb.shape, generator=torch.manual_seed(0), dtype=torch.uint8)
    labels = ops.superpixels(rgb.to(device), size=12).cpu()
    assert not torch.isin(labels[0, :, :31], labels[0, :, 31:]).any()
    assert torch.equal(labels[:1], ops.superpixels(rgb[:1], size=12))


@pytest.mark.parametrize("shape", [(60, 60), (47, 64)])
def test_hog_agrees_with_scikit_image(shape, device):
    pictures = np.stack([data.camera()[y : y + shape[0], 200 : 200 + shape[1]] for y in (90, 300)])
    cell = (shape[0] // 3, shape[1] // 3)
    expected = [feature.hog(picture, 9, cell, (3, 3), "L2") for picture in pictures]
    np.testing.assert_allclose(
        ops.hog(torch.from_numpy(pictures).to(device)).cpu(), expected, atol=1e-5
    )


def test_iflt_is_unchanged_by_quarter_turns_and_tells_textures_apart(device):
    pictures = torch.from_numpy(np.stack([data.brick()[:50, :64], data.gravel()[:50, :64]])).to(
        device
    )
    described = ops.iflt(pictures)
    assert described.shape == (2, 200) and (described[0] - described[1]).abs().sum() > 0.5
    for turns in (1, 2, 3):
        assert torch.equal(ops.iflt(pictures.rot90(turns, (1, 2))), described)


def test_iflt_of_a_lone_dot_is_all_in_the_low_band():
    dot = torch.zeros(1, 3, 3, dtype=torch.uint8)
    dot[0, 1, 1] = 9
    assert ops.iflt(dot).view(4, 50).argmax(1).tolist() == [49, 0, 0, 0]


@pytest.mark.parametrize("op", [ops.superpixels, ops.highlights, ops.hog, ops.iflt])
def test_bad_input_is_named(op):
    with pytest.raises(ValueError, match="uint8"):
        op(torch.zeros(1, 3, 8, 8))
