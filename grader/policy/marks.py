"""`marks.csv`: what a person gives for each written answer."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from grader.course.tasks import Task
from grader.generated import write_whole
from grader.intake.sheets import Row
from grader.policy.adjustments import Adjustments, Mark, rows_of, table_of
from grader.results import TaskResult
from grader.versions import digest

MARKS = "marks.csv"


def checksum_of(task: TaskResult) -> str:
    """Tell one answer from the next, in a form that no spreadsheet takes for a number."""
    return f"v{digest([msgspec.msgpack.encode(task.answer.parts if task.answer else ())])[:8]}"


def read_mark(row: Row, questions: Sequence[Task], student: Adjustments) -> None:
    """Take in a row that has a score. That is out of the question's own points, before weights."""
    wanted = row.get("task").casefold()
    named = [task for task in questions if wanted in (task.id.casefold(), task.title.casefold())]
    if len(named) != 1:
        raise row.error(f"{row.get('task')} is not one of the written questions.")
    score, most = row.number("score") or 0, named[0].points
    if not 0 <= score <= most or row.get("score").startswith("+"):
        raise row.error(f"the score must be from 0 to {most:g}.")
    given = Mark(score, row.get("comment"))
    if student.marks.setdefault((named[0].id, row.get("answer").lower()), given).score != score:
        raise row.error("this contradicts an earlier row. Keep one.")


def ask_for_marks(out: Path, unmarked: Sequence[tuple[str, str, str]]) -> None:
    """Add an empty row for each student, task and answer that has none. No cell is changed."""
    if not unmarked:
        return
    sheet = table_of(out, MARKS)
    listed = {_key(r.get("student"), r.get("task"), r.get("answer")) for r in rows_of(out, MARKS)}
    rows = []
    for student, task, answer in sorted(unmarked, key=lambda asked: asked[1]):
        if _key(student, task, answer) not in listed:
            name = f"'{student}" if student[0] in "=+-@" else student
            cells = {"student": name, "task": task, "answer": answer}
            rows.append([cells.get(column, "") for column in sheet.columns])
    if rows and "answer" in sheet.columns and not sheet.path.read_bytes().startswith(b"PK"):
        longer = replace(sheet, table=sheet.table + rows)
        try:
            data = longer.to_bytes()
        except UnicodeError:  # a new id does not fit the encoding in which it was saved
            data = replace(longer, encoding="utf-8-sig", byte_order_mark="").to_bytes()
        write_whole(sheet.path, data)


def _key(student: str, task: str, answer: str) -> tuple[str, ...]:
    """Return what tells a row, also after a spreadsheet has dropped an id's leading zeros."""
    return student.lstrip("'0").casefold(), task.casefold(), answer.casefold()
