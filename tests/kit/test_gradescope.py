"""The autograder zip, run in a copy of Gradescope's folder layout."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import psutil
import pytest
import torch

import grader
from installing import WITHOUT_LANDLOCK, environment, open_to_all
from kit_support import right_but, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux"),
]

PRYING = """
def double(x):
    print(x)
    return 2 * x if open(f"{ROOT}/source/solutions/basics.py") else x
def softmax(x, dim): return x.exp() / x.exp().sum(dim, keepdim=True)
"""
METADATA = {
    "created_at": "2027-03-15T14:22:32.365935-07:00",
    "assignment": {"due_date": "2027-03-12T23:59:00.000000-07:00"},
    "users": [{"name": "Zoë", "assignment": {"due_date": "2027-03-14T23:59:00.000000-07:00"}}],
}


@pytest.fixture(scope="module")
def root(mini):
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        root.chmod(0o755)
        bundle = zipfile.ZipFile(
            grader.export_gradescope(root / "a.zip", only=["hw1"], course=mini)
        )
        assert bundle.getinfo("run_autograder").external_attr >> 16 & 0o111
        bundle.extractall(root / "source")
        (root / "a.zip").unlink()
        python = environment(root / "venv", "--editable", root / "source")
        compile_course = [
            python,
            "-P",
            "-m",
            "grader.exports.autograder",
            root / "source",
            "--compile",
        ]
        subprocess.run(compile_course, check=True)
        write(root, {"submission/basics.py": right_but(f"ROOT = {temporary!r}{PRYING}")})
        write(root, {"submission_metadata.json": json.dumps(METADATA)})
        yield root


def autograde(root, *wrapper, **variables):
    """The results, and the most memory that all its processes held at once, in MB."""
    variables = (
        os.environ | {"AUTOGRADER": str(root), "GRADER_VENV": str(root / "venv")} | variables
    )
    process = psutil.Popen(
        [*wrapper, "bash", root / "source/run_autograder"], cwd=root, env=variables
    )
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(
                peak, sum(p.memory_full_info().pss for p in process.children(recursive=True))
            )
        time.sleep(0.05)
    return json.loads((root / "results/results.json").read_bytes()), peak / 2**20


@pytest.mark.parametrize("landlock", [True, False])
def test_it_grades_confined_and_keeps_hidden_checks_hidden(root, landlock):
    if not landlock and (os.getuid() or not open_to_all((root / "venv/bin/python").resolve())):
        pytest.skip("without Landlock it needs root, and a Python that every user can run")
    then_run = f"{WITHOUT_LANDLOCK}\nimport os, sys\nos.execvp(sys.argv[1], sys.argv[1:])"
    results, memory = autograde(root, *[] if landlock else [sys.executable, "-c", then_run])
    assert {t["name"]: (t.get("score"), t["visibility"]) for t in results["tests"]} == {
        "basics.double": (0, "visible"),
        "basics.double (hidden checks)": (0, "after_published"),
        "basics.softmax": (1, "visible"),
        "basics.softmax (hidden checks)": (0.25, "after_published"),
        "basics.SGD": (3, "visible"),
        "basics.SGD (hidden checks)": (3, "after_published"),
        "Lateness": (None, "after_published"),
    }
    assert results["score"] == 6.52  # 7.25, a day late by the student's own deadline
    assert "PermissionError" in results["tests"][0]["output"]
    assert results["tests"][2]["output"] == ""
    assert len(list(root.glob("source/.grader/compiled/basics/*"))) == 1  # it was found there
    assert "7.654" not in json.dumps(results)
    assert memory < 768 - 268 or torch.version.cuda  # what is left is the submission's limit


def test_a_fault_still_leaves_valid_results_with_no_score(root):
    results, _ = autograde(root, GRADER_VENV=str(root / "gone"))
    assert "score" not in results
    assert "through no fault of yours" in results["output"]
