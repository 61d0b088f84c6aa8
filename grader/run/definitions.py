"""Keeping a student's definitions from later statements that reuse their names."""

import ast
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from grader.course.tasks import Task
from grader.submission.program import Program
from grader.submission.statements import Statement


class Definitions:
    """Follows a namespace while a file runs in it. `owns` tells the student's files by path."""

    def __init__(
        self,
        program: Program,
        namespace: dict[str, Any],
        tasks: Sequence[Task],
        owns: Callable[[str], bool],
    ) -> None:
        self._program, self._namespace, self._owns = program, namespace, owns
        self._arity = {task.name: task.arity for task in tasks}
        self._helpers = _only_called(program) - self._arity.keys() if program.is_notebook else set()
        self._kept: dict[str, object] = {}
        self._seen: dict[str, object] = {}

    def after(self, statement: Statement) -> list[str]:
        """Look at what a statement has bound, and return the tasks whose names it only reused."""
        reused = []
        for name in [*self._arity, *self._helpers]:
            value, before = self._namespace.get(name), self._seen.get(name)
            if value is not before:
                if name in self._arity and self._is_reuse(statement, name, value):
                    reused.append(name)
                elif callable(value) or name in self._arity:
                    self._kept[name] = value
                self._seen[name] = value
        return reused

    def stands(self, name: str, failed: Statement) -> bool:
        """Tell whether a task's definition outlives a later one that failed, as it was for less."""
        is_other = self._program.is_too_narrow(failed, self._arity.get(name, 0))
        return (
            is_other
            and self._is_own(self._kept.get(name))
            and _takes(self._kept[name], self._arity[name])
        )

    def restore(self) -> None:
        """Give each name back to its definition. A built-in that a result hides shows again."""
        for name in self._helpers & self._namespace.keys():
            if not callable(self._namespace[name]):
                del self._namespace[name]
        self._namespace.update(self._kept)

    def _is_reuse(self, statement: Statement, name: str, value: object) -> bool:
        earlier = self._kept.get(name)
        if not callable(earlier):
            return value is ... and name in self._kept
        if not callable(value) or (statement.is_stub and self._is_own(earlier)):
            return True
        if not (self._program.is_notebook or "*" in statement.binds) or not self._is_own(earlier):
            return False
        used = [value, *map(self._namespace.get, statement.globals - {name})]
        wraps_earlier = any(_reads(node, name) for node in statement.nodes)
        if not (statement.defines or wraps_earlier or any(map(self._is_own, used))):
            return True
        return _takes(earlier, self._arity[name]) and not _takes(value, self._arity[name])

    def _is_own(self, value: Any) -> bool:
        """Tell whether a value, or its class, comes from one of the student's files."""
        try:
            source = inspect.unwrap(value) if inspect.isroutine(value) else value
            return self._owns(inspect.getfile(source))
        except (TypeError, OSError, ValueError):
            return not isinstance(value, type) and self._is_own(type(value))


def _reads(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)


def _takes(definition: Any, count: int) -> bool:
    try:
        inspect.signature(definition, follow_wrapped=False).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # it has no signature to go by
        pass
    return True


def _only_called(program: Program) -> set[str]:
    """Return the names that the file's functions call, and use in no other way."""
    nodes = [
        node for statement in program.statements if statement.defines for node in statement.nodes
    ]
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    return {n.id for n in names if n in callees} - {n.id for n in names if n not in callees}
