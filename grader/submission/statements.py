"""Splitting a student's code into top-level statements, each of which can fail on its own."""

import __future__

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType

from grader.submission import magics

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

_STARTS_STATEMENT = re.compile(r"(?!(?:else|elif|except|finally)\b)[\w@\"']")
_DEFINES = re.compile(r"^(?:(?:async\s+)?def\s+|class\s+|(?=\w+\s*[:=]))(\w+)", re.MULTILINE)
_RUNS_ON = ("was never closed", "unterminated triple-quoted", "unexpected EOF")
_TOO_DEEP = "the code is nested too deeply"


@dataclass(eq=False)
class Statement:
    """Either compiled `code`, or the `error` that kept it from compiling."""

    line: int
    binds: set[str]
    code: CodeType | None = None
    error: SyntaxError | None = None
    nodes: list[ast.AST] = field(default_factory=list)  # the statement, then all that is in it
    reads: set[str] | None = None  # its global names, once a Program has needed them

    @property
    def node(self) -> ast.AST | None:
        return self.nodes[0] if self.nodes else None

    @property
    def is_stub(self) -> bool:
        """Whether it is a definition in which every function does nothing but raise."""
        parts = self.node.body if isinstance(self.node, ast.ClassDef) else self.nodes[:1]
        functions = [node for node in parts if isinstance(node, ast.FunctionDef)]
        bodies = [f.body[1:] if ast.get_docstring(f, clean=False) else f.body for f in functions]
        return bool(bodies) and all(
            len(body) == 1
            and isinstance(body[0], ast.Raise)
            and "NotImplementedError" in ast.unparse(body[0])
            for body in bodies
        )


def split(cells: Sequence[str], file: str) -> list[Statement]:
    """Lines count on from cell to cell. A script is one cell. Line ends are `\\n`."""
    statements, flags, offset = [], 0, 0
    for cell in cells:
        for found in _parse_cell(cell, offset):
            if isinstance(found, Statement):
                statements.append(found)
                continue
            if isinstance(found, ast.ImportFrom) and found.module == "__future__":
                flags = __future__.annotations.compiler_flag
            statements += [_compile(part, file, flags) for part in _one_import_each(found)]
        offset += cell.count("\n") + 1
    return statements


def _parse_cell(source: str, offset: int) -> Iterator[ast.stmt | Statement]:
    try:
        found: Sequence[ast.stmt | Statement] = _parse(source, offset)
    except SyntaxError:
        found = list(_parse_by_block(magics.to_python(source).split("\n"), offset))
    for node in found:
        if isinstance(node, ast.stmt) and (code := magics.python_under(node)) is not None:
            yield from _parse_cell(code, node.lineno - 1)
        else:
            yield node


def _parse(source: str, offset: int) -> list[ast.stmt]:
    try:
        return ast.parse("\n" * offset + source, "<cell>").body
    except (MemoryError, RecursionError):
        raise SyntaxError(_TOO_DEEP, ("", offset + 1, 1, "")) from None


def _parse_by_block(lines: list[str], offset: int) -> Iterator[ast.stmt | Statement]:
    """Cut at unindented lines, and parse the shortest run of pieces that is whole."""
    starts, decorated = [0], False
    for number, line in enumerate(lines):
        if _STARTS_STATEMENT.match(line):
            if number and not decorated:
                starts.append(number)
            decorated = line.startswith("@")
    cuts = [*starts, len(lines)]
    piece = 0
    while piece < len(starts):
        start, errors = cuts[piece], list[SyntaxError]()
        for last in range(piece + 1, len(cuts)):
            try:
                yield from _parse("\n".join(lines[start : cuts[last]]) + "\n", offset + start)
                piece, errors = last, []
                break
            except SyntaxError as error:
                errors.append(error)
                if not any(words in error.msg for words in _RUNS_ON):
                    break
        if errors:
            piece += 1
            named = _DEFINES.search("\n".join(lines[start : cuts[piece]]))
            yield Statement(offset + start + 1, {named[1]} if named else set(), error=errors[0])


def _one_import_each(node: ast.stmt) -> list[ast.stmt]:
    """`import missing, torch` must still bring in torch."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [type(node)(**{**vars(node), "names": [name]}) for name in node.names]
    return [node]


def _compile(node: ast.stmt, file: str, flags: int) -> Statement:
    nodes = list(ast.walk(node))
    binds = {node.name} if isinstance(node, DEFINITIONS) else set(_bound_names(nodes))
    try:
        code = compile(ast.Module([node], []), file, "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        return Statement(node.lineno, binds, error=error)
    except RecursionError:
        return Statement(node.lineno, binds, error=SyntaxError(_TOO_DEEP))
    return Statement(node.lineno, binds & {*code.co_names, "*"}, code, nodes=nodes)


def _bound_names(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, (*DEFINITIONS, ast.MatchAs)) and node.name:
            yield node.name
