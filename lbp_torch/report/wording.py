"""Short descriptions of a record, for the terminal and the report."""

from lbp_torch.archive.store.rows import Change, ChangeKind
from lbp_torch.core.results import Result, Status
from lbp_torch.detectors.registry import SPECS


def printable(text: str) -> str:
    """Spell out control characters, so that a file's name cannot drive or reorder what shows it."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    )


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def outcome(result: Result) -> str:
    if result.status == Status.PARTIAL:
        return f"{result.verdict}, partial"
    return str(result.verdict if result.status == Status.OK else result.status)


def where_or_why(result: Result) -> str:
    if not result.findings:
        return " ".join(result.reasons)
    top, more = result.findings[0], len(result.findings) - 1
    parts = [f"{top.kind} ({top.event})" if top.event else top.kind]
    if result.other_streams:
        parts.append(f"stream {top.stream}")
    if result.media == "video":
        parts.append(
            f"{top.start_seconds:.1f}-{top.end_seconds:.1f} s "
            f"(frames {top.start_frame}-{top.end_frame})"
        )
    if not SPECS[top.kind].whole_picture:
        parts.append("{2}x{3} at {0},{1}".format(*top.box))
    if top.source_start_frame is not None:
        parts.append(f"from frame {top.source_start_frame}")
    return ", ".join(parts) + (f"; {more} more" if more else "")


def what_changed(change: Change) -> str:
    before, now = (sha256 and sha256[:12] for sha256 in (change.previous_sha256, change.sha256))
    match change.change:
        case ChangeKind.CHANGED:
            how = "Data was added at its end; the rest is as it was" * change.appended
            return f"{how or 'Its content differs'}. SHA-256 was {before}..., and is {now}..."
        case ChangeKind.MISSING:
            return f"It is no longer there. SHA-256 was {before}..."
        case ChangeKind.MOVED:
            return f"It was {change.previous_path}."
        case ChangeKind.NEW if before:
            return "It is back, unchanged."
    return "It was first seen." if now else "It was moved away."
