"""`grader import`: read an assignment, try its tests on its solution, and write the course."""

import math
import re
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import packages_distributions
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from grader.course.dependencies import imported_libraries
from grader.course.exercises import build
from grader.course.model import Course, Limits
from grader.course.scaffold import refuse_unless_empty
from grader.errors import InputError
from grader.generated import write_whole
from grader.importing import nbgrader, otter, project
from grader.importing.draft import Draft
from grader.judge.session import GradingSession
from grader.judge.verdicts import Verdict, run_check
from grader.options import RunOptions
from grader.progress import Progress, counted, silent

_TRIAL_SECONDS, _MARGIN = 120, 10  # a task gets this many times what its slowest test took
_OURS = {
    "torch",
    "numpy",
    "pytest",
    "psutil",
    "ipython",
    "otter-grader",
    "otter",
    "nbgrader",
    "google",
}


@dataclass(frozen=True)
class Imported:
    course: Course
    notes: list[str]  # on what did not come through


def import_course(
    source: str | Path, folder: str | Path, *, progress: Progress = silent
) -> Imported:
    """Make a course of an nbgrader or otter source, or of a solved project with a pytest suite."""
    folder = Path(folder)
    refuse_unless_empty(folder)
    draft = _read(Path(source).resolve())
    draft.requirements = _requirements(draft)
    with tempfile.TemporaryDirectory(prefix="grader-import-") as trial:
        _try_out(draft, Path(trial), progress)
        _write(
            draft, Path(trial, "final")
        )  # whatever is refused is refused before `folder` is touched
    return Imported(_write(draft, folder), draft.notes)


def _read(source: Path) -> Draft:
    if not source.exists():
        raise InputError(f"{source} is missing.")
    if any(nbgrader.is_source(path.read_bytes()) for path in source.glob("source/*/*.ipynb")):
        source /= "source"
    found = {
        p: p.read_bytes()
        for p in ([source] if source.is_file() else sorted(source.glob("*.ipynb")))
    }
    if masters := [path for path, data in found.items() if otter.is_source(data)]:
        return otter.read(_only(masters))
    if notebooks := [path for path, data in found.items() if nbgrader.is_source(data)]:
        return nbgrader.read(notebooks[0].parent, notebooks)
    inner = (path for path in source.glob("*/*.ipynb") if nbgrader.is_source(path.read_bytes()))
    if assignments := sorted({path.parent for path in inner}):
        return _read(_only(assignments))
    if source.is_file():
        raise InputError(f"{source} is no source notebook of nbgrader's or of otter's.")
    return project.read(source)


def _only(assignments: list[Path]) -> Path:
    if len(assignments) > 1:
        raise InputError(f"Import one assignment at a time: {', '.join(map(str, assignments))}")
    return assignments[0]


def _requirements(draft: Draft) -> list[str]:
    """Return what was declared, and what the files that students get import. Ours are left out."""
    needs: dict[str, str] = {}
    for line in (re.sub(r"(^|\s)#.*", "", str(line)).strip() for line in draft.requirements):
        try:
            needs |= {canonicalize_name(Requirement(line).name): line} if line else {}
        except InvalidRequirement:
            draft.notes.append(f"The requirement {line} names no package, and is left out.")
    if not (needs and draft.locked):  # a project that declares any has declared them all
        installed = packages_distributions()
        for name in imported_libraries(draft.files | draft.hidden_files):
            package = installed.get(top := name.partition(".")[0], [top])[0]
            needs.setdefault(canonicalize_name(package), package)
    return [line for name, line in needs.items() if name not in _OURS]


def _write(draft: Draft, folder: Path) -> Course:
    for name, data in draft.course_files().items():
        write_whole(folder / name, data)
    build(course=folder)
    return Course.find(folder)


def _try_out(draft: Draft, folder: Path, progress: Progress) -> None:
    """Run each test on the solution. Set those aside that fail, and time the others."""
    tasks = [task for task in draft.tasks if task.points]
    for task in tasks:
        task.seconds = _TRIAL_SECONDS
    course = _write(draft, folder)
    with closing(
        GradingSession(course, course.select(()), RunOptions("cpu", hidden=True))
    ) as session:
        session.suites.collect(course.names)
        for task in counted(tasks, len(tasks), "Trying", progress):
            declared, slowest = course.tasks[f"{Path(task.file).stem}.{task.label}"], 0.0
            solution = session.compiler.open(declared)
            checks = {
                (c.hidden, c.id.rpartition("::test_")[2]): c
                for c in session.compiler.outline(declared).checks
            }
            for check in task.checks:
                start = time.monotonic()
                verdict = run_check(
                    replace(checks[check.hidden, check.name], may_skip=True),
                    solution,
                    session.suites,
                )
                check.skipped = _why_not(verdict)
                slowest = slowest if check.skipped else max(slowest, time.monotonic() - start)
                if check.skipped:
                    draft.notes.append(f"{declared.id}: {check.name} is left out. {check.skipped}")
            task.seconds = (
                math.ceil(_MARGIN * slowest) if _MARGIN * slowest > Limits().seconds else 0
            )


def _why_not(verdict: Verdict) -> str:
    if failure := verdict.failure:
        return f"The solution fails it: {' '.join((failure.detail or failure.cause).split())[:200]}"
    return "" if verdict.ran else "It skips itself, or is expected to fail."
