"""Which top-level statements a definition needs, so that experiments beside it need not run.

When in doubt a statement counts as needed. Running one too many costs a little time, whereas
leaving one out could cost marks.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import CodeType

from grader.submission.statements import DEFINITIONS, Statement, split

_DYNAMIC = {"globals", "vars", "eval", "exec"}  # code that uses these can reach any name


class Program:
    """One file of a submission."""

    def __init__(self, file: str, source: str) -> None:
        self.file = file
        source = source.replace("\r\n", "\n").replace("\r", "\n")
        self.lines = source.split("\n")
        self.statements = split(source, file)
        self.binders: dict[str, list[Statement]] = defaultdict(list)
        for statement in self.statements:
            for name in statement.binds:
                self.binders[name].append(statement)

    def definition(self, name: str) -> Statement | None:
        """The last `def` or `class` of that name, or else the last statement that binds it."""
        binders = self.binders.get(name, [])
        definitions = [s for s in binders if s.error or isinstance(s.node, DEFINITIONS)]
        return (definitions or binders)[-1] if binders else None

    def needed_for(self, names: Iterable[str]) -> list[Statement]:
        """The statements that bind or change these names or what they use, in file order."""
        needed = self._reachable({*names, "*"}, self._providers)
        if any(self._reads[statement] & _DYNAMIC for statement in needed):
            return self.statements
        return [statement for statement in self.statements if statement in needed]

    def _reachable(self, names: set[str], index: dict[str, list[Statement]]) -> set[Statement]:
        seen, queue, found = set(names), list(names), set()
        while queue:
            for statement in index.get(queue.pop(), []):
                found.add(statement)
                queue += self._reads[statement] - seen
                seen |= self._reads[statement]
        return found

    @cached_property
    def _reads(self) -> dict[Statement, set[str]]:
        """The global names that each statement mentions, be it inside a function."""
        return {
            s: {node.id for node in s.nodes if isinstance(node, ast.Name)} & set(_names(s.code))
            for s in self.statements
        }

    @cached_property
    def _providers(self) -> dict[str, list[Statement]]:
        """For each name, the statements that bind it or may change its value when they run."""
        providers = defaultdict(list, {name: [*found] for name, found in self.binders.items()})
        definitions = {
            name: [s for s in found if isinstance(s.node, DEFINITIONS)]
            for name, found in self.binders.items()
        }
        for statement in self.statements:
            reads, runs = self._reads[statement], {statement}
            if statement.code and isinstance(statement.node, DEFINITIONS):
                reads, runs = reads & set(statement.code.co_names), set()  # decorators and bases
            for part in runs | self._reachable(reads - statement.binds, definitions):
                for name in self._changed_by(part):
                    providers[name].append(statement)
        return providers

    def _changed_by(self, statement: Statement) -> Iterator[str]:
        reads = self._reads[statement]
        for node in statement.nodes:
            if isinstance(node, ast.Global):
                yield from node.names
            elif isinstance(node, ast.Attribute | ast.Subscript):
                if not isinstance(node.ctx, ast.Load):
                    yield from reads & {root_name(node)}
            elif isinstance(node, ast.Call):
                used = {*map(root_name, [node.func, *node.args, *(k.value for k in node.keywords)])}
                sets = root_name(node.func) == "setattr"
                yield from (name for name in used & reads if sets or self._is_mutable(name))
        if reads & _DYNAMIC:
            yield "*"

    def _is_mutable(self, name: str) -> bool:
        """Whether the name holds data, rather than a constant, a module or a definition."""
        return any(
            isinstance(s.node, ast.Assign | ast.AnnAssign)
            and not isinstance(s.node.value, ast.Constant | ast.UnaryOp)
            for s in self.binders.get(name, [])
        )


def root_name(node: ast.AST) -> str:
    """`a` for `a.b[c].d`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _names(code: CodeType | None) -> Iterator[str]:
    """Global and attribute names; unlike the syntax tree, these leave out local variables."""
    if code:
        yield from code.co_names
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from _names(constant)
