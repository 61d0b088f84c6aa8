"""The tables in an output folder that are the instructor's to edit."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from dateutil import parser

from grader.course.assignments import Assignment
from grader.errors import InputError
from grader.intake.sheets import Row, Sheet

_HEADERS = {  # the first two columns of each are required
    "matches.csv": ("submission", "student"),
    "extensions.csv": ("student", "reason", "days", "deadline", "submitted"),
    "overrides.csv": ("student", "score", "task", "reason"),
    "marks.csv": ("student", "task", "score", "comment", "answer"),
}


class Mark(NamedTuple):
    score: float
    comment: str


@dataclass
class Adjustments:
    """For one student."""

    due: datetime | None = None
    submitted: datetime | None = None
    scores: dict[str, float] = field(default_factory=dict)  # by task; "" is the final score
    reasons: list[str] = field(default_factory=list)
    outdated: bool = False  # whether the scores were set before the latest work came
    marks: dict[tuple[str, str], Mark] = field(default_factory=dict)  # by task and answer, if given


def table_of(out: Path, name: str) -> Sheet:
    """Read a table. One that is missing is made, with only its header."""
    file, columns = out / name, _HEADERS[name]
    edited = file.stat().st_mtime if file.exists() else 0
    if not edited or not file.stat().st_size:
        file.write_text(",".join(columns) + "\n")
    for copy in (file.with_suffix(suffix) for suffix in (".xlsx", ".ods", ".numbers")):
        if copy.exists() and copy.stat().st_mtime >= edited:
            raise InputError(f"{copy} is not read. Save it as {name}, or move it elsewhere.")
    return Sheet.read(file, {*columns[:2]}.issubset, " and ".join(columns[:2]))


def rows_of(out: Path, name: str) -> Iterator[Row]:
    sheet = table_of(out, name)
    for row in sheet.rows():
        later = (line for cell in row.cells for line in cell.splitlines()[1:])
        if any(line.count(sheet.delimiter) > 1 + 2 * (name == "marks.csv") for line in later):
            raise row.error("a quote is opened here, and takes in the rows below. Close it.")
    return sheet.rows()


def extend(row: Row, assignment: Assignment | None, student: Adjustments) -> None:
    if not assignment or not (due := assignment.due):
        raise row.error("there is no deadline. Set one in an assignment, and grade --only that.")
    days, deadline = row.number("days"), _time(row, "deadline", due)
    submitted = _time(row, "submitted", due)
    if (days is None) == (deadline is None) and (deadline or not submitted):
        raise row.error("give either days or a deadline, or the time when it was submitted.")
    if abs(days or 0) > 3650:
        raise row.error(f"{days:g} days is over ten years.")
    if days is not None or deadline:
        if student.due:
            raise row.error("this student already has an extension. Keep one.")
        student.due = deadline or due + timedelta(days=days or 0)
    student.submitted = submitted or student.submitted
    if reason := row.get("reason"):
        student.reasons.append(f"Extension: {reason}")


def override(row: Row, worth: dict[str, float], student: Adjustments) -> None:
    """`worth` has the most that each task can get, and under "" the most for all."""
    named = [t for t in worth if row.get("task").casefold() in (t.casefold(), _name(t))]
    if len(named) != 1:
        raise row.error(f"{row.get('task')} is not one of the graded tasks.")
    task, score = named[0], row.number("score")
    if row.get("score").startswith(("+", "-")):
        raise row.error("the score is set, not added to. Write the new score, without a sign.")
    if score is None or not 0 <= score <= worth[task]:
        raise row.error(f"the score must be from 0 to {worth[task]:g}.")
    if not row.get("reason"):
        raise row.error("an override needs a reason.")
    if student.scores.setdefault(task, score) != score:
        raise row.error("this contradicts an earlier row. Keep one.")
    student.reasons.append(f"Override of {task or 'the final score'}: {row.get('reason')}")


def _name(task: str) -> str:
    return task.partition(".")[2].casefold()


def _time(row: Row, column: str, due: datetime) -> datetime | None:
    """In the deadline's zone unless it has its own. A bare date takes the deadline's hour."""
    if not (text := row.get(column)):
        return None
    fix = f"Write it like {due:%Y-%m-%d %H:%M}."
    clock = due.replace(tzinfo=None)
    if re.search(r"\d:\d|\d ?[ap]m", text, re.IGNORECASE):
        clock = clock.replace(minute=0, second=0, microsecond=0)
    # dateutil would read UTC-5 as POSIX does, five hours east.
    plain = re.sub(
        r"(?i)\(?(?:UTC|GMT) ?([+-]) ?([\d:]+)\)?", r" \1\2", text.replace("\u2212", "-")
    )
    plain = re.sub(r"( [+-])(\d(?::\d\d)?)$", r"\g<1>0\2", plain)
    orders = [False] if re.match(r"\d{4}\D", text) else [False, True]
    # Two defaults differ in every part of the date, so that a missing part shows.
    defaults = [clock.replace(2000, 1, 1), clock.replace(2004, 3, 3)]
    try:
        with warnings.catch_warnings(action="error"):  # a zone that it does not know
            readings = {
                parser.parse(plain, default=d, dayfirst=o) for d in defaults for o in orders
            }
    except (ValueError, OverflowError, Warning):
        raise row.error(f"{text!r} is not a date and time. {fix}") from None
    if len(readings) > 1:
        raise row.error(f"{text!r} could be more than one date. {fix}")
    time = readings.pop()
    return time.replace(tzinfo=time.tzinfo or due.tzinfo)
