"""Marking the solution regions of a file that has none, and cutting hidden tests out of a suite."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from grader.importing.suite import words_in_heads

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def hide_answers(code: str, wanted: Collection[str], private: Collection[str]) -> str:
    """Put all of a file in regions but its imports, and the heads of the `wanted` definitions.

    A wanted variable becomes a blank, unless a head needs its value. Imports of the `private`
    modules are hidden too.
    """
    tree = ast.parse(code)
    if _shares_lines(tree, code.split("\n")):
        tree = ast.parse(code := ast.unparse(tree))
    lines = code.rstrip("\n").split("\n")
    kinds = [" NO PROMPT"] * len(lines)  # of the region that each line is in; "" in a body
    constants = _constants_in_heads(tree, wanted)
    for node in tree.body:
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        is_shown = is_import and {*re.findall(r"\w+", ast.unparse(node))}.isdisjoint(private)
        if is_shown or node in constants:
            kinds[node.lineno - 1 : node.end_lineno] = ["kept"] * _length(node)
        elif isinstance(node, (*_FUNCTIONS, ast.ClassDef)) and node.name in wanted:
            for first, last, kind in _parts(node, lines):
                kinds[first - 1 : last] = [kind] * (last - first + 1)
    marked = []
    for kind, group in groupby(zip(lines, kinds, strict=True), lambda pair: pair[1]):
        block = [line for line, _ in group]
        text = "\n".join(block).strip("\n")
        if kind == "kept" or not text.strip():
            marked += block
        else:
            indent, gap = text[: len(text) - len(text.lstrip())], [""] * (2 * bool(kind))
            marked += [f"{indent}### BEGIN SOLUTION{kind}", text, f"{indent}### END SOLUTION", *gap]
    if blanks := [n for s in tree.body if s not in constants for n in _targets(s) if n in wanted]:
        marked += ['""" # BEGIN PROMPT', *(f"{n} = ..." for n in blanks), '""" # END PROMPT']
    is_marked = any("### BEGIN" in line for line in marked)
    marked += [] if is_marked else ["### BEGIN SOLUTION NO PROMPT", "### END SOLUTION"]
    return "\n".join(marked) + "\n"


def without_tests(code: str, tests: Sequence[ast.FunctionDef]) -> str:
    lines = code.split("\n")
    for node in sorted(tests, key=lambda node: -node.lineno):
        filler = [" " * node.col_offset + "pass"] if node.col_offset else []
        lines[_start(node) - 1 : node.end_lineno] = filler
    return "\n".join(lines)


def _constants_in_heads(tree: ast.Module, wanted: Collection[str]) -> list[ast.stmt]:
    """Return the assignments that the signatures of the `wanted` definitions depend on."""
    words, found = set[str](), []
    for node in reversed(tree.body):
        if is_needed := not words.isdisjoint(_targets(node)):
            found.append(node)
        if is_needed or getattr(node, "name", "") in wanted:
            words |= words_in_heads(node)
    return found


def _targets(node: ast.stmt) -> list[str]:
    return [target.id for target in getattr(node, "targets", []) if isinstance(target, ast.Name)]


def _parts(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, lines: list[str]
) -> Iterator[tuple[int, int, str]]:
    """Yield the ranges of a definition's lines that are kept, and those that are a body."""
    first, end = node.body[0], node.end_lineno or 0
    above = range(_start(first) - 1, node.lineno - 1, -1)
    colon = next(n for n in above if lines[n - 1].strip() and lines[n - 1].strip()[0] != "#")
    yield _start(node), colon, "kept"
    if has_docstring := ast.get_docstring(node) is not None:
        yield first.lineno, first.end_lineno or 0, "kept"
    methods = [part for part in node.body if isinstance(part, _FUNCTIONS)]
    public = [m for m in methods if not m.name.startswith("_") or m.name.endswith("__")]
    if isinstance(node, ast.ClassDef) and public:
        for method in public:
            yield from _parts(method, lines)
    elif (start := (first.end_lineno or 0) + 1 if has_docstring else colon + 1) <= end:
        yield start, end, ""


def _start(node: ast.stmt) -> int:
    return min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])


def _length(node: ast.stmt) -> int:
    return (node.end_lineno or 0) - node.lineno + 1


def _shares_lines(tree: ast.Module, lines: list[str]) -> bool:
    """Tell whether any statement has another, or a signature, before it on its line."""
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    return any(lines[node.lineno - 1].encode()[: node.col_offset].strip() for node in statements)
