"""The eight standard answers to the comparison assignment, and their scores out of 60."""

import re
from pathlib import Path

from grader.course.answers import notes_on
from grader.course.model import Course

COURSE = Path(__file__).parent / "comparison"
SCORES = {
    **{"correct": 60, "unstable": 58, "nobias": 54, "bnvar": 57},
    **{"lastbatch": 57, "transpose": 54, "many": 34, "half": 30},
}


def write_class(folder: Path, size: int) -> dict[str, int]:
    """Write the answers in turn, no two files alike. Returns the score that each should get."""
    sources, expected = _sources(), {}
    for number in range(size):
        kind = list(SCORES)[number % len(SCORES)]
        student = f"{number:04}-{kind}"
        source = re.sub(r"\bweights\b", f"weights_{number}", sources[kind])
        (folder / f"{student}.py").write_text(source, "utf-8")
        expected[student] = SCORES[kind]
    return expected


def _sources() -> dict[str, str]:
    course = Course.find(COURSE)
    correct = re.sub(r"(?s)@task\(.*?\)\n(?=def |class )", "", course.solutions["assignment"])
    correct = correct.replace("from grader import task\n", "")
    sources = {"correct": correct, "many": correct}
    for task in course.tasks.values():
        for mistake in notes_on(course, task).mistakes:
            [(old, new)] = mistake.edits
            sources[mistake.name] = correct.replace(old, new)
            sources["many"] = sources["many"].replace(old, new)
    stub = (COURSE / "exercises" / "assignment.py").read_text("utf-8")
    sources["half"] = correct[: correct.index("class SGD")] + stub[stub.index("class SGD") :]
    return sources
