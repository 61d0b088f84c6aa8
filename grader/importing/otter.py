"""Reading a master notebook of otter's, in which raw cells open and close each question's parts."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from grader.course.layout import files_under
from grader.errors import InputError
from grader.importing import cells
from grader.importing.cells import Cell
from grader.importing.draft import Draft, DraftCheck, DraftTask, identifier, unique
from grader.submission.magics import to_python
from grader.submission.notebooks import plain_numbers

_PARTS = "QUESTION|PROMPT|SOLUTION|TESTS"
_EDGE = re.compile(rf"(?i)# *(?:ASSIGNMENT CONFIG|(BEGIN|END) ({_PARTS})) *(?:\n|$)")
_QUOTES = "[\"']{3};? *"
_TEST_CONFIG = re.compile(rf"(?is)\s*{_QUOTES}# BEGIN TEST CONFIG(.*?){_QUOTES}# END TEST CONFIG *")
_HIDDEN, _IGNORE = (re.compile(rf"(?i)\s*#+ *{word} *(#* *\n|$)") for word in ("HIDDEN", "IGNORE"))

Config = dict[str, Any]
Points = float | list[float] | None  # of a question, or of each of its tests


def is_source(data: bytes) -> bool:
    return bool(re.search(rb'(?:"|\\n)# BEGIN QUESTION', data))


def read(path: Path) -> Draft:
    master = _Master(path)
    notebook = cells.read_notebook(path)
    for cell in notebook.cells:
        master.take(cell)
    if master.question:
        raise InputError(f"{path}: a question is opened and never closed.")
    master.take_files()
    master.draft.files[master.file] = cells.saved(notebook, master.cells)
    return master.draft


class _Master:
    """Takes a notebook's cells in turn. `cells` are those that stay in it."""

    def __init__(self, path: Path) -> None:
        self.draft, self.file, self._folder = Draft(path.stem), cells.file_name(path), path.parent
        self.cells: list[Cell] = []
        self._assignment, self.question, self._part = Config(), Config(), ""
        self._parts = defaultdict[str, list[Cell]](list)  # of the question

    def take(self, cell: Cell) -> None:
        edge = _EDGE.match(text := _boundary(cell))
        match edge and [(word or "").upper() for word in edge.groups()]:
            case None if not _IGNORE.match(cell.source):
                self._parts[self._part].append(cell)
                if self._part != "TESTS":
                    self.cells.append(cell)
            case ["", ""]:
                shared = _config(text).get("config_file")
                common = (self._folder / shared).read_text("utf-8-sig") if shared else ""
                self._assignment = _config(common) | _config(text)
                self.draft.title = str(self._assignment.get("name", self.draft.title))
            case ["BEGIN", "QUESTION"]:
                self.question, self._parts = _config(text), defaultdict(list)
            case ["END", "QUESTION"]:
                self._end_question()
                self.question, self._part = {}, ""
            case [side, part]:
                self._part = part if side == "BEGIN" else ""

    def take_files(self) -> None:
        assignment, folder, draft = self._assignment, self._folder, self.draft
        for name in (Path(name).as_posix() for name in assignment.get("files") or []):
            if not (folder / name).exists() or not (folder / name).resolve().is_relative_to(folder):
                raise InputError(f"The assignment's file {name} is not in {folder}.")
            draft.files |= files_under(folder, name) or {name: (folder / name).read_bytes()}
            (draft.given if (folder / name).is_dir() else draft.locked).append(name)  # as in otter
        if isinstance(needs := assignment.get("requirements") or [], str):
            needs = (folder / needs).read_text("utf-8-sig").splitlines()
        draft.requirements += needs
        scales = ("points", "points_possible", "score_threshold")
        unused = [key for key in ("autograder_files", "plugins") if assignment.get(key)]
        for key in [*unused, *filter(self._generate.get, scales)]:
            draft.notes.append(f"The setting {key} has no counterpart, and is left out.")

    @property
    def _generate(self) -> Config:
        return found if isinstance(found := self._assignment.get("generate"), dict) else {}

    def _end_question(self) -> None:
        prompts, answers = self._parts["PROMPT"], self._parts["SOLUTION"]
        tests = [cell for cell in self._parts["TESTS"] if cell.cell_type == "code"]
        name, points = _name_and_points(self.question, len(tests))
        for cell in (cell for cell in answers if cell.cell_type != "code"):
            cell.source = re.sub(r"# ?SOLUTION\b", "Solution", cell.source)  # a heading
            cells.hide_whole(cell, " NO PROMPT" if prompts else "")
        if self.question.get("manual"):
            if not prompts + answers:
                self.cells.append(answer := cells.answer_cell())
                answers.append(answer)
            worth = sum(_points(points, [{}]))
            for cell in prompts + answers:
                cells.mark_question(cell, name, worth)
        elif tests:
            defined = cells.name_of_answer(answers, self.cells, "\n".join(c.source for c in tests))
            task = DraftTask(self.file, unique(name, [t.label for t in self.draft.tasks]), defined)
            task.checks = self._checks(task.label, tests, points)
            self.draft.tasks.append(task)
            if task.points and not all(check.hidden for check in task.checks):
                self.cells.append(cells.check_cell(task))

    def _checks(self, label: str, tests: list[Cell], whole: Points) -> list[DraftCheck]:
        configs, codes = zip(*map(_split, tests), strict=True)
        checks, name = list[DraftCheck](), identifier(label)
        for config, code, cell, points in zip(
            configs, codes, tests, _points(whole, configs), strict=True
        ):
            number, hidden = len(checks) + 1, bool(config.get("hidden"))
            words = (not hidden and config.get("failure_message")) or f"Test {number} of {label}"
            call = self._call(code, cell)
            checks.append(DraftCheck(f"{name}_{number}", str(words), hidden, points, [call]))
        if not self.question.get("all_or_nothing"):
            return checks
        public = [replace(check, points=0) for check in checks if not check.hidden]
        points, calls = sum(check.points for check in checks), [check.calls[0] for check in checks]
        hidden = len(public) < len(checks)
        return [*public, DraftCheck(f"{name}_all", "Passes all its tests", hidden, points, calls)]

    def _call(self, code: str, cell: Cell) -> str:
        """Return the call that runs a test, and expects what its cell once showed and printed."""
        try:
            last = ast.parse(to_python(code)).body[-1]
        except (SyntaxError, IndexError):
            raise InputError(f"This test is empty, or is not Python:\n{code[:300]}") from None
        results = (output for output in cell.outputs if output.output_type == "execute_result")
        shows = plain_numbers("".join(result.data.get("text/plain", "") for result in results))
        prints = "".join(output.text for output in cell.outputs if output.get("name") == "stdout")
        match last:
            case ast.FunctionDef():
                names = ("globals()" if part.arg == "env" else part.arg for part in last.args.args)
                code = f"{code.rstrip()}\n\n{last.name}({', '.join(names)})"
            case ast.Expr(ast.Compare()) if shows in ("True", ""):
                above = code.split("\n")[: last.lineno - 1]
                code, shows = "\n".join([*above, f"assert {ast.unparse(last)}"]), ""
            case ast.Expr() if not (
                cell.outputs or cell.execution_count or re.search("assert|test", code)
            ):
                raise InputError(f"This test has no output. Run the notebook and save it:\n{code}")
        seed, seeding = self._generate.get("seed"), self._assignment.get("seed") or {}
        if seeding.get("variable"):
            seed = {seeding["variable"]: seeding["autograder_value"]}
        return cells.call_of(code, self.cells, shows=shows, prints=prints.strip(), seed=seed)


def _boundary(cell: Cell) -> str:
    """Return a raw cell's text, or that of a Markdown cell which stands in for one."""
    fenced = re.fullmatch(r"(?s)\s*```otter\s*\n(.*)```\s*", cell.source)
    return str(cell.source.lstrip() if cell.cell_type == "raw" else fenced[1] if fenced else "")


def _config(text: str) -> Config:
    try:
        return dict(yaml.safe_load(text) or {})
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise InputError(f"The notebook has settings that are not YAML: {error}") from None


def _split(test: Cell) -> tuple[Config, str]:
    """Return a test's settings and its code."""
    code, config = test.source, Config()
    if hidden := _HIDDEN.match(code):
        code, config = code[hidden.end() :], {"hidden": True}
    if found := _TEST_CONFIG.match(code):
        code, config = code[found.end() :], config | _config(found[1])
    return config, code


def _name_and_points(question: Config, tests: int) -> tuple[str, Points]:
    name = str(question.get("name", ""))
    points: Any = question.get("points")
    if isinstance(points, dict) and isinstance(each := points.get("each", 1), int | float):
        points = each * tests
    numbers = points if isinstance(points, list) and len(points) == tests > 0 else [points]
    if not name or not all(isinstance(number, int | float | None) for number in numbers):
        raise InputError(f"A question needs a name, and a number for points: {question}")
    return name, points


def _points(whole: Points, configs: Sequence[Config]) -> list[float]:
    """Share out a question's points as otter does, among tests of which some state their own."""
    if isinstance(whole, list):
        return _points(None, [{"points": points} for points in whole])
    stated = [config.get("points") for config in configs]
    taken = sum(points or 0 for points in stated)
    left = max(0, whole - taken) if whole is not None else 0 if taken else 1
    return [round(left / stated.count(None), 9) if points is None else points for points in stated]
