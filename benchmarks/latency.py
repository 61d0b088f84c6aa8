"""How long a student waits, against a fresh pytest of one task: python -m benchmarks.latency"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import pexpect
import typer

import grader
from grader.course.model import BUNDLED, Course

TASKS = {"tensors.softmax": "softmax", "optimizers.Adam": "Adam- and not AdamW"}  # and their -k


def main(runs: int = 5) -> None:
    """Medians, in a handout of the whole course, with right answers."""
    with tempfile.TemporaryDirectory() as temporary:
        handout = Path(temporary)
        grader.init(handout, course=BUNDLED, device="cpu")
        for module, source in Course.find(BUNDLED).solutions.items():
            (handout / "exercises" / f"{module}.py").write_text(source, "utf-8")
        for task, keyword in TASKS.items():
            suite = f"tests/public/test_{task.partition('.')[0]}.py"
            pytest = _median(runs, _command(handout, "pytest", "-q", suite, "-k", keyword))
            check = _median(runs, _command(handout, "grader", "check", task))
            save = _save_to_verdict(handout, task, runs)
            print(f"{task}: fresh pytest {pytest:.2f} s")
            print(f"  cold check      {check:.2f} s ({check / pytest:.2f} of it)")
            print(f"  save to verdict {save:.2f} s ({save / pytest:.2f} of it)")


def _command(handout: Path, *arguments: str) -> Callable[[], object]:
    command = [sys.executable, "-m", *arguments]
    return lambda: subprocess.run(command, cwd=handout, check=True, capture_output=True)


def _save_to_verdict(handout: Path, task: str, runs: int) -> float:
    screen = pexpect.spawn(sys.executable, ["-m", "grader", "watch", task], cwd=handout)
    screen.expect("q quit")

    def save() -> None:
        with (handout / "exercises" / f"{task.partition('.')[0]}.py").open("a") as file:
            file.write("# saved again\n")
        screen.expect("1 of 1 tasks pass")

    def settle() -> None:
        screen.expect(pexpect.TIMEOUT, timeout=1)
        screen.expect(r"(?s).*")

    try:
        return _median(runs, save, settle)
    finally:
        screen.close()


def _median(
    runs: int, work: Callable[[], object], before: Callable[[], None] = lambda: None
) -> float:
    times = []
    for _ in range(runs):
        before()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


if __name__ == "__main__":
    typer.run(main)
