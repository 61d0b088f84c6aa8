"""An output folder in format 1 opens whole. Its files are never to be regenerated."""

import json
import shutil

import msgspec

from grader.batch.publishing import publish
from grader.course.model import Course
from grader.store import Store
from kit_support import ROOT


def test_format_1_gives_the_same_grades_and_loses_no_field(mini, tmp_path):
    store = Store(shutil.copytree(ROOT / "tests/kit/format-1", tmp_path / "out"))
    for file in store.out.glob("raw/*.json"):
        opened = store.batch() if file.stem == "class" else store.raw(file.stem)
        assert holds(json.loads(msgspec.json.encode(opened)), json.loads(file.read_bytes()))
    students = publish(Course.find(mini), store.batch(), store).standings.students
    assert {s.id: s.score for s in students} == {"00246": 6.8, "00247": 7.25, "00248": None}


def holds(new, old):
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return all(holds(*pair) for pair in zip(new, old, strict=True))
    return new == old
