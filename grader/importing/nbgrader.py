"""Reading an assignment of nbgrader's, whose cells say in their metadata what they are."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from grader.course.layout import files_under
from grader.course.regions import without_regions
from grader.errors import InputError
from grader.importing import cells
from grader.importing.cells import Cell
from grader.importing.draft import Draft, DraftCheck, DraftTask, identifier, unique

_HIDDEN_EDGE = re.compile(r"(?im)^.*#+ *(?:BEGIN|END) HIDDEN TESTS.*\n?")
_AUTOTEST = re.compile(r"(?m)^\s*#+ *(?:HASHED )?AUTOTEST\b")


def is_source(data: bytes) -> bool:
    return b'"nbgrader"' in data and b'"grade_id"' in data


def read(folder: Path, notebooks: Sequence[Path]) -> Draft:
    """Everything beside the notebooks is handed out, and replaces a student's copy."""
    files = {n: data for n, data in files_under(folder).items() if folder / n not in notebooks}
    others = [name for name in files if not is_source(files[name])]
    draft = Draft(folder.name, {name: files[name] for name in others}, locked=others)
    for path in notebooks:
        notebook, file = cells.read_notebook(path), cells.file_name(path)
        draft.files[file] = cells.saved(notebook, _convert(notebook.cells, file, draft))
        draft.given.append(file)
    return draft


def _convert(old: list[Cell], file: str, draft: Draft) -> list[Cell]:
    new, answers, task = list[Cell](), list[Cell](), None
    last_tests: dict[int, DraftTask] = {}  # by position in `new`
    for cell in old:
        role, is_code = cell.metadata.get("nbgrader", {}), cell.cell_type == "code"
        name, points = str(role.get("grade_id", "")), float(role.get("points") or 0)
        if is_code and _AUTOTEST.search(cell.source):
            fix = (
                "Run `nbgrader generate_assignment --source_with_tests`, and import what it writes"
            )
            raise InputError(f"{file} has AUTOTEST lines, which are not tests yet. {fix}.")
        new.append(cell)
        if role.get("task"):
            new.append(answer := cells.answer_cell())
            cells.mark_question(answer, name, points)
        elif role.get("solution"):
            cells.hide_whole(cell)
            cells.mark_question(cell, name, points if role.get("grade") else 0)
            if is_code and not role.get("grade"):
                answers, task = [*([] if task else answers), cell], None
        elif role.get("grade") and is_code:
            if not task:
                task = _task(file, answers, new[:-1], cell.source, draft)
            task.checks += _checks(cell.source, name, points, new[:-1], draft)
            last_tests = {n: t for n, t in last_tests.items() if t is not task} | {len(new): task}
    for position, task in sorted(last_tests.items(), reverse=True):
        if task.points and not all(check.hidden for check in task.checks):
            new.insert(position, cells.check_cell(task))
    return new


def _task(file: str, answers: list[Cell], above: list[Cell], test: str, draft: Draft) -> DraftTask:
    name = cells.name_of_answer(answers, above, test)
    label = str(answers[-1].metadata.nbgrader.get("grade_id", "")) if answers else ""
    label = name if not label or re.fullmatch(r"cell-[0-9a-f]+", label) else label
    taken = [task.label for task in draft.tasks if task.file == file]
    draft.tasks.append(DraftTask(file, unique(label, taken), name))
    return draft.tasks[-1]


def _checks(code: str, at: str, points: float, above: list[Cell], draft: Draft) -> list[DraftCheck]:
    """A cell earns its points whole. If a part is hidden, the rest is a check that earns none."""
    public, whole = without_regions(code, f"The cell {at}"), _HIDDEN_EDGE.sub("", code)
    taken = [check.name for task in draft.tasks for check in task.checks]
    name, words, has_public = unique(identifier(at), taken), f"The tests of {at}", True
    with suppress(SyntaxError):
        tree = ast.parse(public)
        words = (ast.get_docstring(tree) or words).partition("\n\n")[0]
        has_public = len(tree.body) > bool(ast.get_docstring(tree))
    if whole == code:
        return [DraftCheck(name, words, False, points, [cells.call_of(code, above, at=at)])]
    hidden = DraftCheck(name, words, True, points, [cells.call_of(whole, above, at=at)])
    shown = DraftCheck(name, words, False, 0, [cells.call_of(public, above, at=at)])
    return [shown, hidden] if has_public else [hidden]
