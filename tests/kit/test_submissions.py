"""What people hand in is found and read as a person would, or flagged with the cause."""

import io
import json
import os
import shutil
import tarfile
from pathlib import Path

import IPython
import pytest

from kit_support import FULL, RIGHT, double_that, grade, right_but, run, write, zipped

STUB = "".join(
    f"def {n}(*a):\n    raise NotImplementedError\n" for n in ("double", "softmax", "SGD")
)


def tarred(name, text, **fields):
    buffer, entry = io.BytesIO(), tarfile.TarInfo(name)
    for field, value in {"size": len(text), **fields}.items():
        setattr(entry, field, value)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)}) if depth else zipped({"basics.py": RIGHT})


def needing(top):
    return {"basics.py": double_that("return TABLE['factor'] * x", top=top)}


def notebook(*cells):
    """Stripped of all metadata, and with a large output."""
    code = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    code[0]["outputs"] = [{"data": {"image/png": "A" * 2**21}}]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "def double("}, *code]})


UNTIDY = [
    "%matplotlib inline\n!pip install torch\nimport torch, not_installed\nfiles = !ls",
    "from google.colab import drive\ndrive.mount('/content/drive')",
    STUB,
    "def double(x):\n    return x  # a first try",
    "%%bash\nif true; then echo '(' ; fi",
    "torch.softmax?",
    "this cell has ) a syntax error",
    "\n%%time\nTWO = 2\ndef double(x):\n    !nvidia-smi\n    return TWO * ONE * x",
    "%time ONE = 1",
    "  def softmax(x, dim):\n      return (x - x.logsumexp(dim, keepdim=True)).exp()",
    "class" + RIGHT.partition("class")[2],
    "import grader\ngrader.check('basics.SGD')",
]
EXPORTED = r"""
get_ipython().run_line_magic('matplotlib', 'inline')
get_ipython().system('pip install torch')
get_ipython().run_cell_magic('time', '', 'def double(x):\n    return x + x\n')
"""
EXPERIMENTS = """
import time
import matplotlib.pyplot as plt
params = [torch.ones(3).cuda().requires_grad_()]
for lr in iter(lambda: time.sleep(1), 1):
    params[0].sum().backward()
    SGD(params, lr).step()
plt.show()
exit()
"""
FOLDERS = {
    "wrapped": {"hw/exercises/basics.py": RIGHT, "__MACOSX/hw/._basics.py": b"\0\5"},
    "renamed": {"Basics (1).py": RIGHT},
    "named-otherwise": {"basics.py": STUB, "extras.py": RIGHT},
    "vendored": {"basics.py": RIGHT} | {f"lib/m{n}.py": "x = f(1)\n" * 10**5 for n in range(5)},
    "upper-case": {"BASICS.PY": RIGHT},
    "beside-stub": {"basics.py": STUB, "hw3_final.py": RIGHT},
    "old-copy": {"basics.py": RIGHT, "basics_old.py": double_that("return x")},
    "windows": {"basics.py": b"\xef\xbb\xbf" + f"# größe\n{RIGHT}".replace("\n", "\r\n").encode()},
    "latin-1": {"basics.py": f"# größe\n{RIGHT}".encode("latin-1")},
    "venv": {"basics.py": RIGHT, "env/pyvenv.cfg": "", "env/big.py": "#" * 2**21},
    "shadows": {
        "basics.py": double_that("random.Random(1)\nreturn 2 * x", top="import random"),
        **dict.fromkeys(["random.py", "torch.py", "conftest.py"], "raise SystemExit"),
    },
    "helper-file": needing("from tools import TABLE")
    | {"tools.py": "TABLE = {'factor': 2}\nexit()"},
    "helper-star": needing("from lib.tools import *") | {"lib/tools.py": "TABLE = {'factor': 2}"},
    "filled-later": needing("TABLE = {}\nfor key in ['factor']:\n    TABLE[key] = 2"),
    "filled-by-call": needing("TABLE = {}\ndef fill(t): t.update(factor=2)\nfill(TABLE)"),
    "global": needing("def setup():\n    global TABLE\n    TABLE = {'factor': 2}\nsetup()"),
    "decorator": needing(
        "TABLE = {}\ndef add(f): TABLE[f.__name__] = f()\n@add\ndef factor(): return 2"
    ),
    "dispatch": needing(
        "import functools\n@functools.singledispatch\ndef f(x): return 0\n"
        "@f.register(int)\ndef _(x): return 1\nf.register(str, len)\n"
        "TABLE = {'factor': f(5) + f('a')}"
    ),
    "subclasses": needing(
        "class A: pass\nclass B(A): pass\nTABLE = {'factor': 2 * len(A.__subclasses__())}"
    ),
    "assigned-over-stub": {"basics.py": STUB + RIGHT.replace("def double", "def f") + "double = f"},
    "experiments": {"basics.py": right_but(EXPERIMENTS)},
    "exported": {"basics.py": right_but(EXPORTED).replace("return 2 * x", "return x")},
    "magics-in-script": {"basics.py": f"%matplotlib inline\n!pip install torch\n{RIGHT}"},
    "notebook": {"basics.ipynb": notebook(*UNTIDY)},
    "renamed-notebook": {"basics.py": STUB, "Basics-2.ipynb": notebook(RIGHT)},
    "stub-notebook": {"basics.py": RIGHT, "basics.ipynb": notebook(STUB)},
    "checkpoints": {"basics.ipynb": notebook(RIGHT), ".ipynb_checkpoints/basics.ipynb": "{"},
    "half-in-each": {
        "basics.py": STUB + RIGHT.partition("class")[0],
        "basics.ipynb": notebook(STUB, "class" + RIGHT.partition("class")[2]),
    },
    "writefile": {"hw.ipynb": notebook(f"%%writefile basics.py\n{RIGHT}")},
    "dynamic": needing("globals()['TAB' + 'LE'] = {'factor': 2}"),
    "dataclass": needing(
        "import dataclasses\n@dataclasses.dataclass\nclass C:\n    factor: 'int' = 2\n"
        "TABLE = vars(C())"
    ),
    "missing-import": needing("import not_installed, math\nTABLE = {'factor': math.sqrt(4)}"),
    "future": {
        "basics.py": "from __future__ import annotations\n" + RIGHT.replace("(x)", "(x: Nope)")
    },
    "last-wins": {"basics.py": f"{STUB}\n{RIGHT}"},
    "broken-experiment": {"basics.py": right_but("print(double(1)\n\ndef unused(:\n    pass")},
    "main-block": {"basics.py": right_but("if __name__ == '__main__':\n    double = input()")},
    "data-beside": {"basics.py": RIGHT, "data.zip": b"not a zip"},
}
FILES = {
    "single.py": RIGHT,
    "zipped.ZIP": zipped({"hw\\basics.py": RIGHT}),
    "tarred.tar.gz": tarred("./basics.py", RIGHT),
    "zip-in-zip.zip": nested(1),
    "00246.py": RIGHT,
    "José Ñ.v2.py": RIGHT,
}
UNREADABLE = {
    "paper.pdf": (b"%PDF", "no Python file to grade. It has paper.pdf"),
    "escape.zip": (zipped({"basics.py": RIGHT, "../x.py": ""}), "would escape its folder"),
    "links.tar.gz": (tarred("basics.py", "", type=tarfile.SYMTYPE, linkname="/x"), "is a link"),
    "many.zip": (zipped(dict.fromkeys(map(str, range(100_001)), "")), "100,000 files"),
    "corrupt.zip": (b"PK\3\4 and no more", "not a zip file"),
    "bomb.zip": (zipped({"basics.py": "#" * 2**25}), "over 1 MB"),
    "too-deep.zip": (nested(5), "3 levels of archives"),
    "utf-16.py": (RIGHT.encode("utf-16"), "Save it as UTF-8"),
    "page.ipynb": (b"<!DOCTYPE html><html>", "a saved web page"),
    "cut-short.ipynb": (b'{"cells": [', "not a Jupyter notebook"),
    "work.rar": (b"Rar!", "It has work.rar"),
}


@pytest.fixture(scope="module")
def graded(mini, tmp_path_factory):
    folder = tmp_path_factory.mktemp("submissions") / "class"
    for student, files in FOLDERS.items():
        write(folder / student, files)
    write(folder, FILES | {name: content for name, (content, _) in UNREADABLE.items()})
    write(folder, {"twin/basics.py": RIGHT, "twin.py": STUB, ".DS_Store": b"", "link/a.txt": ""})
    write(folder, {"tie/a/basics.py": RIGHT, "tie/b/basics.py": double_that("return x")})
    write(folder, {"wrong-week/extras.py": "def uniform(count): return 1"})
    write(folder, {"bad-cell.ipynb": notebook(RIGHT, "", "x = 1\ndef double(x)\n    return x")})
    (folder / "link" / "basics.py").symlink_to(mini / "solutions" / "basics.py")
    (folder / "linked-folder").symlink_to(mini / "solutions")
    return grade(folder, mini)


@pytest.mark.parametrize(
    "student", [*FOLDERS, "single", "zipped", "tarred", "zip-in-zip", "00246", "José Ñ.v2"]
)
def test_gets_full_marks(graded, student):
    assert graded.scores(student) == FULL


@pytest.mark.parametrize("entry", UNREADABLE)
def test_unreadable_work_is_flagged_with_the_cause(graded, entry):
    result = graded.result(entry.partition(".")[0])
    assert UNREADABLE[entry][1] in result["problem"]
    assert (result["score"], result["max_score"]) == (0, 8)
    assert UNREADABLE[entry][1] in (graded.out / "index.html").read_text("utf-8")


@pytest.mark.parametrize("student", ["link", "linked-folder"])
def test_links_are_not_followed(graded, student):
    assert graded.result(student)["score"] == 0
    assert "link" in graded.result(student)["problem"]


def test_entries_with_one_name_stay_two_students(graded):
    assert graded.scores("twin") == FULL
    assert graded.result("twin.py")["score"] == 0


def test_the_report_says_which_file_was_graded(graded):
    assert graded.result("beside-stub")["notes"] == ["basics was graded from hw3_final.py."]
    assert "also answers basics" in graded.result("tie")["flags"][0]
    assert graded.result("wrong-week")["notes"] == ["This looks like extras, not basics."]


def test_experiments_are_named_and_not_run(graded):
    notes = graded.result("experiments")["notes"]
    assert len(notes) == 4
    assert all("was not run" in note for note in notes)
    assert graded.result("notebook")["flags"] == []


def test_a_syntax_error_in_a_cell_is_placed(graded):
    assert graded.scores("bad-cell") == FULL | {"basics.double": 0}
    assert "bad-cell.ipynb, code cell 3, line 2  def double(x)" in graded.feedback("bad-cell")


def test_magics_are_read_wherever_ipython_is_installed(mini, tmp_path, monkeypatch):
    """Such as on PYTHONPATH, which the sandbox cannot read."""
    shutil.copytree(Path(IPython.__file__).parent, tmp_path / "elsewhere/IPython")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"), prepend=os.pathsep)
    write(tmp_path, {"class/a.ipynb": notebook(*UNTIDY)})
    assert grade(tmp_path / "class", mini).scores("a") == FULL


def test_a_class_can_be_an_archive(mini, tmp_path):
    files = {"class/a/basics.py": RIGHT, "class/b.zip": nested(0), "class/c/../../x.py": RIGHT}
    graded = grade(write(tmp_path, {"all.zip": zipped(files)}) / "all.zip", mini)
    assert sorted(path.name for path in (graded.out / "students").iterdir()) == ["a", "b", "c"]
    assert "would escape" in graded.result("c")["problem"]
    assert graded.scores("a") == graded.scores("b") == FULL


@pytest.mark.parametrize(
    ("source", "words"),
    [("missing", "is missing"), ("empty", "no submissions"), ("bad.zip", "not a zip file")],
)
def test_an_unusable_class_is_a_clear_error(mini, tmp_path, source, words):
    write(tmp_path, {"bad.zip": b"?", "empty/.DS_Store": b""})
    process = run("grade", source, "--out", "out", "--course", mini, cwd=tmp_path)
    assert process.returncode == 2
    assert words in process.stderr
    assert not (tmp_path / "out/grades.csv").exists()
