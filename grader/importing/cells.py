"""What importing a notebook takes, whether it was written for nbgrader or for otter."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat

from grader.course.regions import has_regions, without_regions
from grader.errors import InputError
from grader.importing.draft import DraftTask, literal
from grader.submission.statements import Statement, split

Cell = Any  # one of nbformat's


def read_notebook(path: Path) -> Any:
    try:
        notebook = nbformat.reads(path.read_text("utf-8-sig"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook that can be read: {error}") from None
    if (language := notebook.metadata.get("kernelspec", {}).get("language", "python")) != "python":
        raise InputError(f"{path} is in {language}. Only Python can be graded.")
    return notebook


def saved(notebook: Any, cells: list[Cell]) -> bytes:
    for number, cell in enumerate(cells):
        cell["id"] = f"cell-{number}"
    notebook.update(cells=cells, nbformat_minor=max(5, notebook.nbformat_minor))
    return f"{nbformat.writes(notebook)}\n".encode()


def file_name(path: Path) -> str:
    return f"{path.stem.replace('.', '_')}.ipynb"


def hide_whole(cell: Cell, option: str = "") -> None:
    """Make all of a cell a solution region, unless it has some of its own."""
    if not has_regions(cell.source):
        edge = "### {} SOLUTION{}" if cell.cell_type == "code" else "<!-- {} SOLUTION{} -->"
        cell.source = f"{edge.format('BEGIN', option)}\n{cell.source}\n{edge.format('END', '')}"


def answer_cell() -> Cell:
    """Return a cell for the answer to a question that has none."""
    hide_whole(cell := nbformat.v4.new_markdown_cell(""))
    return cell


def mark_question(cell: Cell, name: str, points: float) -> None:
    words = (
        f"question {re.sub(r'[^A-Za-z0-9_-]', '_', name)}: {points:g} point{'s' * (points != 1)}"
    )
    if points and cell.cell_type == "code":
        cell.source = f"{cell.source}\n# {words}"  # a cell magic must stay on the first line
    elif points:
        cell.source = f"<!-- {words} -->\n{cell.source}"


def check_cell(task: DraftTask) -> Cell:
    """Return the cell that checks a task, which also says where its tests belong."""
    call = f'grader.check("{Path(task.file).stem}.{task.label}")'
    return nbformat.v4.new_code_cell(f"import grader\n\n{call}")


def name_of_answer(answers: Sequence[Cell], above: Sequence[Cell], tests: str) -> str:
    """Choose the name by which an answer is found, preferring one that its tests read."""
    stubs, own_names = {s.syntax for s in _statements(above, True)}, _bound_first(tests)
    read = set(re.findall(r"\w+", tests)) - own_names
    own = [s for s in _statements(answers) if s.syntax not in stubs and not s.is_import]
    variables = [s for s in _statements(above) if isinstance(s.node, ast.Assign | ast.AnnAssign)]
    choices = [(own, read), (variables, read), (own, None), (_statements(above), None)]
    for statements, wanted in choices:  # an answer may only change a variable that it was given
        for statement in sorted(statements, key=lambda s: (s.defines, s.line), reverse=True):
            if names := sorted(
                statement.binds & (statement.binds if wanted is None else wanted) - {"*"}
            ):
                return names[0]
    raise InputError(f"This test follows no answer that defines anything:\n{tests[:300]}")


def _bound_first(code: str) -> set[str]:
    """Return the names that some code binds before it reads them."""
    read, bound = set[str](), set[str]()
    for statement in split([code], ""):
        read |= statement.globals - statement.binds - bound
        if isinstance(statement.node, ast.Assign | ast.AugAssign):
            read |= {getattr(node, "id", "") for node in ast.walk(statement.node.value)} - bound
        bound |= statement.binds - read
    return bound


def call_of(code: str, above: Sequence[Cell], **options: object) -> str:
    """Write the call of `run_cell` for a test, with the imports and helpers that it was given."""
    options = {name: value for name, value in options.items() if value not in ("", None)}
    arguments = [literal(code), *(f"{name}={value!r}" for name, value in options.items())]
    if given := _given_to(code, above):
        arguments.append(f"given={literal(given)}")
    return "run_cell(\n" + "".join(f"        {argument},\n" for argument in arguments) + "    )"


def _given_to(code: str, above: Sequence[Cell]) -> str:
    """Return the imports, and the functions that a test only calls, which need no answer."""
    stubs, own = {s.syntax for s in _statements(above, True)}, split([code], "")
    latest = {name: s for s in _statements(above) for name in s.binds}
    nodes = [node for statement in own for node in statement.nodes]
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    held = {node.id for node in nodes if isinstance(node, ast.Name) and node not in callees}
    names, kept = sorted({name for s in own for name in s.globals}), set()
    for name in names:
        if (found := latest.get(name)) and found.syntax in stubs and name != "grader":
            is_helper = isinstance(found.node, ast.FunctionDef) and not found.node.decorator_list
            is_pure = not any(isinstance(node, ast.Global) for node in found.nodes)
            if found.is_import or (is_helper and is_pure and name not in held):
                kept.add(found)
                names += sorted(found.globals - {*names})
    return "\n".join(ast.unparse(s.nodes[0]) for s in sorted(kept, key=lambda s: s.line))


def _statements(cells: Sequence[Cell], as_handed_out: bool = False) -> list[Statement]:
    texts = [cell.source for cell in cells if cell.cell_type == "code"]
    if as_handed_out:
        texts = [without_regions(text, f"The cell that begins {text[:60]!r}") for text in texts]
    return split(texts, "")
