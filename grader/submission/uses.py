"""Which other tasks an answer builds on."""

import ast
from collections.abc import Collection, Iterator

from grader.submission.program import Program
from grader.submission.statements import Statement

_MOST = 20


def tasks_used(
    program: Program, name: str, modules: dict[str, list[str]], files: Collection[str]
) -> list[str]:
    """List, as `module.name`, the tasks that an answer refers to, be it through helpers."""
    owners = {task: module for module, tasks in modules.items() for task in tasks}
    stems, names = {*files, *modules}, [name]
    end = max((statement.line for statement in program.binders(name)), default=0)
    for known in names:
        for statement in _making(program, known, end):
            names += sorted({*_names_in(statement, stems)} - {*names})
    return [f"{owners[used]}.{used}" for used in names[1:] if used in owners][:_MOST]


def _making(program: Program, name: str, end: int) -> list[Statement]:
    """Return a name's definition, or for a variable all that touches it up to the line `end`."""
    binders = program.binders(name)
    if definitions := [s for s in binders if s.defines or s.is_import]:
        return definitions[-1:]
    above = (s for s in program.statements if binders and s.line <= end and not s.defines)
    return [s for s in above if name in s.globals and not isinstance(s.node, ast.Assert)]


def _names_in(statement: Statement, stems: set[str]) -> Iterator[str]:
    yield from statement.globals
    for node in statement.nodes if statement.is_import or stems & statement.mentions else ():
        if isinstance(node, ast.alias):
            yield node.name
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in stems:
            yield node.attr  # as in `layers.softmax`
