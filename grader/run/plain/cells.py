"""Running a test's cell in a student's notebook, at the place where the notebook has that test."""

import ast
import builtins
import contextlib
import io
import random
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np

from grader.cpython import register_source
from grader.run.importer import Importer
from grader.run.messages import CellCheck, RunError
from grader.run.plain.assertions import compile_checked
from grader.run.tracebacks import Unloadable
from grader.submission.given import place_of_check
from grader.submission.magics import to_python
from grader.submission.notebooks import plain_numbers
from grader.submission.program import Program
from grader.submission.statements import Statement

CELL = "<test cell>"
_BUILT_IN = dict(vars(builtins))


class _TestScope(dict[str, Any]):
    """The student's variables, except for the names that the test has from elsewhere."""

    def __init__(self, namespace: dict[str, Any], own: dict[str, Any]) -> None:
        super().__init__(own)
        self._namespace = namespace

    def __missing__(self, name: str) -> Any:
        return self._namespace[name]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._namespace

    def __iter__(self) -> Iterator[str]:
        return iter({*super().__iter__(), *self._namespace})

    # These go through the methods above, as `dir()` and `globals()` need.
    get, keys, items, values = Mapping.get, Mapping.keys, Mapping.items, Mapping.values  # type: ignore[assignment]

    def __setitem__(self, name: str, value: Any) -> None:
        self._namespace[name] = value
        self.pop(name, None)

    def __delitem__(self, name: str) -> None:
        if self._namespace.pop(name, self) is self:
            raise KeyError(name)


class Notebook:
    """A student's file, run only as far as each test needs. Going back starts it again."""

    def __init__(self, importer: Importer, program: Program, starter: Program) -> None:
        self._importer, self._program, self._starter = importer, program, starter
        self._done: list[Statement] | None = None

    def advance(self, check: CellCheck, name: str) -> None:
        """Run the statements that lie above the test of the task that defines `name`."""
        executor = self._importer.executor
        until = place_of_check(self._program, self._starter, name, *check.marks)
        executor.wanted.update(re.findall(r"\w+", check.code))
        needed = [s for s in executor.choose(self._program, as_main=True) if s.cell < until]
        if self._done is None or needed[: len(self._done)] != self._done:
            self._namespace, self._done = vars(self._importer.new_module(self._program)), []
        new, seed = needed[len(self._done) :], check.seed
        steps = (
            [[*cell] for _, cell in groupby(new, lambda s: s.cell)] if seed is not None else [new]
        )
        for statements in steps:
            if isinstance(seed, dict):
                self._namespace.update(seed)
            elif seed is not None:
                random.seed(seed)
                np.random.seed(seed)
            executor.run(self._program, statements, self._namespace)
        self._done = needed

    def run(self, check: CellCheck, task: str) -> dict[str, str]:
        """Run a test, and return what it printed and what its last expression shows."""
        hidden = (name for name in _BUILT_IN.keys() & self._namespace.keys() if name[0] != "_")
        own = {name: _BUILT_IN[name] for name in hidden if not self._starter.binders(name)}
        scope = _TestScope(self._namespace, own | {"__name__": "__main__"})
        for statement in ast.parse(check.given).body:
            with contextlib.suppress(ImportError):  # the student's own binding may do
                made: dict[str, Any] = {}
                exec(compile_checked(ast.Module([statement], []), "<given>"), scope, made)
                scope.update(made)
        tree, printed, shown = ast.parse(to_python(check.code)), io.StringIO(), None
        register_source(CELL, check.code.split("\n"))
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            target = ast.Name("<shown>", ast.Store())
            tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
        try:
            with contextlib.redirect_stdout(printed):
                exec(compile_checked(tree, CELL), scope)
        except NameError as error:
            if error.name == task and not self._program.binders(task):
                raise Unloadable(RunError("missing")) from None
            raise
        if (value := self._namespace.pop("<shown>", None)) is not None:
            shown = plain_numbers(repr(value))
        return {"shows": shown or "", "prints": printed.getvalue().strip()[-20_000:]}
