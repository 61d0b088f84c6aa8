"""What each check is worth, and what a task's checks add up to."""

from collections.abc import Sequence
from fractions import Fraction

from grader.judge.checks import Check
from grader.points import exact
from grader.results import Status

_WORST_FIRST: tuple[Status, ...] = ("forbidden", "timeout", "error", "failed")


def shares(checks: Sequence[Check], hidden_share: float) -> dict[str, Fraction]:
    """What each of one task's checks is worth. A suite that stands alone carries all points."""
    unique = {check.id: check for check in checks}.values()
    totals = {s: sum(exact(c.weight) for c in unique if c.hidden == s) for s in (False, True)}
    parts = {False: 1 - exact(hidden_share), True: exact(hidden_share)}
    return {
        check.id: exact(check.task.points)
        * (parts[check.hidden] if all(totals.values()) else 1)
        * (exact(check.weight) / totals[check.hidden])
        for check in unique
    }


def status_of(statuses: set[Status]) -> Status:
    """A task's status, given those of its checks. Half-written work has failed."""
    if len(statuses) == 1:
        return next(iter(statuses))
    return next((status for status in _WORST_FIRST if status in statuses), "failed")
