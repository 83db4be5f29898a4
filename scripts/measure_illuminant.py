"""Measure the median of the scan's illuminant maps, on raw photos whose light is known.

python scripts/measure_illuminant.py FOLDER    (NAME.png, with NAME_metadata.json beside it)
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch

from lbp_torch.detectors.splice.paper import estimate_illuminant


def degrees(estimate: torch.Tensor, truth: torch.Tensor) -> float:
    return float(torch.cosine_similarity(estimate, truth, dim=0).clamp(max=1).acos().rad2deg())


def main() -> None:
    errors: dict[str, list[float]] = {"inverse-intensity": [], "grey world": [], "white light": []}
    for path in sorted(Path(sys.argv[1]).glob("*.png")):
        facts = json.loads(path.with_name(f"{path.stem}_metadata.json").read_bytes())
        truth = torch.tensor(facts["illuminant_color_raw"])
        raw = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1].astype(float)
        # Raw values stay linear; only the exposure is set.
        rgb = torch.from_numpy((raw * 250 / np.quantile(raw, 0.999)).clip(0, 255).round())
        maps = estimate_illuminant(rgb.byte(), still=True).values()
        lights = (own[0][:, own[0].any(0)].median(1).values for own in maps)
        estimates = *lights, torch.ones(3)
        for own, estimate in zip(errors.values(), estimates, strict=True):
            own.append(degrees(estimate, truth))
    for name, own in errors.items():
        print(f"{name}: median {np.median(own):.1f} degrees, worst {max(own):.1f}, of {len(own)}")


if __name__ == "__main__":
    main()
