"""Why a face was flagged, in words that can be checked."""

from collections.abc import Sequence

_MEASURES = {
    "jpeg_grid": "the strength of JPEG's 8-pixel blocks",
    "quantisation": "the steps in which JPEG has rounded the detail",
    "noise": "the grain, in brightness or in colour",
    "demosaicing": "the pattern of colour between neighbouring pixels",
    "resampling": "the periods in the finest detail, which resizing changes",
    "outline": "the hardness of the head's edge",
    "illuminant": "the edges and texture of the illuminant map",
    "lighting": "the colour, direction or hardness of the light",
    "sharpness": "the sharpness of the face",
}


def explanation(cues: Sequence[str], *, others: int, paired: bool) -> str:
    if paired:
        lead = "These two faces disagree, and which one is foreign cannot be told."
    elif others:
        lead = f"This face disagrees with the {'other' if others == 1 else f'{others} others'}."
    else:
        lead = "This face disagrees with its background."
    return f"{lead} What measures differently: {'; '.join(_MEASURES[cue] for cue in cues)}."
