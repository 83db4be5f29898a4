"""Small helpers for arguments and terminal text."""

import argparse
import re
from collections.abc import Callable

AddParser = Callable[..., argparse.ArgumentParser]


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, got {text!r}")
    return int(text)


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number from 0 up, got {text!r}")
    return int(text)


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(words(text)))


def time_seconds(text: str) -> float:
    if not (
        match := re.fullmatch(r"(?:(?:(\d+):)?(\d+):(?=[0-5]?\d(?!\d)))?(\d+\.?\d*|\.\d+)", text)
    ):
        raise argparse.ArgumentTypeError(f"must be seconds or H:MM:SS, got {text!r}")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    if match[1] and minutes >= 60:
        raise argparse.ArgumentTypeError(f"{text!r} has over 59 minutes")
    return 3600 * hours + 60 * minutes + seconds


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()
