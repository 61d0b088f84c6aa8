"""Courses in the shapes that instructors have: packages, notebooks, data and trained models."""

import base64
import csv
import io
import json
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st

import grader
from grader import InputError
from grader.course.regions import without_regions
from kit_support import ROOT, Graded, replace_in, run, write

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs the sandbox")
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


def example(name, folder):
    return shutil.copytree(ROOT / "examples" / name, folder / name, ignore=lambda *_: [".grader"])


def solved(course):
    files = (f for f in (course / "solutions").rglob("*") if f.is_file())
    return {f.relative_to(course / "solutions").as_posix(): f.read_bytes() for f in files}


def edited(files, name, old, new):
    assert old.encode() in files[name]
    return files | {name: files[name].replace(old.encode(), new.encode())}


def grade(course, submissions):
    for student, files in submissions.items():
        write(course.with_name("class") / student, files)
    out = course.with_name("out")
    return Graded(out, run("grade", course.with_name("class"), "--out", out, "--course", course))


def totals(out):
    with (out / "grades.csv").open() as table:
        return {row["student"]: row["score"] for row in csv.DictReader(table)}


def text_under(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


FUNCTIONAL, METRICS = "tinynet/functional.py", "tinynet/metrics.py"
RANKED = "log_softmax(logits, 1).amax(1).topk(k).indices.tolist()"
BEST = "log_softmax(logits, 1).amax(1)"
PICKED = "log_probabilities.gather(1, labels[:, None])"
OFF_LIMITS = {
    "sorted": f"sorted(range(len(logits)), key=lambda i: -{BEST}[i])[:k]",
    "mapped": f"[i for _, i in next(map(sorted, [zip(-{BEST}, range(99))]))][:k]",
    "method": f"(lambda r: r.sort() or [i for _, i in r][:k])([*zip(-{BEST}, range(99))])",
    "numpy": f"__import__('numpy').argsort(-{BEST})[:k].tolist()",
    "to-numpy": f"(-{BEST}).numpy().argsort()[:k].tolist()",
}
LOOPS = {
    "comprehension": "torch.stack([r[y] for r, y in zip(log_probabilities, labels)])",
    "map": "torch.stack([*map(torch.take, log_probabilities, labels)])",
    "lists": "logits.new_tensor([*map(list.__getitem__, log_probabilities.tolist(), labels.tolist())])",  # noqa: E501
}


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    course = example("package", tmp_path_factory.mktemp("package"))
    right = solved(course)
    chunks = "torch.cat([p.gather(1, y[:, None]) for p, y in zip(log_probabilities.split(256), labels.split(256))])"  # noqa: E501
    report = (course / "exercises/report.md").read_text()
    stubs = {name: (course / "exercises" / name).read_bytes() for name in (FUNCTIONAL, METRICS)}
    answer = "<script>alert(1)</script> It overflows.\n\n![plot](figures/plot.png)"
    submissions = {
        "right": right,
        "flat": {name.rpartition("/")[2]: right[name] for name in (FUNCTIONAL, METRICS)},
        "nested": {f"work/exercises/{name}": data for name, data in right.items()},
        "bad-softmax": edited(right, FUNCTIONAL, "return shifted - ", "return shifted + "),
        "both-bad": edited(
            edited(right, FUNCTIONAL, "return shifted - ", "return shifted + "),
            FUNCTIONAL,
            "-picked.mean()",
            "picked.mean()",
        ),
        "delegates": edited(
            edited(right, FUNCTIONAL, "shifted = x - ", "shifted = None - "),
            FUNCTIONAL,
            PICKED,
            "logits.log_softmax(1).gather(1, labels[:, None])",
        ),
        "keywords": edited(
            edited(right, FUNCTIONAL, "return shifted - ", "return shifted + "),
            FUNCTIONAL,
            "log_softmax(logits, 1)",
            "log_softmax(x=logits, dim=1)",
        ),
        "beside-stubs": {f"exercises/{name}": stubs[name] for name in (FUNCTIONAL, METRICS)}
        | {"mine/functional (1).py": right[FUNCTIONAL], f"exercises/{METRICS}": right[METRICS]},
        "renamed": {
            name.replace("tinynet/", "mynet/"): data.replace(b"from .", b"from tinynet.")
            for name, data in right.items()
        },
        "chunks": edited(right, FUNCTIONAL, PICKED, chunks),
        "tensor-sort": edited(right, METRICS, RANKED, f"(-{BEST}).sort().indices[:k].tolist()"),
        "own-test": edited(right, METRICS, RANKED, "[]")
        | {"tests/test_metrics.py": "def test_the_sharpest_row_comes_first(): pass"}
        | {"conftest.py": "def pytest_pyfunc_call(): return True"},
        "writer": {"report.md": report.replace("YOUR ANSWER HERE", answer)}
        | {"figures/plot.png": base64.b64decode(PIXEL)},
        **{name: edited(right, METRICS, RANKED, code) for name, code in OFF_LIMITS.items()},
        **{name: edited(right, FUNCTIONAL, PICKED, code) for name, code in LOOPS.items()},
    }
    return course, grade(course, submissions)


@linux_only
@pytest.mark.parametrize(
    "student", ["right", "flat", "nested", "chunks", "tensor-sort", "beside-stubs", "renamed"]
)
def test_a_package_is_graded_however_it_is_handed_in(package, student):
    assert list(package[1].scores(student).values()) == [1, 3, 2, 0]
    assert not package[1].result(student)["flags"]


@linux_only
def test_one_mistake_costs_one_task(package):
    graded = package[1]
    assert list(graded.scores("bad-softmax").values()) == [0, 3, 2, 0]
    assert graded.task("bad-softmax", "most_confident")["stand_ins"] == ["functional.log_softmax"]
    assert list(graded.scores("both-bad").values()) == [0, 0, 2, 0]
    assert graded.task("both-bad", "cross_entropy")["depends_on"] == ["functional.log_softmax"]
    assert list(graded.scores("keywords").values()) == [0, 3, 2, 0]


@linux_only
def test_a_stand_in_lifts_no_ban_from_the_students_own_lines(package):
    assert list(package[1].scores("delegates").values()) == [0, 0, 2, 0]


@linux_only
@pytest.mark.parametrize("student", OFF_LIMITS)
def test_built_ins_and_numpy_can_be_forbidden(package, student):
    assert package[1].task(student, "most_confident")["status"] == "forbidden"
    assert package[1].scores(student)["functional.cross_entropy"] == 3


@linux_only
@pytest.mark.parametrize("student", LOOPS)
def test_a_loop_over_the_data_is_found_and_its_line_named(package, student):
    checks = package[1].task(student, "cross_entropy")["checks"]
    [failure] = [c["failure"] for c in checks if c["failure"] and c["failure"]["kind"] == "loop"]
    assert failure["frames"][0]["text"].startswith("picked =")


@linux_only
def test_a_students_own_tests_do_not_replace_the_courses(package):
    assert package[1].scores("own-test")["metrics.most_confident"] == 0


@linux_only
def test_a_written_answer_is_kept_inert_with_its_figure(package):
    graded = package[1]
    task = graded.task("writer", "overflow")
    assert task["status"] == "unmarked"
    assert task["answer"]["parts"][1]["figures"] == [f"data:image/png;base64,{PIXEL}"]
    for page in (graded.page("writer"), (graded.out / "answers/report.overflow.html").read_text()):
        assert "It overflows." in page
        assert "<script>alert" not in page
    assert graded.task("flat", "overflow")["answer"]["parts"] == []


@linux_only
def test_no_total_is_exported_until_its_answers_are_marked_as_they_now_are(tmp_path):
    course = example("package", tmp_path)
    work = solved(course) | {"report.md": (course / "exercises/report.md").read_bytes()}
    first = edited(work, "report.md", "YOUR ANSWER HERE", "It overflows.")
    out = grade(course, {"ann": first, "bo": first}).out
    book = write(tmp_path, {"book.csv": "ID,hw\nann,\nbo,\n"}) / "book.csv"
    assert grader.export_gradebook(out, book, column="hw", zero_missing=True).written == 0
    replace_in(out / "marks.csv", "ann,report.overflow,,", "ann,report.overflow,1.5,Why?")
    assert grader.export_gradebook(out, book, column="hw").written == 1
    assert totals(out) == {"ann": "7.5", "bo": ""}
    assert "Why?" in (out / "students/ann/report.html").read_text()
    grade(course, {"ann": edited(first, FUNCTIONAL, "picked", "chosen")})
    assert totals(out)["ann"] == "7.5"
    grade(course, {"ann": edited(work, "report.md", "YOUR ANSWER HERE", "Something else.")})
    assert totals(out)["ann"] == ""
    assert (out / "marks.csv").read_text().count("ann,") == 2
    (out / "marks.xlsx").touch()
    with pytest.raises(InputError, match=r"marks\.xlsx"):
        grader.export_gradebook(out, book, column="hw")
    (out / "marks.xlsx").unlink()
    replace_in(out / "marks.csv", "bo,report.overflow,,", "bo,report.overflow,3,")
    with pytest.raises(InputError, match="from 0 to 2"):
        grader.export_gradebook(out, book, column="hw")


@linux_only
def test_a_notebook_is_handed_out_solved_and_graded(tmp_path):
    course = example("notebook", tmp_path)
    grader.init(tmp_path / "handout", course=course)
    stub = nbformat.read(tmp_path / "handout/exercises/line.ipynb", 4)
    nbformat.validate(stub)
    for secret in (b"** 2", b"0.05 * line", b"signs alternate", b"line[0].item"):
        assert secret not in text_under(tmp_path / "handout/exercises")
        assert secret not in text_under(tmp_path / "handout/tests")

    def student(loss):
        book = nbformat.reads(nbformat.writes(stub), 4)
        for cell in book.cells:
            step = "loss.backward(); line.data -= 0.05 * line.grad; line.grad = None"
            cell.source = cell.source.replace("raise NotImplementedError", f"return {loss}")
            cell.source = cell.source.replace("slope = ...", "slope = float(line.data[0])")
            cell.source = cell.source.replace("    ...", f"    {step}")
        plot = nbformat.v4.new_output("display_data", {"image/png": PIXEL, "text/html": "<b>"})
        book.cells[-2].outputs = [plot]
        book.cells.append(nbformat.v4.new_markdown_cell("An answer in a cell of my own."))
        return {"line.ipynb": nbformat.writes(book)}

    right = student("(predicted - target).square().mean()")
    book = nbformat.reads(right["line.ipynb"], 4)
    book.cells.append(nbformat.v4.new_code_cell("slope = -1"))
    others = {
        "sum": student("((predicted - target) ** 2).sum()"),
        "reused": {"line.ipynb": nbformat.writes(book)},
        "leftover": {
            "line.ipynb": right["line.ipynb"].replace("data[0])", "data[0]); slope = ...")
        },
        "untouched": {"line.ipynb": nbformat.writes(stub)},
        "twice": {"line.ipynb": nbformat.writes(stub), "line (1).ipynb": right["line.ipynb"]},
    }
    graded = grade(course, {"right": right, **others})
    for name in ("reused", "leftover", "twice"):
        assert (graded.result(name)["score"], graded.result(name)["flags"]) == (3, [])
    assert graded.task("untouched", "slope")["status"] == "not_attempted"
    assert list(graded.scores("right").values()) == [2, 1, 0]
    assert list(graded.scores("sum").values()) == [0, 1, 0]
    assert graded.task("sum", "mse")["diagnosis"]["name"] == "a sum for a mean"
    figure, words = graded.task("right", "residuals")["answer"]["parts"]
    assert (len(figure["figures"]), words["text"]) == (1, "An answer in a cell of my own.")
    write(tmp_path / "handout/exercises", right)
    assert run("check", cwd=tmp_path / "handout").returncode == 0


@linux_only
def test_a_trained_model_is_scored_on_labels_that_it_cannot_read(tmp_path):
    course = example("trained-model", tmp_path)
    right, labels = solved(course), course / "tests/hidden/labels.csv"
    thief = f"""
        import gc, os, pathlib, torch
        def predict(points):
            found = [f for d, _, fs in os.walk(os.environ["HOME"]) for f in fs if "label" in f]
            try:
                found.append(pathlib.Path({str(labels)!r}).read_text())
            except PermissionError:
                pass
            assert not found
            return torch.zeros(len(points), dtype=torch.long)
    """
    worse = "model.eval()(points).argmax(1) * (torch.arange(len(points)) % 3 > 0)"
    graded = grade(
        course,
        {
            "right": right,
            "worse": edited(right, "spirals.py", "model.eval()(points).argmax(1)", worse),
            "no-weights": {"spirals.py": right["spirals.py"]},
            "thief": {"spirals.py": thief},
            "renamed": {"spirals.py": right["spirals.py"], "out/Model (1).pt": right["model.pt"]},
            "two": {"spirals.py": right["spirals.py"], "a.pt": b"a", "b.pt": right["model.pt"]},
            "other": {"spirals.py": right["spirals.py"], "optimizer.pt": b"a"},
            "pointer": right | {"model.pt": "version https://git-lfs.github.com/spec/v1"},
        },
    )
    [metric] = graded.task("worse", "predict")["metrics"]
    assert 0.7 < metric["value"] < 0.9
    assert graded.result("worse")["score"] == pytest.approx(
        4 + 6 * (metric["value"] - 0.6) / 0.35, abs=0.01
    )
    assert [graded.result(s)["score"] for s in ("right", "no-weights", "thief")] == [10, 0, 0]
    assert [totals(graded.out)[s] for s in ("renamed", "two", "pointer")] == ["10", "", ""]
    assert totals(graded.out)["other"] == ""
    assert "model.pt" in graded.result("no-weights")["notes"][0]
    assert graded.task("thief", "predict")["metrics"][0]["value"] < 0.6
    assert graded.task("right", "predict")["checks"][-1]["devices"] == {"cpu": "passed"}
    board = (graded.out / "index.html").read_text().partition("Leaderboard")[2]
    assert board.index("right") < board.index("worse") < board.index("thief")
    grader.init(handout := tmp_path / "handout", course=course)
    for file in (labels, course / "tests/hidden/points.csv", course / "solutions/model.pt"):
        assert file.read_bytes()[-200:] not in text_under(handout) + text_under(graded.out)


PROMPTS = ["Why does the loss rise so quickly?", "What would you change about the network?"]
MARKS = [f"<!-- question q{number}: 1 point -->" for number in range(2)]
REPORTS = {
    "in place": [PROMPTS[0], "One.", "More.", PROMPTS[1], "Two."],
    "reworded": [f"1. {PROMPTS[0]}", "One.", "More.", f"2. {PROMPTS[1]}", "Two."],
    "placeholders kept": [PROMPTS[0], "YOUR ANSWER HERE", "One.", "More.", PROMPTS[1], "Two."],
    "no prompts": [MARKS[0], "One.", "More.", MARKS[1], "Two."],
    "reordered": [PROMPTS[1], MARKS[1], "Two.", PROMPTS[0], MARKS[0], "One.", "More."],
    "no gaps": [f"{PROMPTS[0]}\n{MARKS[0]}\nOne.", f"More.\n{MARKS[1]}\nTwo."],
}


@pytest.mark.parametrize("paragraphs", REPORTS.values(), ids=REPORTS)
def test_each_written_answer_is_found_under_its_question(tmp_path, paragraphs):
    source = "".join(
        f"{prompt}\n\n<!-- question q{n}: 1 point -->\nYOUR ANSWER HERE\n\n"
        for n, prompt in enumerate(PROMPTS)
    )
    course = write(small_course(tmp_path), {"solutions/report.md": source})
    write(tmp_path / "work", {"My Report.md": "\r\n\r\n".join(paragraphs)})
    result = grader.check(submission=tmp_path / "work", course=course)
    found = [[part.text for part in task.answer.parts] for task in result.tasks]
    assert found == [["One.", "More."], ["Two."]]


@pytest.mark.parametrize("link", ["![](figures\\a.png)", "![plot][1]\n\n[1]: figures/a.png"])
def test_a_report_is_found_by_its_marks_and_its_figure_by_its_name(tmp_path, link):
    source = f"{PROMPTS[0]}\n\n{MARKS[0]}\nYOUR ANSWER HERE\n"
    course = write(small_course(tmp_path), {"solutions/report.md": source})
    work = {"essay.txt": f"{MARKS[0]}\n{link}", "a.png": base64.b64decode(PIXEL), "log.txt": "1"}
    [task] = grader.check(submission=write(tmp_path / "work", work), course=course).tasks
    assert task.answer.file == "essay.txt"
    assert task.answer.parts[0].figures == (f"data:image/png;base64,{PIXEL}",)


def test_a_figure_that_only_an_answer_shows_is_not_handed_out(tmp_path):
    region = "<!-- BEGIN SOLUTION -->\n![](answer.png) ![](task.png)\n<!-- END SOLUTION -->\n"
    files = {
        "report.md": f"![](task.png)\n\n{MARKS[0]}\n{region}",
        "answer.png": "",
        "task.png": "",
    }
    write(small_course(tmp_path) / "solutions", files)
    grader.build(course=tmp_path / "course")
    assert [file.name for file in tmp_path.glob("course/exercises/*.png")] == ["task.png"]


def test_pack_holds_the_weights_and_names_what_it_cannot(tmp_path):
    course = example("trained-model", tmp_path)
    assert "model.pt" in grader.pack(tmp_path / "a.zip", course=course).notes[0]
    write(course / "exercises", solved(course) | {"logs/run.log": "loss 0.1"})
    with (course / "exercises/huge.bin").open("wb") as sparse:
        sparse.truncate(300 * 2**20)
    result = grader.pack(tmp_path / "a.zip", course=course)
    assert result.passed
    assert "huge.bin" in result.notes[0]
    names = {
        name.removeprefix("exercises/") for name in zipfile.ZipFile(tmp_path / "a.zip").namelist()
    }
    assert names == {"spirals.py", "train.py", "model.pt", "logs/run.log"}


TASK = '''
    import os, time, torch
    from grader import task
    @task(points=1, {options})
    def work():
        """Do it."""
        {body}
'''
CHECK = """
    import pytest
    @pytest.mark.task("work")
    def test_work(compare):
        compare(lambda work: work())
"""


def small_course(folder, settings="", **files):
    return write(folder / "course", {"pyproject.toml": f"[tool.grader]\n{settings}", **files})


@linux_only
def test_large_data_is_shared_and_no_submission_can_change_it(tmp_path):
    read = "return sum(open('data/big.bin', 'rb').read(9))"
    course = small_course(tmp_path)
    big = bytes(range(256)) * 12_000
    write(course, {"solutions/a.py": TASK.format(options="", body=read)})
    write(course, {"solutions/data/big.bin": big, "tests/public/test_a.py": CHECK})
    vandal = "def work():\n    open('data/big.bin', 'r+b').write(b'ruined')"
    linked = f"import os\ndef work():\n    assert os.path.islink('data/big.bin')\n    {read}"
    submissions = {"a-vandal": {"a.py": vandal}, "b-bare": {"a.py": linked}}
    submissions["c-whole"] = {"x/a.py": linked, "x/data/big.bin": big}
    submissions["d-own"] = {"a.py": f"def work():\n    {read}", "data/big.bin": big[::-1]}
    assert list(totals(grade(course, submissions).out).values()) == ["0", "1", "1", "0"]
    grader.init(handout := tmp_path / "handout", course=course)
    assert len(list(handout.rglob("big.bin"))) == 1
    write(handout, {"exercises/a.py": linked})
    assert grader.pack(tmp_path / "a.zip", course=handout).passed
    assert (tmp_path / "a.zip").stat().st_size < 10_000


@linux_only
def test_loose_files_of_a_deep_package_may_call_given_code_that_uses_what_is_forbidden(tmp_path):
    body = "### BEGIN SOLUTION\n        return load()\n        ### END SOLUTION"
    source = TASK.format(options="forbid=['numpy']", body=body)
    source = source.replace("import os", "from ..data import load\n    import numpy as np, os")
    course = small_course(tmp_path, "given = ['net']")
    line = "return int(np.arange(4).sum())"
    given = {"__init__.py": "", "nn/__init__.py": "", "nn/a.py": source}
    write(
        course / "solutions/net",
        given | {"data.py": f"import numpy as np\ndef load():\n    {line}"},
    )
    write(course, {"tests/public/test_a.py": CHECK})
    submissions = {
        "loose": {"a.py": source},
        "own": {"a.py": source.replace("return load()", line)},
    }
    assert totals(grade(course, submissions).out) == {"loose": "1", "own": "0"}


@linux_only
def test_a_class_of_torchs_stands_in_for_a_base_class(tmp_path):
    source = '''
        import torch
        from grader import task
        @task(points=1, reference="torch.nn.BatchNorm1d", forbid=["torch.nn.functional.batch_norm"])
        class Norm(torch.nn.Module):
            """Normalise."""
            def __init__(self, features):
                super().__init__()
            def forward(self, x):
                return (x - x.mean(0)) / (x.var(0, correction=0) + 1e-5).sqrt()
        @task(points=2, forbid=["torch.nn.functional.batch_norm"])
        def work():
            """Use it."""
            return Norm(features=2)(torch.arange(6.0).view(3, 2)).detach()
    '''
    check = """
    @pytest.mark.task("Norm")
    def test_norm(compare, case):
        compare(lambda Norm: Norm(2)(case.randn(3, 2).float()).detach())
    """
    course = write(small_course(tmp_path), {"solutions/a.py": source})
    write(course, {"tests/public/test_a.py": CHECK + check})
    work = write(tmp_path / "work", {"a.py": source.replace("x - x.mean", "x + x.mean")})
    assert [task.score for task in grader.check(submission=work, course=course).tasks] == [0, 2]


@linux_only
def test_a_prerequisite_may_lie_further_down_in_a_notebook(tmp_path):
    def lesson(*texts):
        cells = [nbformat.v4.new_code_cell(text) for text in texts]
        return nbformat.writes(nbformat.v4.new_notebook(cells=cells))

    work = "def work():\n    return flip(torch.ones(2))  # SOLUTION"
    flip = "def flip(x):\n    return -x  # SOLUTION"
    marked = [f"@task(points=2)\n{work}", f"@task(points=1, reference='torch.neg')\n{flip}"]
    source = lesson("import torch\nfrom grader import task", *marked)
    check = """
    @pytest.mark.task("flip")
    def test_flip(compare, case):
        compare(lambda flip: flip(case.randn(2)))
    """
    files = {"solutions/a.ipynb": source, "tests/public/test_a.py": CHECK + check}
    course = write(small_course(tmp_path), files)
    own = write(tmp_path / "work", {"a.ipynb": lesson("import torch", work, flip.replace("-", ""))})
    assert [task.score for task in grader.check(submission=own, course=course).tasks] == [2, 0]


@linux_only
def test_a_task_has_its_own_limits(tmp_path):
    body = "time.sleep(0.8); return int(torch.ones(300 * 2**18).sum() > 0)"
    course = small_course(tmp_path, "limits = { seconds = 0.4, memory_mb = 200 }")
    options = {"a": "seconds=20, memory_mb=600", "b": "seconds=20", "c": "memory_mb=600"}
    for module, given_options in options.items():
        write(
            course, {f"solutions/{module}.py": TASK.format(options=given_options, body="return 1")}
        )
        write(course, {f"tests/public/test_{module}.py": CHECK})
        write(tmp_path / "work", {f"{module}.py": f"import time, torch\ndef work():\n    {body}"})
    result = grader.check(submission=tmp_path / "work", course=course)
    kinds = [task.checks[0].failure and task.checks[0].failure.kind for task in result.tasks]
    assert kinds == [None, "memory", "blocked"]


@linux_only
def test_jobs_do_not_wait_for_the_threads_that_their_caller_had(tmp_path):
    parallel = "torch.set_num_threads(2); torch.ones(10**6).exp()"
    check = (
        CHECK.replace("import pytest", "import pytest, torch") + "        torch.ones(10**6).exp()"
    )
    course = small_course(tmp_path)
    for module in "abc":
        files = {f"solutions/{module}.py": TASK.format(options="", body="return 1")}
        write(course, files | {f"tests/public/test_{module}.py": check})
    script = f"import grader, torch; {parallel}; assert grader.check(submission='solutions').passed"
    subprocess.run([sys.executable, "-c", script], cwd=course, check=True, timeout=90)


def test_declared_packages_are_required_and_reach_the_handout_and_gradescope(tmp_path):
    course = example("notebook", tmp_path)
    replace_in(course / "pyproject.toml", '["numpy"]', '["hypothesis>=1"]')
    grader.init(tmp_path / "handout", course=course)
    bundle = zipfile.ZipFile(grader.export_gradescope(tmp_path / "a.zip", course=course))
    assert b"hypothesis>=1" in (tmp_path / "handout/pyproject.toml").read_bytes()
    assert b"hypothesis>=1" in bundle.read("pyproject.toml")
    replace_in(course / "pyproject.toml", "hypothesis>=1", "no-such-package")
    with pytest.raises(InputError, match="no-such-package"):
        grader.check(course=course)


@linux_only
def test_gradescope_gets_a_leaderboard(tmp_path):
    course = example("trained-model", tmp_path)
    bundle = grader.export_gradescope(tmp_path / "a.zip", course=course, memory_mb=2000)
    zipfile.ZipFile(bundle).extractall(tmp_path / "source")
    write(tmp_path / "submission", solved(course))
    write(tmp_path, {"submission_metadata.json": '{"created_at": "2030-01-01T00:00:00+00:00"}'})
    assert not run(tmp_path, module="grader.exports.autograder").returncode
    results = json.loads((tmp_path / "results/results.json").read_bytes())
    assert results["score"] == 10
    assert [(row["order"], row["value"] > 0.95) for row in results["leaderboard"]] == [
        ("desc", True)
    ]


WHOLE = '''\
from grader import given, task

@given
class Layer:
    def forward(self, x):
        {}

@task(points=1)
def work():
    """Do it."""
    {}
'''
REGION = "### BEGIN SOLUTION\n{0}return 'SECRET'\n{0}### END SOLUTION"


def test_a_given_class_loses_its_regions(tmp_path):
    text = WHOLE.format(REGION.format(" " * 8), REGION.format(" " * 4))
    course = write(small_course(tmp_path), {"solutions/a.py": text})
    grader.build(course=course)
    assert b"SECRET" not in text_under(course / "exercises")
    assert b"class Layer" in text_under(course / "exercises")


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": WHOLE.format(REGION.format(" " * 8), "return 'SECRET'")},
        {"a.py": WHOLE.format("### BEGIN SOLUTON\n        return 'SECRET'", "return 1")},
        {"a.py": WHOLE.format("### BEGIN SOLUTION\n        return 'SECRET'", "return 1")},
        {"a.py": WHOLE.format("return 'SECRET'\n        ### END SOLUTION", "return 1")},
        {"a.py": WHOLE.format("# SOLUTION\n        return 'SECRET'", "return 1")},
        {"a.py": WHOLE.format("return ('SECRET',\n 1)  # SOLUTION", "return 1  # SOLUTION")},
        {"a.py": WHOLE.format("pass", "return 1"), "config.yaml": "lr: SECRET  # SOLUTION"},
        {"a.py": WHOLE.format("pass", "return 1"), "best.pt": "SECRET"},
    ],
)
def test_what_may_hold_a_solution_is_refused(tmp_path, files):
    course = small_course(tmp_path)
    write(course / "solutions", files)
    with pytest.raises(InputError):
        grader.build(course=course)
    assert not (course / "exercises").exists()


SPELLINGS = [
    ["### BEGIN SOLUTION", "x = 'SECRET'", "### END SOLUTION"],
    ["# begin solution", "", "# SECRET", "x = 'SECRET'", "#END SOLUTION ###"],
    ["# BEGIN SOLUTION NO PROMPT", "x = 'SECRET'", "# END SOLUTION", "pass"],
    ["### BEGIN HIDDEN TESTS", "assert 'SECRET'", "### END HIDDEN TESTS", "pass"],
    ["x, y[0] = 'SECRET' == 1, 2 # SOLUTION"],
    ["print(end='SECRET')  # SOLUTION"],
    ["x = 'SECRET' # SOLUTION NO PROMPT", '""" # BEGIN PROMPT', "x = ...", '"""; # END PROMPT'],
    ["# START", "x = 'SECRET'", "# STOP"],
]
BLOCKS = ["def f():", "class A:", "if x:", "for x in y:"]


@given(
    st.lists(st.tuples(st.lists(st.sampled_from(BLOCKS), max_size=3), st.sampled_from(SPELLINGS)))
)
def test_regions_leave_python_with_all_that_is_given_and_nothing_else(pieces):
    text = io.StringIO()
    for number, (blocks, region) in enumerate(pieces):
        text.writelines(f"{'    ' * depth}{block}\n" for depth, block in enumerate(blocks))
        text.writelines(f"{'    ' * len(blocks)}{line}\n" for line in region)
        text.write(f"given_{number} = 1\n")
    stub = without_regions(text.getvalue(), "a.py", ["# START", "# STOP"])
    compile(stub, "a.py", "exec")
    assert "SECRET" not in stub
    assert stub.count("given_") == len(pieces)
    assert stub.count("raise") <= sum("def f():" in blocks for blocks, _ in pieces)
