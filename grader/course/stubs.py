"""What a student starts from.

A stub is made by copying what is safe rather than by cutting out what is not: the lesson, the
imports, what is marked `given`, and the signatures and docstrings of the tasks.
"""

import ast
import re
import textwrap
import tokenize
from collections.abc import Collection
from dataclasses import dataclass

from grader.course.model import Course, Definition, Task, marker
from grader.errors import InputError
from grader.submission.source import source_of

_PART_OF_SIGNATURE = ("staticmethod", "classmethod", "property")
_GIVEN = re.compile(rb"(?m)^@(?:grader\.)?given\b|^\w.*= *(?:grader\.)?given\(")


@dataclass(frozen=True)
class Stub:
    lesson: str  # as a string literal
    imports: str
    definitions: list[tuple[Task | None, str]]  # the tasks, and the given helpers

    @classmethod
    def of(cls, course: Course, file: str, tasks: Collection[Task]) -> "Stub":
        """Make the stub of a file under `solutions/`, with these of its tasks."""
        source, module = str(source_of(course.files[file])), file.removesuffix(".py")
        lines, tree = source.split("\n"), ast.parse(source)
        imports, definitions = "", list[tuple[Task | None, str]]()
        for node in tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom) and not _is_private(node, course):
                gap = "" if lines[node.lineno - 2].strip() else "\n"
                imports += f"{gap}{_text(lines, node)}\n"
            elif isinstance(node, Definition) and marker(node, "task"):
                if (task := course.tasks.get(f"{module}.{node.name}")) and task in tasks:
                    definitions.append((task, _task_stub(lines, node, task)))
            elif isinstance(node, Definition) and (mark := marker(node, "given")):
                others = [f"@{ast.unparse(d)}" for d in node.decorator_list if d is not mark]
                definitions.append((None, "\n".join([*others, _text(lines, node)])))
            elif constant := _given_constant(node):
                definitions.append((None, constant))
        lesson = _text(lines, tree.body[0]) if ast.get_docstring(tree) else ""
        return cls(lesson, imports.strip(), definitions)

    def script(self) -> str:
        top = f"{self.lesson}\n\n{self.imports}".strip()
        return "\n\n\n".join([top, *(text for _, text in self.definitions)]).strip() + "\n"


def is_handed_out(course: Course, file: str) -> bool:
    """Tell whether a script under `solutions/` has a stub: whether it has a task or a `given`."""
    return file.removesuffix(".py") in course.names or bool(_GIVEN.search(course.files[file]))


def _is_private(node: ast.Import | ast.ImportFrom, course: Course) -> bool:
    """Tell whether an import is of the engine, or of a helper file that students do not get."""
    name = getattr(node, "module", None) or node.names[0].name
    path = name.replace(".", "/")
    files = [file for file in course.files if file == f"{path}.py" or file.startswith(f"{path}/")]
    scripts = [file for file in files if file.endswith(".py")]
    return name == "grader" or (
        bool(scripts) and not any(is_handed_out(course, f) for f in scripts)
    )


def _given_constant(node: ast.stmt) -> str:
    """Return `EPS = given(1e-5)` as `EPS = 1e-5`, and any other statement as nothing."""
    match node:
        case (
            ast.Assign(value=ast.Call(call, [value])) | ast.AnnAssign(value=ast.Call(call, [value]))
        ):
            if ast.unparse(call) in ("given", "grader.given"):
                return ast.unparse(type(node)(**{**vars(node), "value": value}))
    return ""


def _task_stub(lines: list[str], node: Definition, task: Task) -> str:
    if not ast.get_docstring(node) or not _text(lines, node.body[0]).endswith('"""'):
        where = f"solutions/{task.module}.py:{node.lineno}"
        raise InputError(f'{where}: {task.name} needs a """docstring""", which is its contract.')
    head = _head(lines, node)
    indent = " " * node.body[0].col_offset
    if shown := [name for name in task.forbid if "._" not in name and ".ops." not in name]:
        rule = f"Off limits, under any name: {', '.join(shown)}."
        rule = textwrap.fill(rule, 100, initial_indent=indent, subsequent_indent=indent)
        head = f'{head[:-3].rstrip()}\n\n{rule}\n{indent}"""'
    if isinstance(node, ast.FunctionDef):
        return f"{head}\n{indent}raise NotImplementedError"
    methods = [
        _method_stub(lines, method)
        for method in node.body
        if isinstance(method, ast.FunctionDef)
        and (not method.name.startswith("_") or method.name.endswith("__"))
    ]
    return "\n\n".join([head, *methods])


def _method_stub(lines: list[str], node: ast.FunctionDef) -> str:
    indent = " " * node.col_offset
    names = [ast.unparse(decorator) for decorator in node.decorator_list]
    kept = [f"{indent}@{name}" for name in names if name in _PART_OF_SIGNATURE]
    return "\n".join([*kept, _head(lines, node), f"{indent * 2}raise NotImplementedError"])


def _head(lines: list[str], node: Definition) -> str:
    """A definition's signature, free of comments, and its docstring."""
    rows, depth = lines[node.lineno - 1 :], 0
    for token in tokenize.generate_tokens(iter([f"{row}\n" for row in rows]).__next__):
        row, column = token.end
        if token.type == tokenize.COMMENT:
            rows[row - 1] = rows[row - 1][: token.start[1]].rstrip()
        elif token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
            if token.string == ":" and not depth:
                break
    written = "\n".join([*rows[: row - 1], rows[row - 1][:column]])
    return f"{written}\n{_text(lines, node.body[0])}" if ast.get_docstring(node) else written


def _text(lines: list[str], node: ast.stmt) -> str:
    """The statement as written, without whatever shares its first or last line."""
    block = [line.encode() for line in lines[node.lineno - 1 : node.end_lineno]]
    block[-1] = block[-1][: node.end_col_offset]
    block[0] = b" " * node.col_offset + block[0][node.col_offset :]
    return b"\n".join(block).decode()
