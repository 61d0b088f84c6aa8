"""A pytest session that stays open, to run a course's tests as often as they are needed.

This file holds every use of pytest's private API.
"""

import io
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import Any

import pytest
from _pytest.config import ConftestImportFailure, _prepareconfig
from _pytest.runner import runtestprotocol  # the public hook would also log and keep every run

from grader.course.model import SUITES, Course, module_of
from grader.errors import GraderFault, InputError
from grader.judge import fixtures
from grader.judge.compiled import Check
from grader.judge.running import CheckRun

_UNUSED_PLUGINS = "cacheprovider faulthandler logging unraisableexception threadexception warnings"


class Suites:
    def __init__(self, course: Course) -> None:
        self._course, self._modules, self._stack = course, set[str](), ExitStack()
        self._items: dict[tuple[str, str], pytest.Item] = {}  # by check and device
        self._session: pytest.Session | None = None
        self._raised: list[BaseException] = []
        self._errors: list[str] = []

    def collect(self, modules: Iterable[str]) -> None:
        """Collect the tests of these modules, unless that has been done."""
        if (wanted := self._modules | set(modules)) == self._modules:
            return
        self.close()
        tests = self._course.root / "tests"
        found = (file for suite in SUITES for file in sorted((tests / suite).rglob("test_*.py")))
        if not (files := [str(file) for file in found if module_of(file) in wanted]):
            raise InputError(f"{tests / 'public'} has no test_{min(wanted)}.py.")
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                items = self._start(files)
        except (pytest.UsageError, ConftestImportFailure) as error:
            self._errors.append(str(error))
        if errors := "\n".join(self._errors):
            raise GraderFault(f"The course's suites could not be collected.\n{errors}")
        checks = ((item.stash[fixtures.CHECK], item) for item in items)
        self._modules, self._items = wanted, {(c.id, c.device): item for c, item in checks}

    def checks_of(self, task: str) -> list[Check]:
        checks = (item.stash[fixtures.CHECK] for item in self._items.values())
        return [check for check in checks if check.task == task]

    def run(self, run: CheckRun) -> BaseException | None:
        """Run a check's test, and return what it raised first. Its module's fixtures are kept."""
        device = "cuda" if run.check.device == "simulated" else run.check.device
        if not (item := self._items.get((run.check.id, device))):
            return InputError("The suites have changed, and no longer have this test.")
        item.config.stash[fixtures.RUN], self._raised = run, []
        item.session._setupstate.teardown_exact(item)
        reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        if any(hasattr(report, "wasxfail") for report in reports):
            return pytest.skip.Exception("expected to fail")
        return self._raised[0] if self._raised else None

    def finish_fixtures(self) -> None:
        """Finish the fixtures that were kept for a next test. A job never closes its session."""
        if self._session:
            self._session._setupstate.teardown_exact(None)

    def close(self) -> None:
        self.finish_fixtures()
        self._stack.close()
        self._session, self._modules, self._errors = None, set(), []

    def _start(self, files: list[str]) -> list[pytest.Item]:
        root, patch = self._course.root, self._stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # nothing outside may change a grade
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        own = {"tests", "conftest", *(path.stem for path in root.glob("tests/public/*"))}
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            patch.delitem(sys.modules, name)  # the caller's modules, or another course's
        options = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "-s", "-qq"]
        options += ["--tb=short", *(f"-pno:{name}" for name in _UNUSED_PLUGINS.split())]
        config = _prepareconfig([*options, *files], [fixtures, self])
        config.stash[fixtures.COURSE] = self._course
        self._stack.callback(config._ensure_unconfigure)
        session = pytest.Session.from_config(config)
        config._do_configure()
        config.hook.pytest_sessionstart(session=session)
        self._stack.callback(config.hook.pytest_sessionfinish, session=session, exitstatus=0)
        self._session = session
        config.hook.pytest_collection(session=session)
        return session.items

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._errors.append(report.longreprtext)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Any:
        """Make a bare report. pytest's own would spend longer on the traceback than on the test."""
        if call.excinfo:
            self._raised.append(call.excinfo.value)
        outcome: Any = "failed" if call.excinfo else "passed"
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, call.when)
