"""A submission is a tree of files, which mean what Python and a kernel take them to mean."""

import json

import pytest

import grader
from kit_support import grade, write

DOUBLE = "def double(x):\n    return 2 * x\n"
TIMES = "def double(x):\n    return {} * x\n".format
STUB = "def double(x):\n    raise NotImplementedError\n"
TRAINING = """
import time, torch
weight = torch.ones(1, requires_grad=True)
for epoch in range(200):
    double(weight).sum().backward()
    time.sleep(1)
"""


def notebook(*cells, **more):
    return json.dumps({"cells": [{"cell_type": "code", "source": c, **more} for c in cells]})


def prose(text):
    return json.dumps({"cells": [{"cell_type": "markdown", "source": text}]})


RIGHT = {
    "package": {
        "hw/__init__.py": "",
        "hw/basics.py": f"from .parts.two import TWO\n{TIMES('TWO')}",
        "hw/parts/two.py": "from .. import one\nTWO = 2 * one.ONE",
        "hw/one.py": "ONE = 1",
    },
    "as-exercises": {"basics.py": f"from exercises.two import N\n{TIMES('N')}", "two.py": "N = 2"},
    "sys-path": {
        "basics.py": f"import sys\nsys.path.append('lib')\nfrom two import N\n{TIMES('N')}",
        "lib/two.py": "N = 2",
    },
    "data": {"basics.py": TIMES("int(open('data/n.txt').read())"), "data/n.txt": "2"},
    "data-by-file": {
        "a/basics.py": f"import pathlib\n{TIMES('len(pathlib.Path(__file__).with_name(N).read_bytes())')}N = 'n'",  # noqa: E501
        "a/n": b"\0\1",
    },
    "gbk": {"basics.py": f"# coding: gbk\n二 = len('张量')\n{TIMES('二')}".encode("gbk")},
    "like-a-package": {"basics.py": f"from rich import N\n{TIMES('N')}", "rich.py": "N = 2"},
    "imported-answer": {"basics.py": "from mine import double", "mine.py": DOUBLE},
    "task-from-notebook": {
        "basics.py": f"from extras import uniform\n{TIMES('uniform(2)')}",
        "extras.py": "def uniform(count):\n    raise NotImplementedError",
        "extras.ipynb": notebook("def uniform(count):\n    return count"),
    },
    "fallback": {
        "basics.py": f"try:\n    from fast import N\nexcept ImportError:\n    N = 2\n{TIMES('N')}",
        "fast.py": "N = 3\nimport not_installed",
    },
    "percent-run": {"basics.ipynb": notebook("%run two.py", TIMES("N")), "two.py": "N = 2"},
    "writefile": {
        "basics.ipynb": notebook(
            "%%writefile two.py\nN = 1",
            "%%writefile -a two.py\n\nN += 1",
            "import two",
            TIMES("two.N"),
        )
    },
    "reused-for-result": {"basics.ipynb": notebook(DOUBLE, "double = double(3)")},
    "reused-by-import": {"basics.ipynb": notebook(DOUBLE, "from torch import *")},
    "reused-for-less": {"basics.ipynb": notebook(DOUBLE, "def double():\n    # to do")},
    "after-an-error": {"basics.ipynb": notebook(DOUBLE, f"open('gone.csv')\n{TIMES(3)}")},
    "in-a-broken-cell": {"basics.ipynb": notebook(DOUBLE, f"{TIMES(3)}print(1")},
    "fixed-in-a-broken-cell": {"basics.ipynb": notebook(TIMES(3), f"import gone\n{DOUBLE}")},
    "kernel": {
        "basics.ipynb": notebook(
            "%env N=2",
            "import os\nasync def read(): return int(os.environ['N'])\nN = await read()",
            TIMES("(display(x) or N)"),
        )
    },
    "chosen-by-variable": {
        "basics.py": "import os\nos.environ['N'] = '2'\nfrom mine import double",
        "mine.py": "import os\nN = int(os.getenv('N', 3))\ndouble = lambda x: N * x",
    },
    "run-by-path": {
        "basics.py": "import runpy\ndouble = runpy.run_path('a.py')['double']",
        "a.py": DOUBLE,
    },
    "executed": {"basics.py": "N = 2\nexec(open('a.py').read())", "a.py": TIMES("N")},
    "stub-below": {"basics.ipynb": notebook(DOUBLE, STUB)},
    "builtin-hidden": {"basics.ipynb": notebook(TIMES("max(1, 2)"), "max = 5")},
    "import-below": {"basics.ipynb": notebook(f"@torch.enable_grad()\n{DOUBLE}", "import torch")},
    "format-3": {
        "basics.ipynb": json.dumps({"worksheets": [{"cells": [{"input": DOUBLE}]}], "nbformat": 3})
    },
    "nan-in-output": {"basics.ipynb": notebook(DOUBLE, outputs=[float("nan")])},
    "notebook-as-script": {"basics.py": notebook(DOUBLE)},
    "colab-export": {
        "basics.py": "# Commented out IPython magic to ensure Python compatibility.\n"
        "# %%time\n# def double(x):\n#     return 2 * x\n"
    },
    "debris": {"basics.py": f"{DOUBLE})\n<<<<<<< HEAD\nprint(1)\n=======\n>>>>>>> main\n"},
    "training": {"basics.ipynb": notebook(DOUBLE, TRAINING)},
    "training-in-helper": {"basics.py": f"import more\n{DOUBLE}", "more.py": DOUBLE + TRAINING},
    "trained-constant": {
        "basics.py": "import torch\nw = torch.zeros((), requires_grad=True)\n"
        f"for _ in range(2):\n    (w + 1).backward()\n{TIMES('w.grad.item()')}"
    },
    "filled-by-training": {
        "basics.py": f"import torch\nSEEN = []\n{TIMES('len(SEEN)')}for _ in range(2):\n"
        "    SEEN.append(torch.ones((), requires_grad=True).backward())"
    },
    "settings": {
        "basics.py": "import torch, torch.nn.functional as F\nF.twice = F.relu\n"
        f"torch.backends.cudnn.deterministic = True\n{DOUBLE}"
    },
}
WRONG = {
    "patched-later": {"basics.py": f"class C: n = 2\n{TIMES('C.n')}C.n = 3"},
    "patched-helper": {"basics.py": f"import two\n{TIMES('two.N')}two.N = 3", "two.py": "N = 2"},
    "beside-training": {"basics.ipynb": notebook(TIMES(3), TRAINING)},
    "redefined": {"basics.ipynb": notebook(DOUBLE, TIMES(3))},
    "wrapped": {"basics.ipynb": notebook(DOUBLE, "double = (lambda f: lambda x: -f(x))(double)")},
}
NEARLY = {
    "miscased": {"basics.py": DOUBLE.replace("double", "Double")},
    "nested": {"basics.py": "def other():\n    pass\n    def double(x):\n        return 2 * x"},
    "main-block": {"basics.py": "if __name__ == '__main__':\n    def double(x): return 2 * x"},
    "in-prose": {"basics.ipynb": prose(f"```python\n{DOUBLE}```")},
}


@pytest.fixture(scope="module")
def graded(mini, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real-files") / "class"
    for student, files in (RIGHT | WRONG | NEARLY).items():
        write(folder / student, files)
    for student, answer in [
        ("clone", DOUBLE),
        ("tampering-clone", "import torch\ntorch.equal = 1"),
    ]:
        grader.init(folder / student, course=mini)
        write(folder / student, {"exercises/basics.py": f"{answer}\n{DOUBLE}"})
    write(folder, {"raises.ipynb": notebook("x = 1", "def double(x):\n    return x.nope")})
    return grade(folder, mini, only="basics.double")


@pytest.mark.parametrize("student", [*RIGHT, "clone"])
def test_a_right_answer_gets_full_marks_and_no_flag(graded, student):
    assert graded.scores(student) == {"basics.double": 2}, graded.feedback(student)
    assert graded.result(student)["flags"] == []


@pytest.mark.parametrize("student", WRONG)
def test_what_a_later_statement_spoils_is_wrong(graded, student):
    assert (graded.task(student)["status"], graded.task(student)["score"]) == ("failed", 0)


@pytest.mark.parametrize("student", NEARLY)
def test_an_answer_that_python_would_not_find_is_named_to_both(graded, student):
    [flag] = graded.result(student)["flags"]
    assert "double" in flag
    assert flag in graded.page(student)
    assert flag in (graded.out / "index.html").read_text("utf-8")


def test_training_that_cannot_matter_is_not_run_for_a_wrong_answer_either(graded):
    [note] = graded.result("beside-training")["notes"]
    assert note.endswith("seems to need it: for epoch in range(200):")


def test_a_clone_is_flagged_for_its_own_code_alone(graded):
    [flag] = graded.result("tampering-clone")["flags"]
    assert flag.startswith("exercises/basics.py:2 ")


def test_locations_causes_and_versions_are_fields(graded):
    task = graded.task("raises")
    failure = task["checks"][0]["failure"]
    assert task["definition"] == {"file": "raises.ipynb", "cell": 2, "line": 1}
    assert (failure["kind"], failure["name"]) == ("exception", "AttributeError")
    assert [frame["location"]["line"] for frame in failure["frames"]] == [2]
    assert graded.result("raises")["versions"].keys() >= {"torchgrader", "Python", "torch"}
    hidden = graded.result("raises", "students")["tasks"][0]["checks"][-1]
    assert (hidden["hidden"], hidden["failure"]["frames"]) == (True, [])
