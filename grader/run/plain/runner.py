"""Running one plain check in the student's process."""

import ast
import linecache
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import SkipTest

import pytest

from grader.pytest_private import OpenSession
from grader.run.importer import Importer
from grader.run.messages import CellCheck, SuiteCheck
from grader.run.plain import assertions
from grader.run.plain.assertions import Checkers, Dishonest
from grader.run.plain.cells import CELL, Notebook
from grader.run.tracebacks import Unloadable, missing_name
from grader.run.workspace import Workspace

Report = dict[str, str]  # with a `verdict`: passed, skipped, or the kind of failure


class PlainRunner:
    """Make it before any of the student's code has run."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._checkers, self._words = workspace, Checkers(), set[str]()
        self._sessions: dict[tuple[Importer, str], OpenSession] = {}
        self._notebooks: dict[Importer, Notebook] = {}
        self._hidden: dict[str, bytes] = {}
        workspace.compile_locked = lambda code, path: assertions.compile_checked(
            ast.parse(code), path
        )

    def prepare(self, check: CellCheck | SuiteCheck, importer: Importer, name: str) -> Any:
        """Import what a check needs, and return the function that runs it."""
        if isinstance(check, SuiteCheck):
            session = self._session(check, importer)
            return lambda: self._report(lambda: _run_tests(session, check.test))
        self._words.update(re.findall(r"\w+", check.code + check.given))
        if importer not in self._notebooks:
            program = self._workspace.handed_in[importer.file]
            starter = self._workspace.starter_of(importer.file)
            self._notebooks[importer] = Notebook(importer, program, starter)
        self._notebooks[importer].advance(check, name)
        return lambda: self._report(lambda: self._notebooks[importer].run(check, name))

    def restore(self) -> bool:
        """Undo what a student's file did to the functions that the tests check with."""
        return self._checkers.restore(self._words)

    def _session(self, check: SuiteCheck, importer: Importer) -> OpenSession:
        file, workspace = check.test.partition("::")[0], self._workspace
        if check.files and check.files != self._hidden:
            self._hidden, self._sessions = check.files, {}
        if (importer, file) not in self._sessions:
            workspace.lock(self._hidden, importer.base)
            for name in [n for n, m in sys.modules.items() if n in importer.names]:
                if str(getattr(sys.modules[name], "__file__", "")).endswith(tuple(self._hidden)):
                    del sys.modules[name]  # it was the public version
            paths = [path for path in workspace.locked if path.suffix == ".py"]
            for path in paths:
                self._words.update(re.findall(r"\w+", path.read_text("utf-8", "replace")))
            importer.executor.wanted |= self._words
            session = self._sessions[importer, file] = OpenSession()
            options = ["--assert=plain", f"--basetemp={Path.home() / f'tmp-{len(self._sessions)}'}"]
            session.collect(importer.base, [*options, str(importer.base / file)], [])
        return self._sessions[importer, file]

    def _report(self, run: Callable[[], Report]) -> Report:
        """What the student's own code raises is raised, to be described as in any scenario."""
        self.restore()
        assertions.seen.clear()
        try:
            report = {"verdict": "passed"} | run()
        except Dishonest as found:
            return {"verdict": "equals_anything", "detail": str(found)}
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            frames = traceback.extract_tb(error.__traceback__)
            is_missing = missing_name(error) or isinstance(
                error, ImportError | MemoryError | Unloadable
            )
            if is_missing or any(self._workspace.owns(frame.filename) for frame in frames):
                raise
            if isinstance(error, pytest.skip.Exception | SkipTest):
                return {"verdict": "skipped"}
            return self._failed(error, frames)
        return {"verdict": "replaced"} if self.restore() else report

    def _failed(self, error: BaseException, frames: traceback.StackSummary) -> Report:
        ours = [
            f for f in frames if f.filename == CELL or Path(f.filename) in self._workspace.locked
        ]
        lines = [linecache.getline(f.filename, f.lineno or 0).strip() for f in ours[-1:]]
        lines += assertions.values_on(ours[-1].lineno or 0) if ours else []
        is_assertion = isinstance(error, AssertionError | pytest.fail.Exception)
        said = str(error).strip() if is_assertion else f"{type(error).__name__}: {error}"
        detail = re.sub(r"\n\s*\n", "\n", "\n".join(filter(None, [*lines[:1], said, *lines[1:]])))
        detail = detail.replace(f"{self._workspace.root}/", "")
        return {"verdict": "assertion" if is_assertion else "form", "detail": detail[:2000]}


def _run_tests(session: OpenSession, test: str) -> Report:
    """Run a test with all of its parameters, or a class's or a file's tests."""
    for error, _ in session.errors:
        raise error
    named = re.compile(rf"{re.escape(test)}($|\[|::)")
    items = [item for item in session.items if named.match(item.nodeid)]
    if not items:
        return {"verdict": "absent"}
    skips = []
    for raised in filter(None, map(session.run, items)):
        origin = traceback.extract_tb(raised.__traceback__)
        is_own = Importer.active and any(Importer.active.workspace.owns(f.filename) for f in origin)
        if is_own or not isinstance(raised, pytest.skip.Exception):
            raise raised
        skips.append(raised)
    return {"verdict": "skipped"} if len(skips) == len(items) else {}
