"""The folder that `grade` writes. All of `students/<id>/` is safe to send to that student."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from grader.course.model import Settings
from grader.ledger import Ledger, write_whole
from grader.reports.pages import class_page, report_page
from grader.reports.table import grades_table
from grader.results import Result


def write_student(out: Path, result: Result, settings: Settings) -> None:
    safe = result.for_student(full_feedback=settings.feedback == "full")
    for folder, shown in [("students", safe), ("instructor", result)]:
        page = report_page(shown, for_instructor=shown is result)
        write_whole(out / folder / result.student / "report.html", page.encode())
        write_whole(out / folder / result.student / "result.json", shown.to_json())


def write_class(
    out: Path, course: str, tasks: Sequence[str], results: Sequence[Result], faults: dict[str, str]
) -> list[Path]:
    """Returns the new names of any files that a person had edited, which are moved aside."""
    ledger, kept = Ledger(out), []
    files = {
        "grades.csv": grades_table(tasks, results, faults).encode(),
        "index.html": class_page(course, results, faults).encode(),
    }
    for name in filter(ledger.edited, files):
        names = (out / name.replace(".", f".edited-{n}.") for n in count(1))
        kept.append((out / name).rename(next(new for new in names if not new.exists())))
    ledger.update(files)
    return kept
