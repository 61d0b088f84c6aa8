"""Finding a pytest suite's tests, and which of a project's definitions each one uses."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePosixPath

HIDDEN_PATH = re.compile(r"(?i)(?:^|[/_])(?:hidden|private)(?:[/_.]|$)")
_HIDDEN_MARK = re.compile(r"\.(?:hidden|private)\b|visibility\(.(?:hidden|after_)")
_POINTS = re.compile(r"\b(?:weight|points|score|max_score)\((\d+\.?\d*)\)")

Definition = tuple[str, str]  # a file, and a name in it
Trees = dict[str, ast.Module]


@dataclass
class Test:
    id: str
    node: ast.FunctionDef
    marks: str  # its decorators, and those of its class and its file
    uses: list[Definition]

    @property
    def is_hidden(self) -> bool:
        file = self.id.partition("::")[0]
        return bool(HIDDEN_PATH.search(file) or _HIDDEN_MARK.search(self.marks))

    @property
    def points(self) -> float:
        return float(stated[1]) if (stated := _POINTS.search(self.marks)) else 1

    @property
    def description(self) -> str:
        """What students read. The docstring of a hidden test may give it away."""
        summary = (ast.get_docstring(self.node) or "").partition("\n\n")[0]
        if self.is_hidden:
            return self.node.name
        return summary if 0 < len(summary) < 200 else self.id


def is_of_suite(name: str) -> bool:
    """Adapters lie among the tests, but are the student's to write."""
    path = PurePosixPath(name)
    is_inside = not {"test", "tests"}.isdisjoint(path.parts) and not path.match("adapter*.py")
    return is_inside or _has_tests(name) or path.name == "conftest.py"


def tests_in(trees: Trees) -> Iterator[Test]:
    code = {name: tree for name, tree in trees.items() if not is_of_suite(name)}
    shared = [tree for name, tree in trees.items() if is_of_suite(name) and not _has_tests(name)]
    for file in filter(_has_tests, trees):
        modules = [*shared, trees[file]]
        imported = {word: found for tree in modules for word, found in _imported(tree, code)}
        helpers = {name: node for tree in modules for node in tree.body for name in _bound(node)}
        marked = [node for node in trees[file].body if "pytestmark" in _bound(node)]
        for top in trees[file].body:
            members = top.body if isinstance(top, ast.ClassDef) and _is_test_class(top) else [top]
            own = [m for m in members if isinstance(m, ast.FunctionDef) and m.name[:4] == "test"]
            for node in own:
                words = _words([node, *(member for member in members if member not in own)])
                for helper in (helpers[word] for word in words if word in helpers):
                    words += [word for word in _words([helper]) if word not in words]
                path = dict.fromkeys([file, *_bound(top), node.name])
                marks = [*node.decorator_list, *getattr(top, "decorator_list", []), *marked]
                uses = dict.fromkeys(imported[word] for word in words if word in imported)
                yield Test("::".join(path), node, " ".join(map(ast.unparse, marks)), [*uses])


def reached_from(start: Sequence[Definition], code: Trees) -> list[Definition]:
    """List these definitions, and all that they may use in turn."""
    nodes = _definitions(code)
    found = list(start)
    for definition in found:
        words = set(_words([nodes[definition]]))
        found += [other for other in nodes if other[1] in words and other not in found]
    return found


def needed_to_import(wanted: Collection[Definition], trees: Trees) -> set[Definition]:
    """Add the definitions that the heads of these mention, or that a file imports by name."""
    code = {name: tree for name, tree in trees.items() if not is_of_suite(name)}
    nodes = _definitions(code)
    shown = {file for file, _ in wanted} | {f for f in trees if f not in code or "__init__" in f}
    imports = (n for file in shown for n in ast.walk(trees[file]) if isinstance(n, ast.ImportFrom))
    names = {alias.name for node in imports for alias in node.names}
    found = [*wanted, *(other for other in nodes if other[1] in names and other[0] in shown)]
    for definition in found:
        words = words_in_heads(nodes[definition])
        found += [d for d in nodes if d[1] in words and d[0] in shown and d not in found]
    return set(found)


def words_in_heads(node: ast.stmt) -> set[str]:
    return set(_words(list(_heads(node))))


def _definitions(code: Trees) -> dict[Definition, ast.stmt]:
    return {
        (file, name): node for file in code for node in code[file].body for name in _bound(node)
    }


def _heads(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the parts of a statement that are evaluated when its file is imported."""
    if isinstance(node, ast.ClassDef):
        methods = (part for part in node.body if isinstance(part, ast.FunctionDef))
        yield from (*node.bases, *node.decorator_list, *chain(*map(_heads, methods)))
    elif isinstance(node, ast.FunctionDef):
        yield from filter(None, [*node.decorator_list, *node.args.defaults, node.returns])
        arguments = (part for part in ast.walk(node.args) if isinstance(part, ast.arg))
        yield from filter(None, [*node.args.kw_defaults, *(part.annotation for part in arguments)])
    else:
        yield node


def _has_tests(name: str) -> bool:
    return PurePosixPath(name).match("test_*.py") or name.endswith("_test.py")


def _is_test_class(node: ast.ClassDef) -> bool:
    return node.name.startswith("Test") or any("Test" in ast.unparse(base) for base in node.bases)


def _bound(node: ast.stmt) -> list[str]:
    return [node.name] if hasattr(node, "name") else _words(getattr(node, "targets", []))


def _words(nodes: Sequence[ast.AST]) -> list[str]:
    """List the names, attributes and parameters in some code. A parameter may be a fixture."""
    parts = (part for node in nodes for part in ast.walk(node))
    found = (getattr(part, field, "") for part in parts for field in ("id", "attr", "arg"))
    return list(dict.fromkeys(filter(None, found)))


def _imported(tree: ast.Module, code: Trees) -> Iterator[tuple[str, Definition]]:
    """Yield the project's definitions that a file of the suite can reach, each after its word."""
    for node in (n for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)):
        module = getattr(node, "module", "") or ""
        for alias in node.names:
            inside = _defined_in(f"{module}.{alias.name}".strip(".*"), code)
            yield from ((name, (file, name)) for name, file in inside.items())
            if file := _defined_in(module, code).get(alias.name, ""):
                yield alias.asname or alias.name, (file, alias.name)


def _defined_in(module: str, code: Trees) -> dict[str, str]:
    """Return the functions and classes of a module or a package, each with its file."""
    inside = re.compile(rf"(?:^|/){re.escape(module.replace('.', '/'))}(?:/|\.py$)")
    files = sorted((file for file in code if module and inside.search(file)), key=len, reverse=True)
    nodes = ((node, file) for file in files for node in code[file].body)
    return {n.name: file for n, file in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
