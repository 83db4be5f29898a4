"""Why a face was flagged, in words that can be checked."""

from collections.abc import Sequence

_WORDS = {
    "jpeg_grid": "The 8-pixel blocks of an earlier JPEG are not as strong in it as elsewhere.",
    "quantisation": "It was not compressed in the same steps as the rest of the photo.",
    "noise": "Its grain, in brightness or in colour, is not that of the rest.",
    "demosaicing": "Its colours were filled in between the pixels in another pattern.",
    "resampling": "Its finest detail repeats at another period, as after resizing or shifting.",
    "outline": "The edge of the head is harder or softer than a lens draws it.",
    "illuminant": "Its illuminant map has other edges or another texture.",
    "lighting": "The light on it has another colour, direction or hardness.",
    "sharpness": "It is sharper, softer or grainier than the other faces.",
}


def explanation(cues: Sequence[str], *, others: int, paired: bool) -> str:
    if paired:
        lead = "These two faces disagree, and which one is foreign cannot be told. Of the first:"
    elif others:
        lead = f"This face disagrees with the {'other' if others == 1 else f'{others} others'}."
    else:
        lead = "This face disagrees with its background."
    return " ".join([lead, *(_WORDS[cue] for cue in cues)])
