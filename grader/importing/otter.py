"""Reading a master notebook of otter's, in which raw cells open and close each question's parts."""

import ast
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import yaml

from grader.course.model import files_under
from grader.errors import InputError
from grader.importing import cells
from grader.importing.cells import Cell
from grader.importing.draft import Draft, DraftCheck, DraftTask, identifier, unique
from grader.submission.magics import to_python
from grader.submission.notebooks import plain_numbers

_EDGE = re.compile(
    r"(?i)# *(ASSIGNMENT CONFIG|(BEGIN|END) (QUESTION|PROMPT|SOLUTION|TESTS)) *(\n|$)"
)
_TEST_CONFIG = re.compile(
    r"""(?is)\s*["']{3} *# BEGIN TEST CONFIG(.*?)["']{3};? *# END TEST CONFIG *"""
)
_COMMENT = r"(?i)\s*#+ *{} *(#* *\n|$)"

Config = dict[str, Any]


def is_source(data: bytes) -> bool:
    return b'"# BEGIN QUESTION' in data


def read(path: Path) -> Draft:
    notebook, draft = cells.read_notebook(path), Draft(path.stem)
    file, new = cells.file_name(path), list[Cell]()
    assignment, question, part, parts = Config(), Config(), "", defaultdict[str, list[Cell]](list)
    for cell in notebook.cells:
        text = _boundary(cell)
        if not (edge := _EDGE.match(text)):
            if not re.match(_COMMENT.format("IGNORE"), cell.source):
                parts[part].append(cell)
                new += [] if part == "TESTS" else [cell]
        elif not edge[2]:
            assignment = _config(text, path)
            if shared := assignment.get("config_file"):
                assignment = (
                    _config((path.parent / shared).read_text("utf-8-sig"), path) | assignment
                )
        elif edge[3].upper() != "QUESTION":
            part = edge[3].upper() if edge[2].upper() == "BEGIN" else ""
        elif edge[2].upper() == "BEGIN":
            question, parts = _config(text, path), defaultdict(list)
        else:
            new += _question(question, parts, assignment, new, file, draft)
            question = {}
    if question or part:
        raise InputError(f"{path}: a question or one of its parts is opened and never closed.")
    _take_files(assignment, path.parent, draft)
    draft.files[file], draft.title = (
        cells.saved(notebook, new),
        str(assignment.get("name", path.stem)),
    )
    return draft


def _boundary(cell: Cell) -> str:
    """Return a raw cell's text, or that of a Markdown cell which stands in for one."""
    fenced = re.fullmatch(r"(?s)\s*```otter\s*\n(.*)```\s*", cell.source)
    return str(cell.source.lstrip() if cell.cell_type == "raw" else fenced[1] if fenced else "")


def _config(text: str, path: Path | str) -> Config:
    try:
        return dict(yaml.safe_load(text) or {})
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{path} has settings that are not YAML: {error}") from None


def _take_files(assignment: Config, folder: Path, draft: Draft) -> None:
    for name in assignment.get("files") or []:
        if not (folder / name).exists() or not (folder / name).resolve().is_relative_to(folder):
            raise InputError(f"The assignment's file {name} is not in {folder}.")
        found = files_under(folder, name) or {Path(name).as_posix(): (folder / name).read_bytes()}
        draft.files |= found
        draft.given.append(Path(name).as_posix())
    needs = assignment.get("requirements") or []
    draft.requirements += (
        (folder / needs).read_text("utf-8-sig").splitlines() if isinstance(needs, str) else needs
    )
    generate = assignment["generate"] if isinstance(assignment.get("generate"), dict) else {}
    unused = [key for key in ("autograder_files", "plugins") if assignment.get(key)]
    unused += [key for key in ("points", "points_possible", "score_threshold") if generate.get(key)]
    draft.notes += (f"The setting {key} has no counterpart, and is left out." for key in unused)


def _question(
    question: Config,
    parts: dict[str, list[Cell]],
    assignment: Config,
    above: list[Cell],
    file: str,
    draft: Draft,
) -> list[Cell]:
    """Convert a question's cells where they stand, and return those that are to follow them."""
    name, points = str(question.get("name", "")), question.get("points")
    if not name or not isinstance(points, int | float | None):
        raise InputError(
            f"{file}: a question needs a name, and a number for its points: {question}"
        )
    for cell in (cell for cell in parts["SOLUTION"] if cell.cell_type != "code"):
        cell.source = re.sub(r"# ?SOLUTION\b", "Solution", cell.source)  # as a heading
        cells.hide_whole(cell, " NO PROMPT" if parts["PROMPT"] else "")
    tests = [cell for cell in parts["TESTS"] if cell.cell_type == "code"]
    if question.get("manual"):
        for cell in [*parts["PROMPT"], *parts["SOLUTION"]]:
            cells.mark_question(cell, name, 1 if points is None else points)
    if question.get("manual") or not tests:
        return []
    defined = cells.name_of_answer(parts["SOLUTION"], above, "\n".join(c.source for c in tests))
    task = DraftTask(file, unique(name, [task.label for task in draft.tasks]), defined)
    read = [_test(cell, assignment, above) for cell in tests]
    for number, ((config, call), worth) in enumerate(
        zip(read, _points(points, read), strict=True), 1
    ):
        words = config.get("failure_message") if not config.get("hidden") else ""
        name, words = (
            f"{identifier(task.label)}_{number}",
            str(words or f"Test {number} of {task.label}"),
        )
        task.checks.append(DraftCheck(name, words, bool(config.get("hidden")), worth, [call]))
    if question.get("all_or_nothing"):
        every = DraftCheck(
            f"{identifier(task.label)}_all",
            "Passes all of its tests",
            any(c.hidden for c in task.checks),
            task.points,
            [call for _, call in read],
        )
        for check in task.checks:
            check.points = 0
        task.checks = [*(check for check in task.checks if not check.hidden), every]
    draft.tasks.append(task)
    return [cells.check_cell(task)] if task.points else []


def _points(whole: float | None, tests: list[tuple[Config, str]]) -> list[float]:
    """Share out a question's points as otter does, among tests of which some state their own."""
    stated = [config.get("points") for config, _ in tests]
    taken = sum(points or 0 for points in stated)
    left = whole - taken if whole is not None else 0 if taken else 1
    return [round(left / stated.count(None), 9) if points is None else points for points in stated]


def _test(cell: Cell, assignment: Config, above: list[Cell]) -> tuple[Config, str]:
    """Return a test cell's settings, and the call that runs it and expects what it once showed."""
    code, config = cell.source, Config()
    if hidden := re.match(_COMMENT.format("HIDDEN"), code):
        code, config = code[hidden.end() :], {"hidden": True}
    if found := _TEST_CONFIG.match(code):
        code, config = code[found.end() :], config | _config(found[1], "A test")
    try:
        last = ast.parse(to_python(code)).body[-1]
    except (SyntaxError, IndexError):
        raise InputError(f"This test is empty, or is not Python:\n{cell.source[:300]}") from None
    shows = plain_numbers(
        "".join(
            o.data.get("text/plain", "") for o in cell.outputs if o.output_type == "execute_result"
        )
    )
    prints = "".join(output.text for output in cell.outputs if output.get("name") == "stdout")
    if isinstance(last, ast.FunctionDef):
        names = ("globals()" if a.arg == "env" else a.arg for a in last.args.args)
        code = f"{code.rstrip()}\n\n{last.name}({', '.join(names)})"
    elif (
        isinstance(last, ast.Expr) and isinstance(last.value, ast.Compare) and shows in ("True", "")
    ):
        code, shows = (
            "\n".join([*code.split("\n")[: last.lineno - 1], f"assert {ast.unparse(last)}"]),
            "",
        )
    elif isinstance(last, ast.Expr) and not (
        cell.outputs or cell.execution_count or re.search("assert|test", code)
    ):
        raise InputError(
            f"This test has no output to expect. Run the notebook and save it:\n{code}"
        )
    generate, seeding = assignment.get("generate"), assignment.get("seed") or {}
    seed = generate.get("seed") if isinstance(generate, dict) else None
    seed = {seeding["variable"]: seeding["autograder_value"]} if seeding.get("variable") else seed
    return config, cells.call_of(code, above, shows=shows, prints=prints.strip(), seed=seed)
