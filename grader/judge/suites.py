"""A course's tests, collected once and run as often as they are needed."""

import io
import sys
from collections.abc import Iterable
from contextlib import redirect_stderr, redirect_stdout

import pytest

from grader.course.layout import SUITES, is_suite, module_of
from grader.course.model import Course
from grader.errors import GraderFault, InputError
from grader.judge import fixtures
from grader.judge.compiled import Check
from grader.judge.running import CheckRun
from grader.pytest_private import OpenSession


class Suites:
    def __init__(self, course: Course) -> None:
        self._course, self._modules, self._session = course, set[str](), OpenSession()
        self._items: dict[tuple[str, str], pytest.Item] = {}  # by check and device

    def collect(self, modules: Iterable[str]) -> None:
        """Collect the tests of these modules, unless that has been done."""
        course, root = self._course, self._course.root
        if (wanted := self._modules | set(filter(course.names.get, modules))) == self._modules:
            return
        self.close()
        found = (f for suite in SUITES for f in sorted((root / "tests" / suite).rglob("test_*.py")))
        if not (files := [str(f) for f in found if module_of(f) in wanted and is_suite(root, f)]):
            raise InputError(f"{root / 'tests' / 'public'} has no test_{min(wanted)}.py.")
        patch = self._session.stack.enter_context(pytest.MonkeyPatch.context())
        own = {"tests", "conftest", *(path.stem for path in root.glob("tests/public/*"))}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            patch.delitem(sys.modules, name)  # the caller's modules, or another course's
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            self._session.collect(root, ["-pno:logging", *files], [fixtures, self])
        if errors := "\n".join(report for _, report in self._session.errors):
            raise GraderFault(f"The course's suites could not be collected.\n{errors}")
        checks = ((item.stash[fixtures.CHECK], item) for item in self._session.items)
        self._modules, self._items = wanted, {(c.id, c.device): item for c, item in checks}

    def checks_of(self, task: str) -> list[Check]:
        checks = (item.stash[fixtures.CHECK] for item in self._items.values())
        return [check for check in checks if check.task == task]

    def run(self, run: CheckRun) -> BaseException | None:
        """Run a check's test, and return what it raised first."""
        device = "cuda" if run.check.device == "simulated" else run.check.device
        if not (item := self._items.get((run.check.id, device))):
            return InputError("The suites have changed, and no longer have this test.")
        item.config.stash[fixtures.RUN] = run
        return self._session.run(item)

    def finish_fixtures(self) -> None:
        """Finish the fixtures that were kept for a next test. A job never closes its session."""
        self._session.finish_fixtures()

    def close(self) -> None:
        self._session.close()
        self._session, self._modules = OpenSession(), set()

    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[fixtures.COURSE] = self._course
