"""`grader check`, and the same suites under plain pytest."""

import json

import pytest
import torch

import grader
from kit_support import double_that, right_but, run, write

HAS_GPU = torch.cuda.device_count() > 0
UNSTABLE = right_but("def softmax(x, dim): return x.exp() / x.exp().sum(dim, keepdim=True)")


def test_a_local_run_is_public_and_says_what_remains(mini, tmp_path):
    write(tmp_path, {"basics.py": UNSTABLE})
    outputs = ["--json", "new/r.json", "--html", "r.html", "--device", "cpu"]
    process = run("check", "basics", "--submission", ".", "--course", mini, *outputs, cwd=tmp_path)
    assert process.returncode == 0
    assert (
        "4/4 points, 3 of 3 tasks passed (cpu: ran, cuda: not run, simulated GPU: ran)"
        in process.stdout
    )
    assert "Hidden checks carry 4 more points." in process.stdout
    assert "cuda: not run" in (tmp_path / "r.html").read_text("utf-8")
    result = json.loads((tmp_path / "new/r.json").read_bytes())
    assert (result["format"], result["score"], result["max_score"]) == (1, 4, 4)
    assert {device for t in result["tasks"] for c in t["checks"] for device in c["devices"]} == {
        "cpu",
        "simulated",
    }


def test_hidden_checks_fail_it_with_one_message(mini, tmp_path):
    write(tmp_path, {"basics.py": UNSTABLE})
    process = run(
        "check", "basics.softmax", "--hidden", "--submission", tmp_path, cwd=mini / "tests"
    )
    assert process.returncode == 1
    assert "✗ basics.softmax   1.25/2" in process.stdout
    assert "known mistake: no shift" in process.stdout
    assert process.stdout.count("NaN") == 1


def test_the_default_submission_is_the_stubs(own_course):
    grader.build(course=own_course)
    result = grader.check(course=own_course, hidden=True)
    assert (result.score, result.max_score) == (0, 10)
    assert {task.status for task in result.tasks} == {"not_attempted"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["basics.sofmax"], "Did you mean basics.softmax?"),
        (["sgd"], "Did you mean basics.SGD?"),
        (["--submission", "nowhere"], "nowhere cannot be read"),
        (["--course", "tests"], "is not a course"),
        pytest.param(
            ["--submission", "solutions", "--device", "cuda"],
            "needs a CUDA GPU",
            marks=pytest.mark.skipif(HAS_GPU, reason="there is a GPU"),
        ),
    ],
)
def test_unusable_input_exits_with_2(mini, arguments, words):
    process = run("check", *arguments, cwd=mini)
    assert process.returncode == 2
    assert words in process.stderr
    assert "Traceback" not in process.stderr


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("def test_a(): pass", "calls neither compare nor observe"),
        ("def test_a(observe): assert observe(lambda f: 1) == 2", "own solution fails"),
        ("def test_a(compare): compare(lambda f: object())", "not plain data"),
        ("def test_a(compare): compare(lambda f: 1 / 0)", "ZeroDivisionError"),
        ("def test_a(:", "could not be collected"),
    ],
)
def test_a_broken_check_is_the_graders_fault(own_course, test, words):
    source = f"import pytest\n@pytest.mark.task('uniform')\n{test}"
    write(own_course, {"tests/public/test_extras.py": source})
    process = run("check", "extras", "--submission", "solutions", cwd=own_course)
    assert process.returncode == 3
    assert words in process.stderr


def test_fixtures_marks_and_assertions_work(own_course, tmp_path):
    suite = """
        import pytest
        pytestmark = pytest.mark.task("uniform")

        @pytest.fixture(scope="module")
        def count():
            return 5

        class TestGroup:
            def test_length(self, observe, count):
                assert len(observe(lambda uniform: uniform(count))) == count

        def test_range(observe):
            assert observe(lambda uniform: uniform(99)).max() < 1, "Too large."

        @pytest.mark.skip
        def test_skipped(): ...

        @pytest.mark.xfail
        def test_expected_to_fail():
            assert False
    """
    write(own_course, {"tests/public/test_extras.py": suite})
    write(tmp_path, {"a/extras.py": "import torch\ndef uniform(count): return torch.ones(count)"})
    [task] = grader.check("extras", submission=tmp_path / "a", course=own_course).tasks
    assert (task.status, task.score, task.max_score) == ("failed", 1, 2)
    assert task.checks[1].failure.detail.startswith("Too large.")


def test_hidden_inputs_follow_the_secret(own_course, tmp_path):
    write(tmp_path, {"a/basics.py": double_that("print(x.tolist())")})

    def inputs():
        result = grader.check(
            "basics.double", submission=tmp_path / "a", course=own_course, hidden=True
        )
        return [check.output for check in result.tasks[0].checks]

    first = inputs()
    assert inputs() == first
    assert (own_course / ".grader/.gitignore").read_text() == "*\n"
    (own_course / ".grader/secret").unlink()
    assert [a == b for a, b in zip(first, inputs(), strict=True)] == [True, True, False]


def test_without_fork_public_checks_run_and_hidden_ones_refuse(mini, tmp_path, monkeypatch):
    monkeypatch.delattr("os.fork")
    write(
        tmp_path,
        {"basics.py": double_that("import os\nif len(x[0]) == 4: os._exit(1)\nreturn x + x")},
    )
    result = grader.check("basics", submission=tmp_path, course=mini, device="cpu")
    assert [task.score for task in result.tasks] == [0.5, 1, 2]
    with pytest.raises(grader.InputError, match="--trusted"):
        grader.check("basics", submission=tmp_path, course=mini, hidden=True)


def test_a_test_may_catch_a_failed_comparison(own_course, tmp_path):
    """Also after it has been seen to pass, when it is no longer run for right answers."""
    suite = """
        import pytest
        @pytest.mark.task("double")
        def test_either_sign(compare, case):
            try:
                compare(lambda double: double(case.randn(3)))
            except pytest.fail.Exception:
                compare(lambda double: double(case.randn(3)).abs())
            compare(lambda double: double(case.randn(2)).square())
    """
    write(own_course / "tests", {"public/test_basics.py": suite, "hidden/test_basics.py": ""})
    for factor in (2, -2, 3):
        write(tmp_path, {f"class/{factor}.py": f"def double(x): return {factor} * x"})
    options = {"only": ["basics.double"], "course": own_course, "jobs": 1}
    results = grader.grade(tmp_path / "class", tmp_path / "out", **options).results
    assert {result.student: result.score for result in results} == {"2": 2, "-2": 2, "3": 0}


def test_jobs_finish_the_fixtures_that_they_set_up(own_course, tmp_path):
    suite = f"""
        import pytest, tempfile, os
        @pytest.fixture(scope="module")
        def folder():
            made = tempfile.mkdtemp(prefix="fixture-", dir={str(tmp_path)!r})
            yield made
            os.rmdir(made)
        @pytest.mark.task("uniform")
        def test_it(observe, folder):
            assert len(observe(lambda uniform: uniform(2))) == 2
    """
    write(own_course, {"tests/public/test_extras.py": suite})
    write(tmp_path, {f"class/{n}.py": f"def uniform(count): return [{n}] * count" for n in (1, 2)})
    options = {"only": ["extras"], "course": own_course, "jobs": 2}
    results = grader.grade(tmp_path / "class", tmp_path / "out", **options).results
    assert [result.score for result in results] == [2, 2]
    assert list(tmp_path.glob("fixture-*")) == []


def test_plain_pytest_checks_the_solutions_or_a_submission(mini, tmp_path):
    suites = ["tests/public", "tests/hidden", "-q", "--device", "cpu"]
    assert "simulated GPU.\n17 passed" in run(*suites, module="pytest", cwd=mini).stdout
    write(tmp_path, {"basics.py": UNSTABLE})
    process = run(*suites, "-k", "basics", "--submission", tmp_path, module="pytest", cwd=mini)
    assert "2 failed, 14 passed" in process.stdout
    assert "The values include NaN or infinity." in process.stdout


def test_help_does_not_import_torch():
    process = run("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "grader.cli" in process.stderr
    assert " torch\n" not in process.stderr
