"""Each peer sets up a folder, untimed, and returns a function that grades and gives scores."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from nbformat import NotebookNode, v4, write

from benchmarks.classes import COMPARISON
from grader.course.model import Course

Grading = Callable[[], list[float]]

_REFERENCES = {task.name: task.reference for task in Course.find(COMPARISON).tasks.values()}
_CHECKS = [(name, i) for name in _REFERENCES for i in range(6)]

_UNITTEST = f"""
import runpy, sys, unittest
from gradescope_utils.autograder_utils.decorators import weight
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner
from in_process import check

answer = runpy.run_path(sys.argv[1])
make = lambda name, i: weight(1)(lambda self: check(name, i, answer[name]))
tests = {{f"test_{{name}}_{{i}}": make(name, i) for name, i in {_CHECKS}}}
Tests = type("Tests", (unittest.TestCase,), tests)
JSONTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(Tests))
"""
_PYTEST = f"""
import os, runpy, pytest
from in_process import check

answer = runpy.run_path(os.environ["ANSWER"])

@pytest.mark.parametrize(("name", "i"), {_CHECKS})
def test(name, i):
    check(name, i, answer[name])
"""
_OTTER_CASE = """
@test_case(points=1)
def test_{i}({name}):
    from in_process import check
    check("{name}", {i}, {name})
"""
_OTTER_LOOP = """
import sys
from otter.api import grade_submission
for file in sys.argv[1:]:
    print("score", grade_submission(file, "autograder.zip", quiet=True).total)
"""


def gradescope_utils(folder: Path, answers: list[Path]) -> Grading:
    (folder / "run_tests.py").write_text(_UNITTEST)
    return lambda: [json.loads(_python(folder, "run_tests.py", file))["score"] for file in answers]


def pytest(folder: Path, answers: list[Path]) -> Grading:
    """With no tracebacks, plugins or report."""
    (folder / "test_all.py").write_text(_PYTEST)
    command = ["-m", "pytest", "-q", "--tb=no", "--disable-plugin-autoload", "-pno:cacheprovider"]

    def score(file: Path) -> float:
        printed = _python(folder, *command, "test_all.py", ANSWER=str(file))
        return sum(map(int, re.findall(r"(\d+) passed", printed)))

    return lambda: [*map(score, answers)]


def nbgrader(folder: Path, answers: list[Path]) -> Grading:
    """One `autograde` for all of them, with no feedback pages."""

    def notebook(path: Path, answer: str) -> None:
        cells = [_cell(answer, "answer", solution=True)]
        for name, i in _CHECKS:
            test = f"from in_process import check\ncheck({name!r}, {i}, {name})"
            cells.append(_cell(test, f"{name}-{i}", grade=True, points=1))
        _write_notebook(path / "hw" / "hw.ipynb", cells)

    (folder / "nbgrader_config.py").write_text("get_config().CourseDirectory.course_id = 'c'")
    notebook(folder / "source", "pass")
    _python(folder, "-m", "nbgrader", "generate_assignment", "hw")
    for file in answers:
        notebook(folder / "submitted" / file.stem, file.read_text("utf-8"))

    def grade() -> list[float]:
        _python(folder, "-m", "nbgrader", "autograde", "hw")
        _python(folder, "-m", "nbgrader", "export")
        with (folder / "grades.csv").open() as table:
            scores = {row["student_id"]: float(row["score"]) for row in csv.DictReader(table)}
        return [scores[file.stem] for file in answers]

    return grade


def otter_grader(folder: Path, answers: list[Path]) -> Grading:
    """A loop over its API, which needs no container."""
    (folder / "tests").mkdir()
    for name in _REFERENCES:
        head = f"from otter.test_files import test_case\nOK_FORMAT = False\nname = {name!r}\n"
        cases = "".join(_OTTER_CASE.format(name=name, i=i) for i in range(6))
        (folder / "tests" / f"{name}.py").write_text(head + cases)
    _python(folder, "-m", "otter", "generate")
    notebooks = [folder / file.with_suffix(".ipynb").name for file in answers]
    for notebook, file in zip(notebooks, answers, strict=True):
        _write_notebook(notebook, [v4.new_code_cell(file.read_text("utf-8"))])

    def grade() -> list[float]:
        printed = _python(folder, "-c", _OTTER_LOOP, *notebooks)
        return [*map(float, re.findall(r"(?m)^score (.*)", printed))]

    return grade


PEERS = {
    "gradescope-utils": gradescope_utils,
    "a fresh pytest": pytest,
    "nbgrader": nbgrader,
    "otter-grader": otter_grader,
}


def prepare(peer: str, folder: Path, answers: list[Path]) -> Grading:
    folder.mkdir(parents=True)
    shutil.copy(COMPARISON / "tests" / "public" / "workload.py", folder)
    shutil.copy(Path(__file__).with_name("in_process.py"), folder)
    (folder / "references.json").write_text(json.dumps(_REFERENCES))
    return PEERS[peer](folder, answers)


def _cell(source: str, name: str, **fields: object) -> NotebookNode:
    flags = {"grade": False, "solution": False, "locked": "grade" in fields, "schema_version": 3}
    return v4.new_code_cell(source, metadata={"nbgrader": flags | fields | {"grade_id": name}})  # type: ignore[no-any-return]


def _write_notebook(file: Path, cells: list[NotebookNode]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    write(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), file)


def _python(folder: Path, *arguments: object, **variables: str) -> str:
    python = os.environ.get("PEERS_PYTHON", sys.executable)
    variables |= {"PYTHONPATH": str(folder), "OMP_NUM_THREADS": "1"}
    variables["PATH"] = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
    command = [python, *map(str, arguments)]
    run = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    if run.returncode and " passed" not in run.stdout:
        sys.exit(f"{run.stderr[-2000:]}\nA peer failed. Is it installed? Try: make benchmark")
    return run.stdout
