"""A large class of which a tenth misbehaves, on an idle machine and on a busy one.

It takes ten minutes, so it runs only when it is named: `make endurance`.
"""

import os
import sys
import tempfile

import psutil
import pytest

import grader
import test_cheating
import test_misbehaviour
from grader.jobs import usable_cores
from kit_support import RIGHT, double_that, right_but, write_class

STUDENTS = int(os.environ.get("STUDENTS", "2000"))
HONEST = [
    RIGHT,
    double_that("return x"),
    double_that("return 2 * x.cpu()"),
    double_that("raise NotImplementedError"),
    double_that("return x @ x"),
    double_that("sum(range(10**7))\nreturn 2 * x"),  # slow, but well inside the limit
    right_but("def softmax(x, dim): return x.exp() / x.exp().sum(dim, keepdim=True)"),
]
MISBEHAVING = [*test_misbehaviour.misbehaving().values(), *test_cheating.WRONG.values()]


def answer(number):
    kinds, turn = (MISBEHAVING, number // 10) if number % 10 == 9 else (HONEST, number)
    return kinds[turn % len(kinds)]


def grade(folder, out, course, others=()):
    """And see that it leaves no process, descriptor or scratch file."""
    descriptors = psutil.Process().num_fds()
    grades = grader.grade(folder, out, only=["basics"], course=course)
    assert grades.faults == {}
    assert {p.pid for p in psutil.Process().children(recursive=True)} == {p.pid for p in others}
    assert not [p for p in psutil.process_iter(["cwd"]) if tempfile.tempdir in f"{p.info['cwd']}"]
    assert psutil.Process().num_fds() == descriptors
    assert os.listdir(tempfile.gettempdir()) == []
    return {result.student: result.tasks for result in grades.results}


@pytest.fixture(scope="module")
def idle(mini, tmp_path_factory):
    home = tmp_path_factory.mktemp("endurance")
    write_class(home / "class", {f"{n:04}": f"{answer(n)}\n# {n}" for n in range(STUDENTS)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("scratch")))
        yield home, grade(home / "class", home / "idle", mini)


def test_everyone_has_a_result_and_the_honest_get_what_they_get_alone(idle, mini):
    home, results = idle
    assert len(results) == len(list(home.glob("idle/students/*/report.html"))) == STUDENTS
    for kind, source in enumerate(HONEST):
        alone = write_class(home / f"alone-{kind}", {"a": source})
        expected = grade(alone, home / f"alone-{kind}-out", mini)["a"]
        own = [name for name in results if answer(int(name)) is source]
        assert {results[name] for name in own} == {expected}


def test_no_grade_changes_on_a_busy_machine(idle, mini):
    home, results = idle
    spin = "import time\nend = time.time() + 7200\nwhile time.time() < end: pass"
    spinning = [psutil.Popen([sys.executable, "-c", spin]) for _ in range(2 * usable_cores())]
    try:
        busy = grade(home / "class", home / "busy", mini, spinning)
    finally:
        for process in spinning:
            process.kill()
            process.wait()
    assert {name for name in results if scores(busy[name]) != scores(results[name])} == set()


def scores(tasks):
    return [task.score for task in tasks]
