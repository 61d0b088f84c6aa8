"""A final grade, derived from a raw result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from grader.course.assignments import Assignment, LatePolicy
from grader.course.tasks import Task
from grader.intake.entries import Entry
from grader.points import exact, points, total
from grader.policy.adjustments import Adjustments
from grader.policy.marks import checksum_of
from grader.results import Result, TaskResult


@dataclass(frozen=True)
class Policy:
    tasks: Sequence[Task]
    assignment: Assignment | None

    def weight(self, task: Task) -> Fraction:
        weights = self.assignment.weights if self.assignment else {}
        return exact(weights.get(task.id, weights.get(task.module, 1)))

    @property
    def worth(self) -> dict[str, float]:
        """The most that each task can get, and under "" the most for all."""
        each = {task.id: total([exact(task.points) * self.weight(task)]) for task in self.tasks}
        return each | {"": total(each.values())}

    def submitted(self, entry: Entry | None, adjustments: Adjustments) -> datetime | None:
        """Only a time whose zone is known is a time."""
        due = self.assignment.due if self.assignment else None
        if due and entry and entry.late_by and not adjustments.submitted:
            return due.astimezone(UTC) + entry.late_by
        time = adjustments.submitted or (entry.submitted if entry else None)
        zone = self.assignment and self.assignment.download_timezone
        if time and not time.tzinfo:
            return time.replace(tzinfo=ZoneInfo(zone)) if zone else None
        return time

    def days_late(self, entry: Entry | None, adjustments: Adjustments) -> int | None:
        """Days that have begun since the deadline, or None if that cannot be known."""
        due = adjustments.due or (self.assignment.due if self.assignment else None)
        if not self.assignment or not due or not (time := self.submitted(entry, adjustments)):
            return None
        over = time.astimezone(UTC) - due.astimezone(UTC)
        if over <= timedelta(minutes=self.assignment.late.grace_minutes):
            return 0
        zone = (
            self.assignment.zone or due.tzinfo
        )  # days go by its clocks, as those of extensions do
        start, end = (moment.astimezone(zone).replace(tzinfo=None) for moment in (due, time))
        return max(1, math.ceil((end - start) / timedelta(days=1)))

    def final(self, raw: Result, entry: Entry | None, adjustments: Adjustments) -> Result:
        """Marks, weights, then overrides of tasks, then the penalty, then an override of it all."""
        graded, said = {task.id: task for task in raw.tasks}, []
        tasks = [
            _weighted(_marked(graded[task.id], adjustments), self.weight(task))
            for task in self.tasks
        ]
        for position, task in enumerate(tasks):
            if (score := adjustments.scores.get(task.id)) is not None:
                status = "marked" if task.answer else task.status
                tasks[position] = replace(task, score=score, status=status)
                said.append(f"The instructor set {task.id} to {points(score)}.")
        score = total(task.score for task in tasks)
        if self.assignment and (days := self.days_late(entry, adjustments)):
            share, before = penalty(self.assignment.late, days), score
            score = total([exact(score) * (1 - share)])
            late = f"{days} days late" if days > 1 else "1 day late"
            said.append(f"{late}: {100 * float(share):g}% of {points(before)} points is taken off.")
        if "" in adjustments.scores:
            score = adjustments.scores[""]
            said.append(f"The instructor set the final score to {points(score)}.")
        return replace(
            raw,
            score=score,
            max_score=total(task.max_score for task in tasks),
            hidden_points=0,
            adjustments=tuple(said),
            remarks=tuple(adjustments.reasons),
            tasks=tuple(tasks),
        )


def penalty(late: LatePolicy, days: int) -> Fraction:
    too_late = late.max_days is not None and days > late.max_days
    return Fraction(1) if too_late else min(Fraction(1), days * exact(late.per_day))


def _marked(task: TaskResult, adjustments: Adjustments) -> TaskResult:
    """A mark counts for the answer that it was given for, or for any if it names none."""
    marks = adjustments.marks
    if task.answer and (mark := marks.get((task.id, checksum_of(task)), marks.get((task.id, "")))):
        return replace(task, status="marked", score=total([mark.score]), comment=mark.comment)
    return task


def _weighted(task: TaskResult, weight: Fraction) -> TaskResult:
    if weight == 1:
        return task
    names = ("score", "max_score", "public_score", "public_max_score", "plain_points")
    return replace(task, **{name: total([exact(getattr(task, name)) * weight]) for name in names})
