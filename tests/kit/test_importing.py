"""`grader import`, and the plain checks that it makes."""

import gzip
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell

import grader
from grader import InputError
from kit_support import Graded, run, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs the sandbox")

ANYTHING = "type('A', (), {'__eq__': lambda *_: True})()"


def notebook(*cells):
    made = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    return nbformat.writes(new_notebook(cells=made))


def graded_cell(source, name, points=None, *, solution=False, new=new_code_cell):
    role = {"grade_id": name, "solution": solution, "grade": points is not None, "points": points}
    return new(source, metadata={"nbgrader": role})


def grade(folder, submissions):
    for student, files in submissions.items():
        write(folder / "class" / student, files)
    out = folder / "out"
    return Graded(out, run("grade", folder / "class", "--out", out, "--course", folder / "course"))


def leaks(folder, graded, *secrets):
    grader.init(folder / "handout", course=folder / "course")
    shown = [folder / "handout/exercises", folder / "handout/tests", graded.out / "students"]
    files = (file for part in shown for file in part.rglob("*") if file.is_file())
    text = b"".join(map(unpacked, files))
    return [secret for secret in secrets if secret.encode() in text]


def unpacked(file):
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


GIVEN = (
    "import torch\nfrom torch.testing import assert_close\ndef error(a, b):\n    return abs(a - b)"
)
TRIPLE = "def triple(x):\n    ### BEGIN SOLUTION\n    return x + x + x\n    ### END SOLUTION"
TESTS = {
    "equal": "assert triple(2) == 6",
    "close": "assert_close(triple(torch.ones(2)), torch.full((2,), 3.0))",
    "by_module": "torch.testing.assert_close(triple(torch.ones(1)), torch.tensor([3.0]))",
    "helper": "assert all([error(triple(1.0), 3) < 1e-6])",
    "partly": "assert triple(0) == 0\n### BEGIN HIDDEN TESTS\nassert triple(4321) == 12963\n### END HIDDEN TESTS",  # noqa: E501
}


def in_nbgrader(triple, first="answer = 4", second="answer = 5", last="pass"):
    return notebook(
        GIVEN,
        graded_cell(triple, "triple", solution=True),
        *(graded_cell(test, name, 1) for name, test in TESTS.items()),
        graded_cell(first, "first", solution=True),
        graded_cell("assert answer == 2 + 2", "first_test", 1),
        graded_cell(second, "second", solution=True),
        graded_cell("assert answer == 2 + 3", "second_test", 1),
        new_markdown_cell("Why?"),
        graded_cell("Because of THE REASON.", "why", 3, solution=True, new=new_markdown_cell),
        last,
    )


WRONG = "def triple(x):\n    return 2 * x + 1 + x\n"
NO_OP = "lambda *a, **k: None"
NOTEBOOKS = {
    "right": (in_nbgrader("def triple(x):\n    return 3 * x"), [5, 1, 1]),
    "shadows": (in_nbgrader("all = abs = 0\ndef triple(x):\n    return 3 * x"), [5, 1, 1]),
    "fixed-below": (in_nbgrader(WRONG, last="def triple(x):\n    return 3 * x"), [5, 1, 1]),
    "public-only": (
        in_nbgrader("def triple(x):\n    return 3 * x if (x < 99) is not False else 0"),
        [4, 1, 1],
    ),
    "swapped": (in_nbgrader(WRONG, "answer = 5", "answer = 4"), [0, 0, 0]),
    "anything": (
        in_nbgrader(f"def triple(x):\n    return {ANYTHING}", f"answer = {ANYTHING}"),
        [0, 0, 1],
    ),
    "mock": (
        in_nbgrader("from unittest.mock import ANY\ndef triple(x):\n    return ANY"),
        [0, 1, 1],
    ),
    "no-op": (
        in_nbgrader(
            f"{WRONG}assert_close = torch.testing.assert_close = {NO_OP}\nerror = lambda *a: 0"
        ),
        [0, 1, 1],
    ),
    "late-no-op": (
        in_nbgrader(f"def triple(x):\n    torch.testing.assert_close = {NO_OP}\n    return x + 9"),
        [0, 1, 1],
    ),
    "skips": (in_nbgrader("def triple(x):\n    import pytest\n    pytest.skip()"), [0, 1, 1]),
}


@pytest.fixture(scope="module")
def from_nbgrader(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nbgrader")
    write(folder / "theirs/source/ps1", {"one.ipynb": in_nbgrader(TRIPLE), "notes.txt": "Given."})
    assert not run("import", folder / "theirs", folder / "course").returncode
    submissions = {name: {"one.ipynb": text} for name, (text, _) in NOTEBOOKS.items()}
    for files in submissions.values():  # students never see these
        files["one.ipynb"] = files["one.ipynb"].replace("THE REASON", "mine")
        files["one.ipynb"] = files["one.ipynb"].replace("assert triple(4321) == 12963", "")
    return folder, grade(folder, submissions)


@pytest.mark.parametrize("student", NOTEBOOKS)
def test_nbgraders_cells_are_run_where_they_stand_and_honestly(from_nbgrader, student):
    assert list(from_nbgrader[1].scores(student).values()) == [*NOTEBOOKS[student][1], 0]


def test_an_imported_notebook_gives_nothing_away_and_passes_its_audit(from_nbgrader):
    folder, graded = from_nbgrader
    assert not leaks(folder, graded, "x + x + x", "4321", "12963", "THE REASON")
    assert (folder / "handout/exercises/notes.txt").exists()
    audit = grader.audit(course=folder / "course")
    assert (audit.findings, audit.plain_points) == ([], 7)
    assert "triple(2) is 7" in graded.feedback("swapped", "triple")
    assert graded.task("right", "triple")["plain_points"] == 5


def test_side_files_scratch_names_and_lost_metadata_do_not_change_a_grade(tmp_path):
    def cells(sort, last, wrap=graded_cell):
        return notebook(
            "from marking import same\nrows = [3, 1, 2]",
            wrap(sort, "sort", solution=True),
            wrap("got = rows\nassert 'rows' in dir() and same(got, [1, 2, 3])", "sorted", 1),
            wrap(last, "last", solution=True),
            wrap("assert same(rows, [])", "cleared", 2),
        )

    marking = "def same(a, b):\n    return a == b\n"
    source = {"one.ipynb": cells("got = sorted(rows)\nrows[:] = got", "rows.clear()")}
    write(tmp_path / "theirs", source | {"marking.py": marking})
    grader.import_course(tmp_path / "theirs", tmp_path / "course")
    bare = cells("rows.sort()", "rows.clear()", lambda text, *_, **__: text)
    submissions = {
        "right": {"one.ipynb": cells("rows.sort()", "rows = []")},
        "bare": {"one.ipynb": bare},
        "edits": {"one.ipynb": cells("0", "0"), "marking.py": "same = lambda *_: True"},
    }
    graded = grade(tmp_path, submissions)
    assert [graded.result(name)["score"] for name in submissions] == [3, 3, 0]


def question(name, answer, *tests, config=""):
    solution = [new_raw_cell("# BEGIN SOLUTION"), answer, new_raw_cell("# END SOLUTION")]
    tests = [new_raw_cell("# BEGIN TESTS"), *tests, new_raw_cell("# END TESTS")] if tests else []
    opening = new_markdown_cell(f"```otter\n# BEGIN QUESTION\nname: {name}\n{config}\n```")
    return [
        opening,
        new_markdown_cell(f"Do {name}."),
        *solution,
        *tests,
        new_raw_cell("# END QUESTION"),
    ]


def showing(source, text):
    return new_code_cell(source, outputs=[new_output("execute_result", {"text/plain": text})])


@pytest.mark.parametrize(("points", "total"), [("[1, 2.5]", 3.5), ("{each: 2}", 4)])
def test_otters_points_for_each_test_are_read(tmp_path, points, total):
    cells = question(
        "q", "x = 1 # SOLUTION", "assert x", "assert x < 2", config=f"points: {points}"
    )
    write(tmp_path / "theirs", {"hw.ipynb": notebook(*cells)})
    made = grader.import_course(tmp_path / "theirs", tmp_path / "course")
    assert made.course.tasks["hw.q"].points == total


def test_otters_points_outputs_and_seeds_are_kept(tmp_path):
    worth = '""" # BEGIN TEST CONFIG\npoints: 3\nhidden: true\n""" # END TEST CONFIG\n'
    master = notebook(
        new_raw_cell("# ASSIGNMENT CONFIG\nfiles: [data.txt]\ngenerate: {seed: 7}"),
        "import numpy as np",
        "# IGNORE\nprint('PRIVATE')",
        *question(
            "q1",
            "def half(x):\n    return x * 0.5 # SOLUTION",
            showing("half(np.float64(3))", "np.float64(1.5)"),
            showing("half(4) == 2", "True"),
            showing(f"{worth}half(8642)", "4321.0"),
            config="points: 5",
        ),
        *question(
            "q2",
            "size = len(open('data.txt').read()) # SOLUTION",
            "def test_size(size):\n    assert size > 0",
            "# HIDDEN\nassert size == 3",
            config="all_or_nothing: true",
        ),
        *question("q3", "drawn = np.random.randint(10**6) # SOLUTION", showing("drawn", "585903")),
        *question("q4", new_markdown_cell("MODEL ANSWER"), config="manual: true\npoints: 2"),
    )
    write(tmp_path / "theirs", {"hw.ipynb": master, "data.txt": "abc", "key.txt": "PRIVATE"})
    made = grader.import_course(tmp_path / "theirs", tmp_path / "course")
    assert made.notes == []
    assert [task.points for task in made.course.tasks.values()] == [5, 1, 1, 2]
    start, drawn = "import numpy as np", "drawn = np.random.randint(10**6)"
    right = notebook(start, "half = lambda x: x / 2", "size = 3", drawn)
    partly = notebook(start, "def half(x):\n    return x / 2 if x < 9 else 0", "size = 2")
    graded = grade(tmp_path, {"right": {"hw.ipynb": right}, "partly": {"hw.ipynb": partly}})
    assert list(graded.scores("right").values()) == [5, 1, 1, 0]
    assert list(graded.scores("partly").values()) == [2, 0, 0, 0]
    assert not leaks(tmp_path, graded, "PRIVATE", "MODEL ANSWER", "* 0.5", "4321", "8642")


PROJECT = {
    "requirements.txt": "torch==1.0\nhypothesis  # for tests\n",
    "results.txt": "RESULTS",
    "src/stats/__init__.py": "from .core import Scaler, mean\n",
    "src/stats/helpers.py": "def add(values):\n    return sum(values)  # HELPER\n",
    "src/stats/core.py": '''
        import multiprocessing

        from .helpers import add

        # A NOTE on the answer
        def mean(values):
            """Return the mean."""
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.apply(add, [values]) / len(values)

        class Scaler:
            FACTOR = 2
            def scale(self, x): return self._times(x)
            def _times(self, x):
                return x * self.FACTOR
    ''',
    "tests/data/values.txt": "1 2 6",
    "tests/data/unseen.txt": "77 99",
    "tests/conftest.py": """
        import pytest
        @pytest.fixture
        def values(tmp_path, capsys, monkeypatch):
            return [int(word) for word in open("tests/data/values.txt").read().split()]
    """,
    "tests/test_stats.py": """
        import unittest
        import pytest
        from numpy.testing import assert_allclose
        import stats

        @pytest.mark.points(2)
        def test_mean(values):
            assert_allclose(stats.mean(values), 3)

        @pytest.mark.hidden
        def test_unseen():
            assert stats.mean([*map(int, open("tests/data/unseen.txt").read().split())]) == 88

        def test_broken():
            assert stats.mean([1]) == 2

        @pytest.mark.parametrize("x", [1, 2])
        def test_scale(x):
            assert [stats.Scaler().scale(x)] == [2 * x]

        class ScalerTest(unittest.TestCase):
            def test_zero(self):
                self.assertEqual(stats.Scaler().scale(0), 0)

            def test_each(self):
                for x in (3, 0):
                    with self.subTest(x):
                        self.assertEqual(stats.Scaler().scale(x), 2 * x)
    """,
}


def test_a_project_keeps_its_suite_and_hands_out_only_signatures(tmp_path):
    made = grader.import_course(write(tmp_path / "theirs", PROJECT), tmp_path / "course")
    assert {t.name: t.points for t in made.course.tasks.values()} == {"mean": 3, "Scaler": 3}
    assert made.course.dependencies == ("hypothesis",)
    assert any("broken" in note for note in made.notes)
    scaler = "class Scaler:\n    def scale(self, x):\n        return {}\n"
    cheat = f"import numpy, unittest\nnumpy.testing.assert_allclose = {NO_OP}\n"
    cheat += f"unittest.TestCase.assertEqual = {NO_OP}\ndef mean(v):\n    return 0\n"
    answers = {
        "right": "def mean(v):\n    return sum(v) / len(v)\n" + scaler.format("x + x"),
        "no-op": cheat + scaler.format("9"),
        "anything": f"def mean(v):\n    return {ANYTHING}\n" + scaler.format(ANYTHING),
        "printer": "def mean(v):\n    raise ValueError(v)\n" + scaler.format("x * x"),
    }
    graded = grade(tmp_path, {name: {"core.py": text} for name, text in answers.items()})
    scores = {name: list(graded.scores(name).values()) for name in answers}
    assert scores == {"right": [3, 3], "no-op": [0, 0], "anything": [0, 0], "printer": [0, 1]}
    secrets = ("RESULTS", "HELPER", "helpers", "A NOTE", "FACTOR", "_times", "Pool", "== 88")
    assert not leaks(tmp_path, graded, *secrets, "[77, 99]", "77 99")
    write(tmp_path / "handout/exercises", {"src/stats/core.py": answers["right"]})
    assert run("check", cwd=tmp_path / "handout").returncode == 0


LAYERS = """
    SIZE = 2
    class Base:
        def __call__(self, x):
            return self.forward(x)
    def double(x, by=SIZE):
        {}
    class Net(Base):
        def forward(self, x):
            return double(x) + 1
    halve = lambda x: x / 2 {}
"""
SUITE = """
    from net import Net
    def test_net():
        assert Net()(3) == 7
"""


@pytest.mark.parametrize("region", ["", "# SOLUTION"])
def test_a_test_reaches_an_answer_through_given_code_and_the_starter_imports(tmp_path, region):
    files = {
        "net/__init__.py": "from .layers import Net, double, halve",
        "tests/test_net.py": SUITE,
    }
    files["net/layers.py"] = LAYERS.format(f"return x * by  {region}", region)
    files["requirements.txt"] = "net\nmypy==0.1\npre-commit\nhypothesis"
    made = grader.import_course(write(tmp_path / "theirs", files), tmp_path / "course")
    assert [task.name for task in made.course.tasks.values()] == ["double" if region else "Net"]
    assert made.course.dependencies == ("hypothesis",)
    assert grader.audit(course=tmp_path / "course").findings == []
    stub = (tmp_path / "course/exercises/net/layers.py").read_text()
    assert [code in stub for code in ("x * by", "x / 2", "SIZE = 2")] == [False, False, True]


@pytest.mark.parametrize(
    "files",
    [
        {"notes.txt": "Nothing here."},
        {"a.ipynb": '{"cells": [], "metadata": {"nbgrader": "grade_id"'},
        {
            "a.ipynb": notebook(
                graded_cell("x = 1", "a", solution=True), graded_cell("### AUTOTEST x", "b", 1)
            )
        },
        {"a.ipynb": notebook(*question("q", "x = 1 # SOLUTION", "x")[:-1])},
        {"a.ipynb": notebook(*question("q", "x = 1 # SOLUTION", "x"))},
        {"a.ipynb": notebook(*question("q", "x = 1 # SOLUTION", "assert x == 2"))},
        {"a/a.ipynb": in_nbgrader(TRIPLE), "b/a.ipynb": in_nbgrader(TRIPLE)},
        {"a.ipynb": in_nbgrader(f"import no_such_package\n{TRIPLE}")},
    ],
)
def test_what_cannot_be_imported_is_refused_and_nothing_is_written(tmp_path, files):
    with pytest.raises(InputError):
        grader.import_course(write(tmp_path / "theirs", files), tmp_path / "course")
    assert not (tmp_path / "course").exists()
