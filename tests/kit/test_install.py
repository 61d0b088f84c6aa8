"""`grader demo`, installed away from the checkout."""

import csv
import os
import subprocess

import pytest

from installing import copy_checkout, environment

pytestmark = pytest.mark.slow


def test_the_demo_runs_when_installed_from_a_git_url(tmp_path):
    """Pip builds a wheel from the clone, and installs that."""
    checkout = copy_checkout(tmp_path / "checkout")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        subprocess.run(["git", *command], cwd=checkout, check=True, capture_output=True)
    grader = environment(tmp_path / "env", f"git+{checkout.as_uri()}").with_name("grader")
    home = os.environ | {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    demo = subprocess.run([grader, "demo"], cwd=tmp_path, env=home, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert "demo-reports/index.html" in demo.stdout
    with (tmp_path / "demo-reports/grades.csv").open(encoding="utf-8") as table:
        rows = {row["student"]: row for row in csv.DictReader(table)}
    assert rows["all-correct"]["score"] == rows["all-correct"]["max_score"]
    assert rows["untouched"]["score"] == "0"
    assert len({row["score"] for row in rows.values()}) > 5
