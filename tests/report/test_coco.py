import json

import numpy as np
import pytest
import torch
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from lbp_torch.core.results import Finding
from lbp_torch.report.coco import coco_document

MASKS = np.random.default_rng(0).random((12, 9, 14)) < np.linspace(0, 1, 12)[:, None, None]


class Source:
    def mask(self, frame):
        return torch.from_numpy(MASKS[frame])


def exported(frames):
    times = {"start_frame": 4, "end_frame": 5, "start_seconds": 0, "end_seconds": 0}
    document = coco_document(
        description="cam.mp4",
        sha256="0" * 64,
        width=14,
        height=9,
        frames=frames,
        categories=["removal", "clone"],
        masks={"removal": [], "clone": [Source()]},
        findings=[
            Finding(kind=kind, score=score, box=(0, 0, 1, 1), explanation="", **times)
            for kind, score in [("clone", 0.6), ("clone", 0.7), ("removal", 0.8)]
        ],
        score=0.9,
    )
    coco = COCO()
    coco.dataset = json.loads(json.dumps(document))
    coco.createIndex()
    return coco


def test_masks_of_any_density_come_back_exactly():
    coco = exported(range(12))
    assert (len(coco.imgs), len(coco.anns)) == (12, MASKS.any((1, 2)).sum())
    for annotation in coco.anns.values():
        encoded, frame = coco.annToRLE(annotation), coco.imgs[annotation["image_id"]]["frame"]
        assert np.array_equal(coco_masks.decode(encoded), MASKS[frame])
        assert coco_masks.toBbox(encoded).tolist() == annotation["bbox"]
        assert coco_masks.area(encoded) == annotation["area"]


def test_a_range_keeps_the_files_frame_numbers_and_each_findings_score():
    coco = exported(range(3, 7))
    found = [(one["image_id"], one["category_id"], one["score"]) for one in coco.anns.values()]
    assert found == [(4, 2, 0.9), (5, 2, 0.7), (6, 2, 0.7), (7, 2, 0.9)]
    assert coco.imgs[4]["file_name"] == "00003.png"


def test_the_evaluator_counts_every_region():
    truth = exported(range(12))
    evaluation = COCOeval(truth, truth.loadRes(exported(range(12)).dataset["annotations"]), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)  # it is -1 if the regions are crowds
