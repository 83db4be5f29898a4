"""Deal tools and scenes into folds, so that every clip has a network that saw neither."""

from collections.abc import Sequence

import numpy as np

from lbp_torch.lab.choices import TrainingSettings
from lbp_torch.lab.dataset import PROPAGATION_TOOLS, Clip, scene_groups, split_scenes

FOLDS = 3
_DEALS, _PROPAGATION_WORTH = 2000, 4


def training_sets(clips: Sequence[Clip], settings: TrainingSettings) -> list[list[Clip]]:
    """Return what each network may see."""
    groups = scene_groups(clips, settings.same_scene)
    forged, rng = [clip for clip in clips if clip.tool], np.random.default_rng(settings.seed)
    tools = sorted({clip.tool for clip in forged if clip.tool})

    def closed(deal: np.ndarray) -> list[set[str]]:
        folds = dict(zip(tools, deal.tolist(), strict=True))
        return [
            {name for clip in forged if folds[clip.tool or ""] == n for name in groups[clip.scene]}
            for n in range(FOLDS)
        ]

    def worth(barred: list[set[str]]) -> list[int]:
        return sorted(
            sum(
                _PROPAGATION_WORTH if clip.tool in PROPAGATION_TOOLS else 1
                for clip in forged
                if clip.scene not in own
            )
            for own in barred
        )

    # Tools share scenes, and a poor deal would leave some network almost nothing real.
    barred = max(map(closed, rng.integers(FOLDS, size=(_DEALS, len(tools)))), key=worth)
    dealt = split_scenes(clips, parts=FOLDS, seed=settings.seed, same_scene=settings.same_scene)
    rest = {clip.scene for clip in clips}.difference(*barred)
    return [
        [clip for clip in clips if clip.scene not in own | rest.intersection(part)]
        for own, part in zip(barred, dealt, strict=True)
    ]
