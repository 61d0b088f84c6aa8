"""`grader build`: keeping `exercises/` in step with `solutions/`."""

from collections.abc import Sequence
from pathlib import Path

from grader.course.model import Course, Task
from grader.course.notebooks import notebook_of
from grader.course.starter import starter_files
from grader.course.stubs import Stub
from grader.generated import GeneratedFiles, State


def build(*, course: str | Path | None = None, check: bool = False) -> dict[str, State]:
    """Bring the stubs up to date, or with `check` only look. Edited stubs are never touched."""
    found = Course.find(course)
    found.need_solutions("Stubs")
    files = exercise_files(found, found.select(()))
    return GeneratedFiles(found.root / "exercises").update(files, only_look=check)


def exercise_files(course: Course, tasks: Sequence[Task]) -> dict[str, bytes]:
    """Return the starter for these tasks, and a notebook for each of their modules."""
    files = starter_files(course, tasks)
    for module in dict.fromkeys(task.module for task in tasks):
        files[f"{module}.ipynb"] = notebook_of(Stub.of(course, f"{module}.py", tasks)).encode()
    return files
