"""A result's masks and maps as one compressed blob, with no pickle."""

import base64
import io
import json
import zlib
from dataclasses import asdict

import numpy as np
from PIL import Image

from lbp_torch.archive.store import Analysis
from lbp_torch.core.evidence import EvidenceMap
from lbp_torch.core.results import MaskSource, Result
from lbp_torch.detectors.masks import BoxMasks, CellMasks

_MOST_MAPS = 8


def pack(result: Result) -> Analysis:
    scores = {
        name: asdict(track.mapped(lambda value: round(value, 3)))
        for name, track in result.scores.items()
    }
    if not result.findings:
        return Analysis(record=result.to_dict(), scores=scores)
    maps = {
        index: {"frame": finding.evidence.frame, "png": _png(finding.evidence.values)}
        for index, finding in enumerate(result.findings[:_MOST_MAPS])
        if finding.evidence is not None
    }
    masks = {name: [source.to_dict() for source in own] for name, own in result.masks.items()}
    evidence = zlib.compress(json.dumps({"masks": masks, "maps": maps}).encode())
    return Analysis(record=result.to_dict(), scores=scores, evidence=evidence)


def unpack(evidence: bytes) -> tuple[dict[str, list[MaskSource]], dict[int, EvidenceMap]]:
    """Return the masks by detector, and the maps by their findings' places in the record."""
    if not evidence:
        return {}, {}
    stored = json.loads(zlib.decompress(evidence))
    masks: dict[str, list[MaskSource]] = {
        name: [BoxMasks(**one) if "boxes" in one else CellMasks.from_dict(one) for one in own]
        for name, own in stored["masks"].items()
    }
    maps = {
        int(index): EvidenceMap(
            frame=one["frame"],
            values=np.array(Image.open(io.BytesIO(base64.b64decode(one["png"])))),
        )
        for index, one in stored["maps"].items()
    }
    return masks, maps


def _png(values: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(values).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()
