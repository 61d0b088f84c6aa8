"""`grader import`: read an assignment, try its tests on its solution, and write the course."""

import math
import re
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import packages_distributions
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from grader.course.dependencies import imported_libraries
from grader.course.exercises import build
from grader.course.model import Course
from grader.course.scaffold import refuse_unless_empty
from grader.course.settings import Limits
from grader.errors import InputError
from grader.generated import write_whole
from grader.importing import nbgrader, otter, project
from grader.importing.draft import Draft, DraftTask, some_of
from grader.judge.session import GradingSession
from grader.judge.verdicts import run_check
from grader.options import RunOptions
from grader.progress import Progress, counted, silent

_TRIAL_SECONDS, _MARGIN = 120, 10  # a task gets this many times what its slowest test took
_NOT_NEEDED = re.compile(  # the grader brings these, or only an author's own tools use them
    r"torch|numpy|pytest(-.*)?|psutil|ipython|otter(-grader)?|nbgrader|google|pip|setuptools|wheel"
    r"|mypy|pyright|pre-commit|black|ruff|isort|flake8.*|pylint|sphinx.*|jupyter(lab)?|notebook"
)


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
        _write(draft, Path(trial, "final"))  # so that a refusal leaves `folder` untouched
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
    has_notebooks = any(name.endswith(".ipynb") for name in draft.files)
    if has_notebooks or not needs:  # a project that declares any has declared them all
        installed = packages_distributions()
        for name in imported_libraries(draft.files | draft.hidden_files):
            package = installed.get(top := name.partition(".")[0], [top])[0]
            needs.setdefault(canonicalize_name(package), package)
    own = {
        canonicalize_name(part.removesuffix(".py")) for n in draft.files for part in n.split("/")
    }
    return [line for n, line in needs.items() if not (n in own or _NOT_NEEDED.fullmatch(n))]


def _write(draft: Draft, folder: Path) -> Course:
    if not any(task.points for task in draft.tasks) and not draft.has_questions:
        why = " ".join(draft.notes) or "Give its tests or its questions some points."
        raise InputError(f"Nothing in {draft.title} earns points. {why}")
    for name, data in draft.course_files().items():
        write_whole(folder / name, data)
    build(course=folder)
    return Course.find(folder)


def _try_out(draft: Draft, folder: Path, progress: Progress) -> None:
    """Run each test on the solution. Set those aside that fail, and time the others."""
    tasks, reasons = [task for task in draft.tasks if task.points], defaultdict(list)
    for task in tasks:
        task.seconds = _TRIAL_SECONDS
    course, options = _write(draft, folder), RunOptions("cpu", hidden=True)
    with closing(GradingSession(course, course.select(()), options)) as session:
        session.suites.collect(course.names)
        for task in counted(tasks, len(tasks), "Trying", progress):
            seconds = math.ceil(_MARGIN * _try_task(task, session))
            task.seconds = seconds if seconds > Limits().seconds else 0
            for check in (check for check in task.checks if check.skipped):
                reasons[check.skipped].append(check.name)
    draft.notes += (f"Left out: {some_of(names)}. {why}" for why, names in reasons.items())


def _try_task(task: DraftTask, session: GradingSession) -> float:
    """Return how long the slowest of its checks took, among those that count."""
    declared, slowest = session.course.tasks[f"{Path(task.file).stem}.{task.label}"], 0.0
    solution, outline = session.compiler.open(declared), session.compiler.outline(declared)
    checks = {(check.hidden, check.id.rpartition("::test_")[2]): check for check in outline.checks}
    for check in task.checks:
        start, compiled = time.monotonic(), replace(checks[check.hidden, check.name], may_skip=True)
        verdict = run_check(compiled, solution, session.suites)
        if failure := verdict.failure:
            why = " ".join((failure.detail or failure.cause).split())[:200]
            check.skipped = f"The solution fails: {why}"
        elif not verdict.ran:
            check.skipped = "The test skips itself, or is expected to fail."
        else:
            slowest = max(slowest, time.monotonic() - start)
    return slowest
