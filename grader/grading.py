"""Checking one submission, and grading a class. Both take the same path through the judge."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from grader import live
from grader.course.model import Course
from grader.errors import GraderFault, InputError
from grader.judge.bench import Bench, Device
from grader.judge.jobs import Progress
from grader.judge.judge import Judge, with_judge
from grader.reports.folder import write_class, write_student
from grader.results import Result
from grader.submission.classes import open_class
from grader.submission.files import printable, read_submission


@dataclass(frozen=True)
class Grades:
    results: list[Result]  # without their checks, which are in the output folder
    faults: dict[str, str]  # the students whom the grader failed to grade, and why
    kept: list[Path]  # edited files that were moved aside


def check(
    *selectors: str,
    submission: str | Path | None = None,
    course: str | Path | None = None,
    hidden: bool = False,
    device: Device = "auto",
    trusted: bool = False,
) -> Result:
    """Check one submission: by default the course's `exercises/`, or in a notebook its cells."""
    found = Course.find(course)
    tasks = found.select(selectors)
    if hidden:
        found.need_solutions("Hidden checks")
    elif not submission and live.in_notebook():
        return live.check(found, tasks, device)
    path = Path(submission or found.root / "exercises").resolve()
    work = read_submission(path)
    if work.problem:  # in a class this is a result, but here it is the user's to put right
        raise InputError(work.problem)
    with closing(Bench(found, device=device, confine=hidden and not trusted)) as bench:
        name = printable(path.name)
        return with_judge(bench, tasks, lambda judge: judge.grade(name, work), hidden=hidden)


def grade(
    source: str | Path,
    out: str | Path,
    *,
    only: Sequence[str] = (),
    course: str | Path | None = None,
    jobs: int | None = None,
    device: Device = "auto",
    trusted: bool = False,
    progress: Progress = lambda done, total: None,
) -> Grades:
    """Grade every submission in `source` with all checks, and write the reports to `out`."""
    found = Course.find(course)
    found.need_solutions("Grading and its hidden checks")
    tasks = found.select(only)
    source, out = Path(source).resolve(), Path(out).resolve()
    if source == out or any(source.is_relative_to(out / f) for f in ("students", "instructor")):
        raise InputError("Reports would be written among the submissions. Choose another --out.")

    def grade_all(judge: Judge) -> dict[str, Result | str]:
        def grade_one(student: str) -> tuple[str, Result | str]:
            try:
                result = judge.grade(student, read_submission(students[student]))
            except InputError:
                raise
            except Exception as fault:  # whatever it is, it must not stop the other students
                return student, printable(fault if isinstance(fault, GraderFault) else repr(fault))
            write_student(out, result, found.settings)
            return student, result.summary()

        done = {}
        for student, outcome in judge.in_parallel(grade_one, list(students), jobs):
            done[student] = outcome
            progress(len(done), len(students))
        return {student: done[student] for student in students}

    with open_class(source, out, found.names) as students:
        progress(0, len(students))
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(Bench(found, device=device, confine=not trusted, protect=[source, out])) as b:
            outcomes = with_judge(b, tasks, grade_all, hidden=True)
    results = [outcome for outcome in outcomes.values() if isinstance(outcome, Result)]
    faults = {student: fault for student, fault in outcomes.items() if isinstance(fault, str)}
    kept = write_class(out, found.settings.title, [task.id for task in tasks], results, faults)
    return Grades(results, faults, kept)
