"""A number is exported only if the grader read all that could hold the work."""

import csv
import io
import json
import zipfile

import pytest
from hypothesis import strategies as st

import grader
from kit_support import RIGHT, double_that, generated, write, zipped

STUB = "".join(
    f"def {n}(*a):\n    raise NotImplementedError\n" for n in ("double", "softmax", "SGD")
)
WRONG = double_that("return x")


def notebook(source):
    return json.dumps(
        {"cells": [{"cell_type": "code", "source": source.splitlines(True)}]}, indent=1
    )


def conflicted(text):
    lines = text.splitlines(True)
    middle = len(lines) // 2 + 1
    return "".join([*lines[:middle], "<<<<<<< HEAD\n=======\n>>>>>>> main\n", *lines[middle:]])


HELD = {
    "conflicted": {"basics.ipynb": conflicted(notebook(RIGHT))},
    "truncated": {"basics.ipynb": notebook(RIGHT)[:-40]},
    "utf-16": {"mine.py": RIGHT.encode("utf-16")},
    "rar": {"work.rar": b"Rar!\x1a\7"},
    "as-text": {"answers.txt": RIGHT},
    "two-differ": {"basics.ipynb": notebook(RIGHT), "basics (1).ipynb": notebook(WRONG)},
    "helper-missing": {"basics.py": double_that("return TWO * x", top="from gone import TWO")},
}
EXPORTED = {
    "py-txt": ({"basics.py.txt": RIGHT}, "8"),
    "ipynb-json": ({"basics.ipynb.json": notebook(RIGHT)}, "8"),
    "right-beside-damage": ({"basics.py": RIGHT, "basics.ipynb": "{"}, "8"),
    "wrong-with-a-report": (
        {"basics.py": WRONG, "report.pdf": b"%PDF", "w.pt": zipped({"a": ""})},
        "6",
    ),
    "untouched": ({"README.md": "Hello"}, "0"),
}


def exported(folder, course):
    """Each student's cell in a gradebook, and who is listed for attention."""
    out, book = folder.with_name("out"), folder.with_name("book.csv")
    grades = grader.grade(folder, out, only=["basics"], course=course)
    book.write_text("ID,basics\n" + "".join(f"{path.name},\n" for path in folder.iterdir()))
    filled = grader.export_gradebook(out, book).file.read_text()
    listed = {s.id for found in grades.standings.attention().values() for s, _ in found}
    return dict(list(csv.reader(io.StringIO(filled)))[1:]), listed


def test_unread_work_beside_a_stub_is_held_until_a_person_settles_it(mini, tmp_path):
    for student, files in (HELD | {name: files for name, (files, _) in EXPORTED.items()}).items():
        write(tmp_path / "class" / student, {"basics.py": STUB} | files)
    cells, listed = exported(tmp_path / "class", mini)
    assert cells == dict.fromkeys(HELD, "") | {name: cell for name, (_, cell) in EXPORTED.items()}
    assert listed == set(HELD)
    with (tmp_path / "out/grades.csv").open() as table:
        assert {row["student"]: row["score"] for row in csv.DictReader(table)} == cells
    assert "not final" in (tmp_path / "out/students/rar/report.html").read_text("utf-8")
    assert "Flagged for" in (tmp_path / "out/instructor/rar/report.html").read_text("utf-8")
    settled = "student,score,task,reason\nrar,7,,by hand\nhelper-missing,1,double,late file"
    write(tmp_path / "out", {"overrides.csv": settled})
    cells, listed = exported(tmp_path / "class", mini)
    assert (cells["rar"], cells["helper-missing"], len(listed)) == ("7", "7", len(HELD) - 2)


def packed(name, data, method):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        archive.writestr(name, data)
    return buffer.getvalue()


RENAMES = ["{}.txt", "{}.json", "{}.bak", "{}~", "Copy of {}", "old/{}", "{} ", "work", "{}.rar"]
HARMS = [
    *(lambda name, data, pattern=pattern: (pattern.format(name), data) for pattern in RENAMES),
    lambda name, data: (name.upper(), data),
    lambda name, data: (name.replace(".", " (1).", 1), data),
    lambda name, data: (name, b""),
    lambda name, data: (name, data + b"\0" * 9),
    lambda name, data: (name, data.decode("latin-1").encode("utf-16")),
    lambda name, data: (name, conflicted(data.decode("latin-1")).encode("latin-1")),
    # A script that is cut short cannot be told from one that is unfinished.
    lambda name, data: (name, data if b"import" in data[:20].replace(b"\0", b"") else data[:-30]),
    lambda name, data: ("work.zip", packed(name, data, zipfile.ZIP_DEFLATED)),
    lambda name, data: ("work.zip", packed(name, data, zipfile.ZIP_LZMA)),
    lambda name, data: ("work.zip", packed(name, data, zipfile.ZIP_BZIP2)),
]


@st.composite
def mishandled(draw):
    name, text = draw(st.sampled_from([("basics.py", RIGHT), ("basics.ipynb", notebook(RIGHT))]))
    files = draw(st.sampled_from([{}, {"basics.py": STUB, "basics.ipynb": notebook(STUB)}])).copy()
    for _ in range(draw(st.integers(1, 2))):  # it may be there twice
        file = name, text.encode()
        for harm in draw(st.lists(st.sampled_from(HARMS), min_size=1, max_size=2)):
            file = harm(*file)
        files[file[0]] = file[1]
    return files


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_right_work_that_was_mishandled_is_never_silently_marked_down(mini, tmp_path):
    for number, files in enumerate(generated(mishandled(), 120)):
        write(tmp_path / "class" / f"s{number}", files)
    cells, listed = exported(tmp_path / "class", mini)
    assert {cell for student, cell in cells.items() if student not in listed} == {"8"}
    assert {cells[student] for student in listed} <= {"", "8"}
    assert 10 < len(listed) < len(cells) - 10
