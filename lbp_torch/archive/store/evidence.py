"""A result's masks and maps as one compressed blob, with no pickle."""

import base64
import io
import json
import zlib
from dataclasses import asdict, replace

import numpy as np
from PIL import Image

from lbp_torch.archive.store.rows import Analysis
from lbp_torch.core.evidence import CuePlot, EvidenceMap
from lbp_torch.core.results import Result
from lbp_torch.detectors.masks import BoxMasks, CellMasks

_MAX_MAPS = 8


def pack(result: Result) -> Analysis:
    scores = {
        name: asdict(track.mapped(lambda value: round(value, 3)))
        for name, track in result.scores.items()
    }
    analysis = replace(Analysis.bare(result), scores=json.dumps(scores), packets=result.packets)
    if not result.findings:
        return analysis
    maps = {
        index: {"frame": finding.evidence.frame, "png": _png(finding.evidence.values)}
        for index, finding in enumerate(result.findings[:_MAX_MAPS])
        if finding.evidence is not None
    }
    plots = [[asdict(plot) for plot in finding.plots] for finding in result.findings[:_MAX_MAPS]]
    # A piece at a time: an hour's masks by the paper's rule can be hundreds of megabytes.
    encoder = json.JSONEncoder(default=lambda masks: masks.to_dict())
    compressor, evidence = zlib.compressobj(), io.BytesIO()
    for piece in encoder.iterencode({"masks": result.masks, "maps": maps, "plots": plots}):
        evidence.write(compressor.compress(piece.encode()))
    evidence.write(compressor.flush())
    return replace(analysis, evidence=evidence.getvalue())


def unpack(bare: Result, analysis: Analysis) -> Result:
    """Return the result with its scores and masks, and its findings with their maps and plots."""
    result = replace(bare, scores=analysis.score_tracks)
    if not analysis.evidence:
        return result
    stored = json.loads(zlib.decompress(analysis.evidence))
    result.masks = {
        name: [BoxMasks(**one) if "boxes" in one else CellMasks.from_dict(one) for one in own]
        for name, own in stored["masks"].items()
    }
    result.findings = list(result.findings)
    for index, one in stored["maps"].items():
        values = np.array(Image.open(io.BytesIO(base64.b64decode(one["png"]))))
        evidence = EvidenceMap(frame=one["frame"], values=values)
        result.findings[int(index)] = replace(result.findings[int(index)], evidence=evidence)
    for index, own in enumerate(stored.get("plots", [])):
        plots = tuple(CuePlot(**plot) for plot in own)
        result.findings[index] = replace(result.findings[index], plots=plots)
    return result


def _png(values: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(values).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()
