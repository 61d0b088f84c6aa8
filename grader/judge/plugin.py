"""Running a course's suites under plain pytest: `pytest -p grader.judge.plugin`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from grader.course.secret import read_secret
from grader.errors import GraderFault, InputError
from grader.judge import fixtures
from grader.judge.cache import recorded_task
from grader.judge.checks import runs_of
from grader.judge.compiled import Check
from grader.judge.fixtures import CHECK, COURSE, RUN
from grader.judge.references import RecordingRun, References
from grader.judge.running import CheckRun, Implementation
from grader.judge.session import GradingSession
from grader.options import RunOptions
from grader.submission.files import read_submission
from grader.submission.selection import Scope

_START = pytest.StashKey[Callable[[Check], CheckRun]]()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.register(fixtures)
    add = parser.getgroup("grader").addoption
    add("--submission", type=Path, help="what to check (default: solutions/, else exercises/)")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto", help="cuda requires a GPU")
    add("--trusted", action="store_true", help="allow hidden checks where there is no sandbox")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if CHECK not in item.stash:
        return
    stash = item.config.stash
    if _START not in stash:
        try:
            stash[_START] = _open_submission(item.session)
        except (InputError, GraderFault) as error:
            pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
    stash[RUN] = stash[_START](item.stash[CHECK])
    item.user_properties.append(("device", stash[RUN].check.device))


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if RUN in config.stash and not config.stash[RUN].implementation.process.launcher.gpus:
        terminalreporter.line("cuda: not run. The tests marked [cuda] used a simulated GPU.")


def _open_submission(session: pytest.Session) -> Callable[[Check], CheckRun]:
    """Start a process for the submission, and return what starts each run of a check in it."""
    config, given = session.config, session.config.option
    course = config.stash[COURSE]
    checks = [item.stash[CHECK] for item in session.items if CHECK in item.stash]
    own = course.root / ("exercises" if course.is_handout else "solutions")
    work = read_submission((given.submission or own).resolve(), course.wanted)
    if work.problem:
        raise InputError(work.problem)
    hidden = any(check.hidden for check in checks)
    options = RunOptions(
        given.device, confine=hidden and bool(given.submission) and not given.trusted
    )
    grading = GradingSession(course, course.select([check.task for check in checks]), options)
    config.add_cleanup(grading.close)
    process = grading.open(work, grading.tasks, Scope.ALL)
    references = References(course, grading.launcher)
    config.add_cleanup(process.close)
    config.add_cleanup(references.close)
    secret = read_secret(course) if hidden else b""

    def start(check: Check) -> CheckRun:
        task, run = course.tasks[check.task], runs_of(check, grading.devices, secret)[0]
        if not course.is_handout:
            return RecordingRun(run, Implementation.find(process, task), references)
        recorded = [c for c in recorded_task(course, task).checks if c.id == run.id]
        runs = [c for c in recorded if (c.device == "cpu") == (run.device == "cpu")]
        if not (runs := [c for c in runs if c.device in grading.devices and not c.unsimulated]):
            pytest.skip("not run, as this handout has no reference for it")
        return CheckRun(runs[0], Implementation.find(process, task))

    return start
