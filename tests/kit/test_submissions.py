"""What people hand in is found and read as a person would, or flagged with the cause."""

import io
import tarfile
import zipfile

import pytest

from kit_support import FULL, RIGHT, double_that, grade, right_but, run, write

STUB = "".join(
    f"def {n}(*a):\n    raise NotImplementedError\n" for n in ("double", "softmax", "SGD")
)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name, text):
    buffer, entry = io.BytesIO(), tarfile.TarInfo(name)
    entry.size = len(text)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def nested(depth):
    return zipped({"inner.zip": nested(depth - 1)}) if depth else zipped({"basics.py": RIGHT})


def needing(top):
    return {"basics.py": double_that("return TABLE['factor'] * x", top=top)}


FOLDERS = {
    "wrapped": {"hw/exercises/basics.py": RIGHT, "__MACOSX/hw/._basics.py": b"\0\5"},
    "renamed": {"Basics (1).py": RIGHT},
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
    "corrupt.zip": (b"PK\3\4 and no more", "not a zip file"),
    "bomb.zip": (zipped({"basics.py": "#" * 2**25}), "over 1 MB"),
    "too-deep.zip": (nested(5), "3 levels of archives"),
    "utf-16.py": (RIGHT.encode("utf-16"), "save it as UTF-8"),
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


def test_a_class_can_be_an_archive(mini, tmp_path):
    files = {"class/a/basics.py": RIGHT, "class/b.zip": nested(0), "../escape.py": RIGHT}
    graded = grade(write(tmp_path, {"all.zip": zipped(files)}) / "all.zip", mini)
    assert sorted(path.name for path in (graded.out / "students").iterdir()) == ["a", "b"]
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
    assert not (tmp_path / "out").exists()
