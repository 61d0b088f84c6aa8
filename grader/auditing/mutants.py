"""Mechanical mutants of a solution: each changes one operator, constant, call or statement."""

import ast
import copy
from collections.abc import Container, Iterator

from grader.course.tasks import marker

_SWAPS: dict[type, type] = {
    **{ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult},
    **{ast.FloorDiv: ast.Mult, ast.Mod: ast.FloorDiv, ast.Pow: ast.Mult, ast.MatMult: ast.Mult},
    **{ast.BitAnd: ast.BitOr, ast.BitOr: ast.BitAnd, ast.And: ast.Or, ast.Or: ast.And},
    **{ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt},
    **{ast.Eq: ast.NotEq, ast.NotEq: ast.Eq, ast.Is: ast.IsNot, ast.IsNot: ast.Is},
    **{ast.In: ast.NotIn, ast.NotIn: ast.In},
}
_DROPPED_METHODS = {"detach", "clone", "copy", "to", "cpu", "abs", "sqrt"}
_DROPPED_KEYWORDS = {"dim", "axis", "dtype", "device", "generator", "alpha", "value"}
_DROPPED_STATEMENTS = (ast.Expr, ast.Assign, ast.AugAssign, ast.Raise, ast.Break, ast.Continue)
_NOT_BEHAVIOUR = ("annotation", "returns", "exc", "bases")  # types, and the text of errors

Node = ast.expr | ast.stmt


def mutants(source: str, spared: Container[int] = ()) -> Iterator[tuple[str, str]]:
    """Each mutant's source, under a name that survives edits elsewhere: `old => new in line`."""
    lines = source.split("\n")
    tree = ast.parse(source)
    for parent, field, index, node in list(_places(tree)):
        for change in _changes(node) if node.lineno not in spared else ():
            siblings = getattr(parent, field)
            setattr(parent, field, _replaced(siblings, index, change))
            mutated = ast.unparse(ast.fix_missing_locations(tree))
            setattr(parent, field, siblings)
            old, new = _first_line(node), _first_line(change) if change else "(dropped)"
            line = lines[node.lineno - 1].strip()
            context = "" if isinstance(node, ast.stmt) else f" in {line}"
            yield f"{old} => {new}{context}", mutated


def _places(parent: ast.AST) -> Iterator[tuple[ast.AST, str, int | None, Node]]:
    for field, value in ast.iter_fields(parent):
        children = enumerate(value) if isinstance(value, list) else [(None, value)]
        for index, node in children if field not in _NOT_BEHAVIOUR else []:
            if isinstance(node, ast.stmt) and (marker(node, "given") or _is_text(node)):
                continue
            if isinstance(node, Node):
                yield parent, field, index, node
            if isinstance(node, ast.AST):
                yield from _places(node)


def _changes(node: Node) -> Iterator[Node | None]:
    """What to put in the node's place. None drops a statement."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op) if type(op) in _SWAPS:
            yield _with(node, op=_SWAPS[type(op)]())
        case ast.Compare(ops=ops):
            for index, comparison in enumerate(ops):
                yield _with(node, ops=_replaced(ops, index, _SWAPS[type(comparison)]()))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield ast.Constant(value + 1)
            yield ast.Constant(value - 1)
        case ast.Constant(value=float(value)):
            yield ast.Constant(value / 2 or 0.5)
        case ast.Call(func=function, keywords=keywords):
            if isinstance(function, ast.Attribute) and function.attr in _DROPPED_METHODS:
                yield function.value
            for keyword in keywords:
                if keyword.arg in _DROPPED_KEYWORDS:
                    yield _with(node, keywords=[k for k in keywords if k is not keyword])
        case ast.If() | ast.IfExp():
            yield _with(node, test=ast.Constant(True))
            yield _with(node, test=ast.Constant(False))
        case ast.With(items=[item], body=body) if "grad" in ast.unparse(item):
            yield ast.If(ast.Constant(True), body, [])
        case ast.FunctionDef(decorator_list=[decorator]) if "grad" in ast.unparse(decorator):
            yield _with(node, decorator_list=[])
    if isinstance(node, _DROPPED_STATEMENTS):
        yield None


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _with(node: Node, **fields: object) -> Node:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _replaced(old: object, index: int | None, new: ast.AST | None) -> object:
    if index is None or not isinstance(old, list):
        return new
    return [*old[:index], new or ast.Pass(), *old[index + 1 :]]


def _first_line(node: Node) -> str:
    return ast.unparse(node).partition("\n")[0]
