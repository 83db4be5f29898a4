"""Short descriptions of a record, for the terminal and the report."""

from typing import Any

from lbp_torch.core.results import Status


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name cannot drive or reorder what shows it."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def outcome(record: dict[str, Any]) -> str:
    if record["status"] == Status.PARTIAL:
        return f"{record['verdict']}, partial"
    return str(record["verdict"] if record["status"] == Status.OK else record["status"])


def where_or_why(record: dict[str, Any]) -> str:
    if not record["findings"]:
        return " ".join(record["reasons"])
    top, more = record["findings"][0], len(record["findings"]) - 1
    x, y, width, height = top["box"]
    parts = [top["kind"]]
    if record["media"] == "video":
        parts.append(
            f"{top['start_seconds']:.1f}-{top['end_seconds']:.1f} s "
            f"(frames {top['start_frame']}-{top['end_frame']})"
        )
    if top["kind"] != "timeline":
        parts.append(f"{width}x{height} at {x},{y}")
    if "source_start_frame" in top:
        parts.append(f"from frame {top['source_start_frame']}")
    return ", ".join(parts) + (f"; {more} more" if more else "")
