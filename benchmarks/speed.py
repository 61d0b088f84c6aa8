"""Time `grader grade` against a fresh pytest for each submission: python -m benchmarks.speed"""

import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import typer

from benchmarks.answers import COURSE, write_class
from grader.course.model import Course
from grader.jobs import usable_cores


def main(submissions: int = 200, sample: int = 16, jobs: int = usable_cores()) -> None:
    """Both sides get `jobs` at a time. Pytest is timed on the first `sample` submissions."""
    with tempfile.TemporaryDirectory() as temporary:
        folder, out = Path(temporary, "class"), Path(temporary, "out")
        folder.mkdir()
        expected = write_class(folder, submissions)

        start = time.perf_counter()
        command = ["grade", folder, "--out", out, "--course", COURSE, "--jobs", jobs]
        _python("grader", *command, "--device", "cpu").check_returncode()
        ours = (time.perf_counter() - start) / submissions
        start = time.perf_counter()
        _python("grader", *command, "--device", "cpu").check_returncode()
        again = (time.perf_counter() - start) / submissions
        with (out / "grades.csv").open(encoding="utf-8") as table:
            scores = {row["student"]: float(row["score"]) for row in csv.DictReader(table)}

        chosen = list(expected)[:sample]
        start = time.perf_counter()
        with ThreadPoolExecutor(jobs) as pool:
            passes = list(pool.map(_fresh_pytest, [folder / f"{name}.py" for name in chosen]))
        theirs = (time.perf_counter() - start) / len(chosen)

    if scores != expected or passes != [expected[name] for name in chosen]:
        sys.exit("The scores are not the expected ones, so the times mean nothing.")
    print(f"grader grade   {ours * 1000:6.0f} ms each ({submissions} submissions, {jobs} jobs)")
    print(f"fresh pytest   {theirs * 1000:6.0f} ms each ({len(chosen)} submissions, {jobs} jobs)")
    print(f"unchanged      {again * 1000:6.1f} ms each (the same command again)")
    print(f"ratio          {theirs / ours:6.1f}")


def _fresh_pytest(submission: Path) -> int:
    """How many checks pass. It prints no tracebacks and writes no report, to be at its fastest."""
    references = " ".join(f"{t.name}={t.reference}" for t in Course.find(COURSE).tasks.values())
    options = ["-c", os.devnull, "--rootdir", COURSE, "-q", "--tb=no", "-p", "no:cacheprovider"]
    run = _python(
        *("pytest", "-p", "benchmarks.in_process", *options, COURSE / "tests" / "public"),
        SUBMISSION=str(submission),
        REFERENCES=references,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        OMP_NUM_THREADS="1",
    )
    return sum(map(int, re.findall(r"(\d+) passed", run.stdout)))


def _python(*arguments: object, **variables: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


if __name__ == "__main__":
    typer.run(main)
