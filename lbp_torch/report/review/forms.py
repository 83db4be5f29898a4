"""Check what a page sends."""

from typing import Any

from lbp_torch.core.errors import SettingsError
from lbp_torch.core.results import Box, Result
from lbp_torch.core.settings import box_of

NAME_CHARACTERS, COMMENT_CHARACTERS = 200, 5000
_MAX_BOXES = 200


def text_of(form: dict[str, Any], name: str, limit: int) -> str:
    text = form.get(name, "")
    if not isinstance(text, str) or len(text) > limit:
        raise SettingsError(f"The {name} must be text of up to {limit} characters.")
    return text.strip().encode(errors="backslashreplace").decode()


def number_of(given: Any, name: str, allowed: range) -> int:
    if (
        not str(given).isascii()
        or not str(given).isdecimal()
        or len(str(given)) > 12
        or int(given) not in allowed
    ):
        span = f"from {allowed[0]} to {allowed[-1]}" if allowed else "left out here"
        raise SettingsError(f"The {name} must be {span}.")
    return int(given)


def boxes_of(form: dict[str, Any], result: Result) -> list[Box]:
    given = form.get("boxes", [])
    if not isinstance(given, list) or len(given) > _MAX_BOXES:
        raise SettingsError(f"Draw up to {_MAX_BOXES} boxes.")
    boxes = [box_of("A box", own) for own in given]
    for x, y, width, height in boxes:
        if min(x, y) < 0 or x + width > result.width or y + height > result.height:
            raise SettingsError(f"A box lies outside the {result.width}x{result.height} picture.")
    return boxes
