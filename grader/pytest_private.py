"""Every use of pytest's private API, so that a new release has one file to be checked against."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import pytest
from _pytest.config import ConftestImportFailure, _prepareconfig
from _pytest.runner import runtestprotocol  # the public hook would also log and keep every run

_UNUSED_PLUGINS = "cacheprovider faulthandler unraisableexception threadexception warnings"


class OpenSession:
    """A pytest session that stays open, so that its tests can be run one by one, and again."""

    def __init__(self) -> None:
        self.items: list[pytest.Item] = []
        self.errors: list[tuple[BaseException, str]] = []  # of collecting, each with its report
        self.stack, self._raised = ExitStack(), list[BaseException]()
        self._session: pytest.Session | None = None

    def collect(self, root: os.PathLike[str], options: Sequence[str], plugins: list[Any]) -> None:
        patch = self.stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # nothing outside may change a grade
        patch.delenv("PYTEST_ADDOPTS", raising=False)
        patch.delenv("PYTEST_PLUGINS", raising=False)
        fixed = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}", "-s", "-qq"]
        fixed += ["--tb=short", *(f"-pno:{name}" for name in _UNUSED_PLUGINS.split())]
        try:
            config = _prepareconfig([*fixed, *options], [*plugins, self])
            self.stack.callback(config._ensure_unconfigure)
            session = pytest.Session.from_config(config)
            config._do_configure()
            config.hook.pytest_sessionstart(session=session)
            self.stack.callback(config.hook.pytest_sessionfinish, session=session, exitstatus=0)
            self._session = session
            config.hook.pytest_collection(session=session)
            self.items = session.items
        except (pytest.UsageError, ConftestImportFailure) as error:
            self.errors.append((error.__cause__ or error, str(error)))

    def run(self, item: pytest.Item) -> BaseException | None:
        """Run a test, and return what it raised first. Its module's fixtures are kept."""
        self._raised = []
        item.session._setupstate.teardown_exact(item)
        reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        if any(hasattr(report, "wasxfail") for report in reports):
            is_marked = item.get_closest_marker("xfail")
            return pytest.skip.Exception("expected to fail") if is_marked else self._raised[0]
        return self._raised[0] if self._raised else None

    def finish_fixtures(self) -> None:
        """Finish the fixtures that were kept for a next test."""
        if self._session:
            self._session._setupstate.teardown_exact(None)

    def close(self) -> None:
        self.finish_fixtures()
        self.stack.close()

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        if call.when == "collect":
            self.errors.append(
                (call.excinfo.value.__cause__ or call.excinfo.value, report.longreprtext)
            )

    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Any:
        """Make a bare report. pytest's own would spend longer on the traceback than on the test.

        This must follow the hook by which a failure of a `unittest` case gets into `call`.
        """
        if call.excinfo:
            self._raised.append(call.excinfo.value)
        outcome: Any = "failed" if call.excinfo else "passed"
        return pytest.TestReport(item.nodeid, item.location, {}, outcome, None, call.when)
