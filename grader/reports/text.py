"""Words that every kind of report shares."""

import unicodedata

from grader.results import CheckResult, Result, Status

MARKS: dict[Status, str] = {
    "passed": "✓",
    "failed": "✗",
    "error": "!",
    "timeout": "⧗",
    "forbidden": "⊘",
    "not_attempted": "·",
}


def points(number: float) -> str:
    return f"{number:.2f}".rstrip("0").rstrip(".")


def label(status: Status) -> str:
    return status.replace("_", " ")


def heading(check: CheckResult) -> str:
    """What a check does, with its parameters."""
    if not check.parameters:
        return check.description
    return f"{check.description.removesuffix('.')} ({check.parameters})"


def devices(result: Result) -> str:
    return ", ".join(f"{device}: {state}" for device, state in result.devices.items())


def attention(result: Result) -> list[str]:
    """What an instructor should look at in this submission."""
    stopped = [t for t in result.tasks if t.status in ("timeout", "forbidden")]
    return [
        *filter(None, [result.problem]),
        *result.flags,
        *(f"{t.id}: {t.status}" for t in stopped),
    ]


def inert(text: str) -> str:
    """Spell out the control characters that could move a cursor or reorder a line."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs") and c not in "\n\t" else c
        for c in text
    )
