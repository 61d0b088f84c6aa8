"""What each check is worth, and what a task's checks add up to."""

from collections.abc import Sequence
from fractions import Fraction

from grader.course.model import Task
from grader.judge import wording
from grader.judge.checks import Check
from grader.judge.verdicts import Verdict
from grader.points import exact, total
from grader.results import CheckResult, Status, TaskResult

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


def task_result(task: Task, verdicts: list[Verdict], worth: dict[str, Fraction]) -> TaskResult:
    runs: dict[str, list[Verdict]] = {check: [] for check in worth}
    for verdict in verdicts:
        runs[verdict.check.id].append(verdict)
    checks = [_check_result(*found) for found in runs.values() if any(run.ran for run in found)]
    status = _status_of({status for check in checks for status in check.devices.values()})
    earned = [check for check in checks if not check.failure and status != "forbidden"]
    return TaskResult(
        id=task.id,
        status=status,
        score=total(worth[check.id] for check in earned),
        max_score=total(worth[check.id] for check in checks),
        public_score=total(worth[check.id] for check in earned if not check.hidden),
        public_max_score=total(worth[check.id] for check in checks if not check.hidden),
        hints=() if status == "passed" else task.hints,
        checks=tuple(checks),
    )


def _check_result(*verdicts: Verdict) -> CheckResult:
    """One check's verdicts, cpu first. It passes only if it passed wherever it ran."""
    runs = [verdict for verdict in verdicts if verdict.ran]
    shown = next((run for run in runs if run.failure), runs[0])
    check, failure = shown.check, shown.failure
    if failure and shown is not runs[0]:
        failure = wording.only_on(check.where, failure)
    return CheckResult(
        description=check.description,
        hidden=check.hidden,
        devices={run.check.where: run.failure.status if run.failure else "passed" for run in runs},
        failure=failure,
        id=check.id,
        parameters=check.parameters,
        output=next((outcome.output for outcome in shown.outcomes if outcome.output), ""),
        not_run=tuple(v.check.where for v in verdicts if v.check.simulated and not v.ran),
    )


def _status_of(statuses: set[Status]) -> Status:
    """A task's status, given those of its checks. Half-written work has failed."""
    if len(statuses) == 1:
        return next(iter(statuses))
    return next((status for status in _WORST_FIRST if status in statuses), "failed")
