"""Splitting a student's file into top-level statements, each of which can fail on its own."""

import __future__

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

_STARTS_STATEMENT = re.compile(r"(?!(?:else|elif|except|finally)\b)[\w@\"']")
_DEFINES = re.compile(r"^(?:(?:async\s+)?def\s+|class\s+|(?=\w+\s*[:=]))(\w+)", re.MULTILINE)
_RUNS_ON = ("was never closed", "unterminated triple-quoted", "unexpected EOF")


@dataclass(eq=False)
class Statement:
    """Either compiled `code`, or the `error` that kept it from compiling."""

    line: int
    binds: set[str]
    code: CodeType | None = None
    error: SyntaxError | None = None
    nodes: list[ast.AST] = field(default_factory=list)  # the statement, then all that is in it

    @property
    def node(self) -> ast.AST | None:
        return self.nodes[0] if self.nodes else None

    @property
    def is_stub(self) -> bool:
        """Whether it is a definition in which every function does nothing but raise."""
        functions = [node for node in self.nodes if isinstance(node, ast.FunctionDef)]
        bodies = [f.body[1:] if ast.get_docstring(f, clean=False) else f.body for f in functions]
        return bool(bodies) and all(
            len(body) == 1
            and isinstance(body[0], ast.Raise)
            and "NotImplementedError" in ast.unparse(body[0])
            for body in bodies
        )


def split(source: str, file: str) -> list[Statement]:
    """`source` has universal newlines."""
    try:
        blocks: list[ast.Module | Statement] = [_parse(source, file)]
    except SyntaxError:
        blocks = list(_parse_by_block(source.split("\n"), file))
    statements, flags = [], 0
    for block in blocks:
        if isinstance(block, Statement):
            statements.append(block)
            continue
        for node in block.body:
            if isinstance(node, ast.ImportFrom) and node.module == "__future__":
                flags = __future__.annotations.compiler_flag
            statements += [_compile(part, file, flags) for part in _one_import_each(node)]
    return statements


def _parse(source: str, file: str) -> ast.Module:
    try:
        return ast.parse(source, file)
    except (MemoryError, RecursionError):
        line = len(source) - len(source.lstrip("\n")) + 1
        raise SyntaxError("the code is nested too deeply", (file, line, 1, "")) from None


def _parse_by_block(lines: list[str], file: str) -> Iterator[ast.Module | Statement]:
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
                yield _parse("\n" * start + "\n".join(lines[start : cuts[last]]) + "\n", file)
                piece, errors = last, []
                break
            except SyntaxError as error:
                errors.append(error)
                if not any(words in error.msg for words in _RUNS_ON):
                    break
        if errors:
            piece += 1
            named = _DEFINES.search("\n".join(lines[start : cuts[piece]]))
            yield Statement(start + 1, {named[1]} if named else set(), error=errors[0])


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
        too_deep = SyntaxError("the code is nested too deeply", (file, node.lineno, 1, ""))
        return Statement(node.lineno, binds, error=too_deep)
    return Statement(node.lineno, binds & {*code.co_names, "*"}, code, nodes=nodes)


def _bound_names(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, (*DEFINITIONS, ast.MatchAs)) and node.name:
            yield node.name
