"""Which top-level statements a definition needs, so that experiments beside it need not run.

When in doubt a statement counts as needed. Running one too many costs a little time, whereas
leaving one out could cost marks.
"""

import ast
import dis
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import CodeType

from grader.submission.statements import DEFINITIONS, Statement, split

Source = str | list[str]  # a script, or a notebook's code cells; lines end in \n

_DYNAMIC = {"globals", "eval", "exec"}  # code that uses these can reach any name
_PLAIN_BINDERS = (*DEFINITIONS, ast.Assign, ast.Import, ast.ImportFrom)


class Program:
    """One file of a submission. It is parsed when something first asks about it."""

    def __init__(self, file: str, source: Source) -> None:
        self.file, self._source = file, source
        self._cells = source if isinstance(source, list) else [source]
        self.lines = "\n".join(self._cells).split("\n")

    @cached_property
    def statements(self) -> list[Statement]:
        return split(self._cells, self.file)

    @cached_property
    def binders(self) -> dict[str, list[Statement]]:
        found = defaultdict(list)
        for statement in self.statements:
            for name in statement.binds:
                found[name].append(statement)
        return dict(found)

    def place(self, line: int) -> str:
        return place(self.file, self._source, line)

    def text(self, line: int) -> str:
        return "".join(self.lines[line - 1 : line]).strip()

    def definition(self, name: str) -> Statement | None:
        """The last statement that binds the name, unconditionally if any does."""
        binders = self.binders.get(name, []) if any(name in cell for cell in self._cells) else []
        plain = [s for s in binders if s.error or isinstance(s.node, _PLAIN_BINDERS)]
        certain = [s for s in plain[-1:] if not s.is_stub]
        return (certain or binders)[-1] if binders else None

    def needed_for(self, names: Iterable[str]) -> list[Statement]:
        """The statements that bind or change these names or what they use, in file order."""
        needed = self._reachable({*names, "*"}, self._providers)
        if any(self._reads(statement) & _DYNAMIC for statement in needed):
            needed = self._reachable({*self.binders, "*"}, self._providers)
        return [statement for statement in self.statements if statement in needed]

    def _reachable(self, names: set[str], index: dict[str, list[Statement]]) -> set[Statement]:
        seen, queue, found = set(names), list(names), set()
        while queue:
            for statement in index.get(queue.pop(), []):
                found.add(statement)
                queue += self._reads(statement) - seen
                seen |= self._reads(statement)
        return found

    def _reads(self, statement: Statement) -> set[str]:
        """The global names that a statement mentions, be it inside a function."""
        if statement.reads is None:
            codes = list(_nested(statement.code))
            listed = {name for code in codes for name in code.co_names}  # has no local variables
            names = listed & {node.id for node in statement.nodes if isinstance(node, ast.Name)}
            attributes = {node.attr for node in statement.nodes if isinstance(node, ast.Attribute)}
            if names & attributes & self.binders.keys():  # as in `self.lr = lr`; slow but exact
                steps = (step for code in codes for step in dis.get_instructions(code))
                names &= {s.argval for s in steps if s.opname.endswith(("_GLOBAL", "_NAME"))}
            statement.reads = names
        return statement.reads

    @cached_property
    def _providers(self) -> dict[str, list[Statement]]:
        """For each name, the statements that bind it or may change its value when they run."""
        providers = defaultdict(list, {name: [*found] for name, found in self.binders.items()})
        definitions = {
            name: [s for s in found if isinstance(s.node, DEFINITIONS)]
            for name, found in self.binders.items()
        }
        for statement in self.statements:
            if statement.code and isinstance(statement.node, DEFINITIONS):
                # Only its decorators and bases run.
                used, runs = set(statement.code.co_names) - statement.binds, set()
                for name in self._keepers(statement.node):
                    providers[name].append(statement)
            else:
                used, runs = self._reads(statement), {statement}
            runs |= self._reachable(used, definitions)
            if not any(map(_trains, runs)):
                for name in {name for part in runs for name in self._changed_by(part)}:
                    providers[name].append(statement)
        return providers

    def _changed_by(self, statement: Statement) -> Iterator[str]:
        reads = self._reads(statement)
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
                if isinstance(node.func, ast.Attribute):  # as in `function.register(...)`
                    yield from filter(self._is_defined, reads & {root_name(node.func)})
        if reads & _DYNAMIC:
            yield "*"

    def _keepers(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> list[str]:
        """The file's own decorators and classes that see this definition, and may register it."""
        hooks = [*node.decorator_list, *(k.value for k in getattr(node, "keywords", []))]
        if isinstance(node, ast.ClassDef) and self._watches_subclasses:
            hooks += node.bases
        names = (root_name(getattr(hook, "func", hook)) for hook in hooks)
        return [name for name in names if self._is_defined(name) or self._is_mutable(name)]

    @cached_property
    def _watches_subclasses(self) -> bool:
        signs = ("__subclasses__", "__init_subclass__", "metaclass")
        return any(sign in cell for cell in self._cells for sign in signs)

    def _is_defined(self, name: str) -> bool:
        return any(isinstance(s.node, DEFINITIONS) for s in self.binders.get(name, []))

    def _is_mutable(self, name: str) -> bool:
        """Whether the name holds data, rather than a constant, a module or a definition."""
        return any(
            isinstance(s.node, ast.Assign | ast.AnnAssign)
            and not isinstance(s.node.value, ast.Constant | ast.UnaryOp)
            for s in self.binders.get(name, [])
        )


def place(file: str, source: Source, line: int) -> str:
    """Where a line is, as its author sees it."""
    for number, cell in enumerate(source if isinstance(source, list) else [], 1):
        if line <= cell.count("\n") + 1:
            return f"{file}, code cell {number}, line {line}"
        line -= cell.count("\n") + 1
    return f"{file}:{line}"


def root_name(node: ast.AST) -> str:
    """`a` for `a.b[c].d`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _trains(statement: Statement) -> bool:
    """A top-level loop that calls `backward` is an experiment, whatever it touches."""
    return isinstance(statement.node, ast.For | ast.While) and any(
        isinstance(node, ast.Attribute) and node.attr == "backward" for node in statement.nodes
    )


def _nested(code: CodeType | None) -> Iterator[CodeType]:
    if code:
        yield code
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from _nested(constant)
