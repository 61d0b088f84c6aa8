"""An author's own notebook, as students get it."""

import json
import re
from collections.abc import Sequence
from typing import Any

from grader.course.regions import without_regions
from grader.course.stubs import without_markers
from grader.course.tasks import Task
from grader.errors import InputError
from grader.submission.program import Program
from grader.submission.source import text_of

Cell = dict[str, Any]


def handed_out(data: bytes, where: str, marks: Sequence[str], tasks: Sequence[Task]) -> bytes:
    """Return a notebook without its regions and outputs, and with a check cell for each task."""
    notebook, program = json.loads(data.decode("utf-8-sig")), Program(where, data)
    if "cells" not in notebook:
        raise InputError(f"{where} is in an old format. Open it in Jupyter, and save it.")
    unchecked = [t for t in tasks if not (t.written or t.label or f'"{t.id}"' in program.text)]
    cells, code_cells = list[Cell](), 0
    for number, cell in enumerate(notebook["cells"], 1):
        cells.append(_without_answers(cell, f"{where}, cell {number}", marks))
        if cell["cell_type"] == "code":
            due = (t for t in unchecked if program.binders(t.name)[-1].cell == code_cells)
            cells += [_check_cell(task, has_id="id" in cell) for task in due]
            code_cells += 1
    notebook.get("metadata", {}).pop("widgets", None)  # they keep outputs too
    return f"{json.dumps(notebook | {'cells': cells}, indent=1)}\n".encode()


def _without_answers(cell: Cell, where: str, marks: Sequence[str]) -> Cell:
    is_code = cell["cell_type"] == "code"
    text = without_regions(text_of("".join(cell["source"])), where, marks, prose=not is_code)
    if is_code:
        lines = without_markers(text, where).splitlines(keepends=True)
        return cell | {"source": lines, "outputs": [], "execution_count": None}
    shown = {n: v for n, v in cell.pop("attachments", {}).items() if f"attachment:{n}" in text}
    return (
        cell
        | {"source": text.splitlines(keepends=True)}
        | ({"attachments": shown} if shown else {})
    )


def _check_cell(task: Task, *, has_id: bool) -> Cell:
    cell: Cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    name = {"id": re.sub(r"[^a-zA-Z0-9]", "-", f"check-{task.title}")[:64]} if has_id else {}
    return cell | name | {"source": f'import grader\n\ngrader.check("{task.id}")'}
