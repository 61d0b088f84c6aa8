"""The files that students start from, over which each submission is laid."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from grader.course.model import RECORDED, Course, Task, files_under
from grader.course.stubs import Stub, is_handed_out
from grader.errors import InputError

STARTER = RECORDED / "starter"  # a handout's own copy, since students edit `exercises/`
_CODE = re.compile(r"\.(?:py[cio]?|ipynb)\b", re.IGNORECASE)


def starter_files(course: Course, tasks: Collection[Task]) -> dict[str, bytes]:
    """Return the stubs of these tasks, the helpers that are given, and the data."""
    modules, files = {task.module for task in tasks}, data_files(course)
    for file in (file for file in course.files if file.endswith(".py")):
        module = file.removesuffix(".py")
        if module in modules or (module not in course.names and is_handed_out(course, file)):
            files[file] = Stub.of(course, file, tasks).script().encode()
    return files


def data_files(course: Course) -> dict[str, bytes]:
    """Return what is not code under `solutions/`. A copy such as `a.py.bak` or `a.py~` is code."""
    return {name: data for name, data in course.files.items() if not _CODE.search(Path(name).name)}


def starter_of(course: Course) -> dict[str, bytes]:
    """Return the starter of a whole course or handout."""
    if course.is_handout:
        return files_under(course.root / STARTER)
    with suppress(InputError):  # a task that has no docstring yet can be checked without stubs
        return starter_files(course, set(course.tasks.values()))
    return data_files(course)
