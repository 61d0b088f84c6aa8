"""From verdicts to points. Exact arithmetic, rounded down to hundredths once for each task."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache

from grader.judge.checks import Check
from grader.results import Status

_WORST_FIRST: tuple[Status, ...] = ("forbidden", "timeout", "error", "failed")


def shares(checks: Sequence[Check], hidden_share: float) -> dict[str, Fraction]:
    """What each of one task's checks is worth. A suite that stands alone carries all points."""
    unique = {check.id: check for check in checks}.values()
    totals = {s: sum(_exact(c.weight) for c in unique if c.hidden == s) for s in (False, True)}
    parts = {False: 1 - _exact(hidden_share), True: _exact(hidden_share)}
    return {
        check.id: _exact(check.task.points)
        * (parts[check.hidden] if all(totals.values()) else 1)
        * (_exact(check.weight) / totals[check.hidden])
        for check in unique
    }


def total(points: Iterable[Fraction | float]) -> float:
    """Rounding down keeps work with a failed check from showing full marks."""
    return math.floor(100 * sum(p if isinstance(p, Fraction) else _exact(p) for p in points)) / 100


def status_of(statuses: set[Status]) -> Status:
    """A task's status, given those of its checks. Half-written work has failed."""
    if len(statuses) == 1:
        return next(iter(statuses))
    return next((status for status in _WORST_FIRST if status in statuses), "failed")


@cache
def _exact(number: float) -> Fraction:
    return Fraction(str(number))
