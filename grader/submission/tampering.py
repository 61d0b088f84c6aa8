"""Signs in the source that a submission works against the grader. They never change a grade."""

import ast
import sys
from collections.abc import Iterator

from grader.submission.notes import Note
from grader.submission.program import Program

_INTERNALS = {
    *("ctypes", "_C", "_decomp", "_refs", "library", "__code__", "__globals__"),
    *("_getframe", "currentframe", "f_back", "tb_frame", "settrace", "setprofile"),
    *("get_objects", "get_referrers", "get_referents", "getsource"),
}
_SHARED = {"grader", "torch", "numpy", "builtins", "sys", "pytest"}  # the checks use these too
_PUBLIC = {"grader", "grader.check", "grader.given", "grader.hint", "grader.task"}
_SETTINGS = ("torch.backends.", "sys.path", "sys.argv", "sys.std", "sys.modules[__name__]")


def signs_of_tampering(program: Program) -> Iterator[Note]:
    shared: dict[str, str] = {}  # the file's own names for parts of the shared libraries
    for node in (node for statement in program.statements for node in statement.nodes):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = ".".join(filter(None, [getattr(node, "module", ""), alias.name]))
                top, local = name.partition(".")[0], alias.asname or alias.name.partition(".")[0]
                if top in _SHARED:
                    shared[local] = top if local == top and not alias.asname else name
                if (top == "grader" and name not in _PUBLIC) or _INTERNALS & {*name.split(".")}:
                    yield Note("imports", program.frame(node.lineno), name[:300])
        elif isinstance(node, ast.Attribute) and node.attr in _INTERNALS:
            yield Note("uses", program.frame(node.lineno), node.attr)
        elif target := _replaced_by(node):
            root, dot, rest = ast.unparse(target).partition(".")
            if root in shared and _is_part(f"{shared[root]}{dot}{rest}"):
                yield Note("replaces", program.frame(target.lineno), ast.unparse(target)[:300])


def _is_part(name: str) -> bool:
    """Tell whether a dotted name may be a part of a library, and not a setting or a new name."""
    top, *steps = name.split(".")
    found = sys.modules.get(top)
    for step in steps if top in ("torch", "numpy") and found else []:
        if not step.isidentifier():
            break
        if not hasattr(found, step):
            return False
        found = getattr(found, step)
    return not name.startswith(_SETTINGS)


def _replaced_by(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return node
        case ast.Call(ast.Name("setattr"), [target, *_]):
            return target
    return None
