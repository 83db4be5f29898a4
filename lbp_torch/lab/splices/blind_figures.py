"""What training can say of the model, from SVMs that never saw each photo."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.metrics import roc_auc_score
from torch import Tensor

from lbp_torch.lab.metrics import grouped
from lbp_torch.lab.splices.samples import Sample

_SPREADS, _DARKEST = (0, 10, 20, 100), (0, 35, 55, 100)


def kinds_of(lightness: np.ndarray) -> Iterator[str]:
    """Take the L* of each face's skin. False alarms must not differ among these kinds."""
    count = len(lightness)
    yield "1 face" if count == 1 else "2 faces" if count == 2 else "3 faces or more"
    for name, edges, value in (
        ("skin lightness spread", _SPREADS, np.ptp(lightness)),
        ("darkest skin", _DARKEST, lightness.min()),
    ):
        band = int(np.digitize(value, edges[1:-1]))
        yield f"{name} {edges[band]:02}-{edges[band + 1]}"


def false_alarms(
    samples: Sequence[Sample], strengths: Sequence[Tensor], threshold: float, sources: Sequence[str]
) -> dict[str, str]:
    def kinds(sample: Sample) -> list[str]:
        own = [source for source in sources if sample.scene.startswith(f"{source}-")]
        return ["all", *own, *kinds_of(sample.features["lightness"])]

    untouched = [own for own in zip(samples, strengths, strict=True) if own[0].kind == "authentic"]
    return {
        name: f"{sum(bool(own.max() > threshold) for _, own in group)} of {len(group)}"
        for name, group in grouped(untouched, lambda pair: kinds(pair[0]))
    }


def real_splices(
    samples: Sequence[Sample], strengths: Sequence[Tensor], threshold: float
) -> dict[str, float] | None:
    """Labelled splices, against the untouched photos of the same scenes."""
    given = [
        (s, own)
        for s, own in zip(samples, strengths, strict=True)
        if not s.saving and s.kind != "control"
    ]
    scenes = {sample.scene for sample, _ in given if sample.kind == "spliced"}
    given = [(sample, own) for sample, own in given if sample.scene in scenes]
    spliced = np.array([sample.kind == "spliced" for sample, _ in given])
    if spliced.all():
        return None
    peaks = np.array([float(own.max()) for _, own in given])
    right = np.array([sample.foreign[int(own.argmax())] for sample, own in given])
    return {
        "spliced": int(spliced.sum()),
        "untouched": int((~spliced).sum()),
        "auc": round(roc_auc_score(spliced, peaks), 3),
        "found": int((peaks[spliced] > threshold).sum()),
        "right_face_first": int((right & (peaks > threshold)).sum()),
        "false_alarms": int((peaks[~spliced] > threshold).sum()),
    }
