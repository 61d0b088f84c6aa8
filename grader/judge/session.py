"""Collecting a course's suites with pytest once, to run them again for each submission."""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import pytest
from _pytest.runner import runtestprotocol  # the public hook would also log and keep every run

from grader.course.model import Course, Task, module_of
from grader.errors import GraderFault, InputError
from grader.judge import plugin
from grader.judge.checks import SUITES

T = TypeVar("T")

_UNUSED_PLUGINS = "cacheprovider faulthandler logging unraisableexception threadexception warnings"
_RAISED = pytest.StashKey[BaseException]()


def with_suites(course: Course, tasks: Sequence[Task], work: Callable[[list[pytest.Item]], T]) -> T:
    """Call `work` with the tests of these tasks, while pytest's session is open."""
    root, modules = course.root, {task.module for task in tasks}
    files = [
        str(file)
        for suite in SUITES
        for file in sorted((root / "tests" / suite).rglob("test_*.py"))
        if module_of(file) in modules
    ]
    if not files:
        raise InputError(f"{root / 'tests' / 'public'} has no test_{min(modules)}.py.")
    options = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "-s", "-qq"]
    options += ["--tb=short", *(f"-pno:{name}" for name in _UNUSED_PLUGINS.split())]
    driver, log = _Driver(course, tasks, work), io.StringIO()
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.redirect_stdout(log),
        contextlib.redirect_stderr(log),
    ):
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # nothing outside may change a grade
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        own = {"tests", "conftest", *(path.stem for path in root.glob("tests/public/*"))}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            patch.delitem(sys.modules, name)  # the caller's modules, or another course's
        code = pytest.main([*options, *files], plugins=[plugin, driver])
    if driver.raised:
        raise driver.raised
    if driver.returned:
        return driver.returned[0]
    if code == pytest.ExitCode.INTERRUPTED and "KeyboardInterrupt" in log.getvalue():
        raise KeyboardInterrupt
    raise GraderFault(f"The course's suites could not be collected.\n{log.getvalue().strip()}")


def tear_down(session: pytest.Session) -> None:
    """Finish the fixtures that were kept for a next test. A job never reaches the session's end."""
    session._setupstate.teardown_exact(None)


def run_test(item: pytest.Item) -> BaseException | None:
    """Run a test, and return what it raised first. The fixtures of its module are kept."""
    item.session._setupstate.teardown_exact(item)
    reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
    raised = item.stash.get(_RAISED, None)
    if raised is not None:
        del item.stash[_RAISED]
    if any(hasattr(report, "wasxfail") for report in reports):
        return pytest.skip.Exception("expected to fail")
    return raised


class _Driver(Generic[T]):
    def __init__(
        self, course: Course, tasks: Sequence[Task], work: Callable[[list[pytest.Item]], T]
    ) -> None:
        self._course, self._tasks, self._work = course, set(tasks), work
        self._streams = sys.stdout, sys.stderr
        self.returned: list[T] = []
        self.raised: BaseException | None = None

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[plugin.COURSE] = self._course

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if not session.testsfailed:
            sys.stdout, sys.stderr = self._streams
            items = [item for item in session.items if item.stash[plugin.CHECK].task in self._tasks]
            try:
                self.returned.append(self._work(items))
            except BaseException as error:
                self.raised = error
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Any:
        """A bare report: pytest's own would spend far longer on the traceback than on the test."""
        if call.excinfo:
            item.stash.setdefault(_RAISED, call.excinfo.value)
        outcome: Any = "failed" if call.excinfo else "passed"
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, call.when)
