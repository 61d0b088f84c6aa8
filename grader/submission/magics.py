"""IPython's syntax, in notebooks and in the scripts that are exported from them."""

import ast
import re
from unittest.mock import Mock

_MAYBE_IPYTHON = re.compile(r"\A\s*\n?[ \t]+\S|^\s*(?:[%!?]|>>> )|=\s*[%!]|\?\s*$", re.MULTILINE)
_RUN_PYTHON = ("time", "capture", "prun", "writefile")  # magics whose body is the student's code


def to_python(source: str) -> str:
    """Rewrite magics as the calls that IPython makes of them, each on its own line."""
    if not _MAYBE_IPYTHON.search(source):  # importing IPython takes longer than grading
        return source
    from IPython.core.inputtransformer2 import TransformerManager

    blank = re.match(r"(?:[ \t]*\n)*", source)
    assert blank
    try:
        return blank[0] + str(TransformerManager().transform_cell(source))
    except (SyntaxError, RuntimeError):
        return source


def magic_of(node: ast.AST | None) -> ast.Call | None:
    """The statement's `get_ipython().something(...)`, if that is all it is."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")))) as call):
            return call
    return None


def python_under(node: ast.stmt) -> str | None:
    """The code that a magic such as `%%time` wraps, with a blank line for a cell magic's own."""
    match magic_of(node):
        case ast.Call(args=[ast.Constant(name), _, ast.Constant(str(body))]) if name in _RUN_PYTHON:
            return f"\n{body}"
        case ast.Call(args=[ast.Constant("time"), ast.Constant(str(line))]):
            return line
    return None


get_ipython = Mock  # for magics inside functions, which then do nothing
