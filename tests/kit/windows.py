"""A student's commands in a virtual environment on Windows, under Wine: `make windows`."""

import json
import os
import subprocess
import zipfile

import pytest

import grader
from kit_support import RIGHT, ROOT, double_that, write

HOME = ROOT / ".venv-windows"
WINE = os.environ | {
    "WINEPREFIX": str(HOME / "wine"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": "ucrtbase=n,b;wbemprox=",  # Wine 8 lacks parts of these two,
    "KMP_AFFINITY": "disabled",  # and the call by which OpenMP counts cores
    "PYTHONUNBUFFERED": "1",
}


@pytest.fixture
def handout(mini, tmp_path):
    grader.init(tmp_path / "hand out", only=["basics"], course=mini)
    return tmp_path / "hand out"


def start(handout, *arguments):
    command = ["wine", HOME / "venv/Scripts/python.exe", "-m", "grader", *arguments]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=handout, env=WINE, errors="replace", **streams)


def statuses(handout):
    printed = start(handout, "check", "--json", "r.json", "--html", "r.html").communicate()[0]
    assert (handout / "r.html").exists(), printed
    return [task["status"] for task in json.loads((handout / "r.json").read_bytes())["tasks"]]


def test_check_hint_and_pack(handout):
    body = "pathlib.Path.home()\nreturn int(open('data/two.txt').read()) * ONE * x"
    answer = double_that(body, top="import pathlib\nfrom parts.one import ONE")
    write(
        handout / "exercises", {"basics.py": answer, "parts/one.py": "ONE = 1", "data/two.txt": "2"}
    )
    assert statuses(handout) == ["passed"] * 3
    assert "Go downhill" in start(handout, "hint", "basics.SGD").communicate()[0]
    start(handout, "pack").communicate()
    assert "exercises/data/two.txt" in zipfile.ZipFile(handout / "submission.zip").namelist()


@pytest.mark.parametrize("body", ["sum(range(10**10))", "__import__('time').sleep(200)"])
def test_the_time_limit_costs_one_task(handout, body):
    write(handout, {"exercises/basics.py": double_that(body)})
    assert statuses(handout) == ["timeout", "passed", "passed"]


def test_watch_follows_a_save(handout):
    with start(handout, "watch") as watching:
        try:
            assert any("0 of 3 tasks" in line for line in watching.stdout)
            write(handout, {"exercises/basics.py": RIGHT})
            assert any("All done" in line for line in watching.stdout)
        finally:
            subprocess.run(["wineserver", "-k"], env=WINE)
