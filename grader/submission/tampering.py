"""Signs in the source that a submission works against the grader. They never change a grade."""

import ast
from collections.abc import Iterator

from grader.submission.program import Program, root_name

_MODULES = {"ctypes", "gc", "grader", "inspect", "socket", "subprocess"}
_ATTRIBUTES = {
    *("_C", "_decomp", "_refs", "library", "__code__", "__globals__"),
    *("_getframe", "f_back", "tb_frame", "settrace", "setprofile"),
}
_MARKERS = {"grader", "grader.check", "grader.given", "grader.task"}  # its public face
_SHARED = {"grader", "torch", "numpy", "builtins", "sys", "pytest"}


def signs_of_tampering(program: Program) -> Iterator[str]:
    shared = set()  # the file's own names for the libraries that the checks use too
    for statement in program.statements:
        for node in statement.nodes:
            sign = ""
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name = ".".join(filter(None, [getattr(node, "module", ""), alias.name]))
                    top, *rest = name.split(".")
                    if top in _SHARED:
                        shared.add(alias.asname or alias.name.partition(".")[0])
                    if (top in _MODULES and name not in _MARKERS) or _ATTRIBUTES & {*rest}:
                        sign = f"imports {name}"
            elif isinstance(node, ast.Attribute):
                if node.attr in _ATTRIBUTES:
                    sign = f"uses {node.attr}"
                elif not isinstance(node.ctx, ast.Load) and root_name(node) in shared:
                    sign = f"replaces {ast.unparse(node)}"
            elif isinstance(node, ast.Call) and root_name(node.func) == "setattr":
                changed = shared.intersection(map(root_name, node.args[:1]))
                sign = f"changes {ast.unparse(node.args[0])}" if changed else ""
            if sign:
                yield f"{program.place(getattr(node, 'lineno', 0))} {sign}"
