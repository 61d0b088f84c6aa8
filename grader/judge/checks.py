"""Reading a check from each of the tests that pytest collects."""

import inspect
import re
from collections.abc import Collection
from typing import Any

import pytest
from msgspec.structs import replace

from grader.course.layout import module_of
from grader.course.model import Course
from grader.course.secret import derive_seed
from grader.errors import InputError
from grader.judge.compiled import Check

_PLAIN = {"run_cell", "run_test"}


def check_of(item: pytest.Item, course: Course) -> Check | None:
    """Return None for the test of a task that a handout leaves out."""
    file = item.path.resolve().relative_to(course.root / "tests")
    name, mark = item.nodeid.partition("::")[2], item.get_closest_marker("task")
    task = f"{module_of(file)}.{mark.args[0] if mark and mark.args else ''}"
    if not mark or task not in course.tasks or course.tasks[task].written:
        if mark and course.is_handout:
            return None
        fix = f'mark it @pytest.mark.task("NAME"), with a task of the module {module_of(file)}'
        raise InputError(f"{item.nodeid} belongs to no task: {fix}.")
    weight = mark.kwargs.get("weight", 1)
    if not isinstance(weight, int | float) or not 0 < weight < float("inf"):
        raise InputError(f"{item.nodeid} needs a weight above zero, not {weight!r}.")
    points = mark.kwargs.get("points")
    if points is not None and not (isinstance(points, int | float) and 0 <= points < float("inf")):
        raise InputError(f"{item.nodeid} needs points of zero or more, not {points!r}.")
    parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
    if "device" in parameters:
        name = re.sub(r"\[(cpu|cuda)-?", "[", name, count=1).removesuffix("[]")
    docstring = inspect.getdoc(getattr(item, "function", None)) or ""
    title = name.partition("[")[0].rpartition("::")[2].removeprefix("test_").replace("_", " ")
    return Check(
        id=f"{file.as_posix()}::{name}",
        task=task,
        device=parameters.pop("device", "cpu"),
        hidden=file.parts[0] == "hidden",
        weight=float(weight),
        points=points,
        is_plain=not _PLAIN.isdisjoint(getattr(item, "fixturenames", ())),
        description=" ".join(docstring.partition("\n\n")[0].split()) or title.capitalize(),
        parameters=_show(parameters),
        draw=draw.args[0] if (draw := item.get_closest_marker("draw")) else "",
    )


def runs_of(check: Check, devices: Collection[str], secret: bytes) -> list[Check]:
    """Seed a check. One that is written for cuda runs on the real GPU, the simulated, or both."""
    check = replace(check, seed=derive_seed(secret if check.hidden else b"public", check.id))
    runs = [check, replace(check, device="simulated")] if check.device == "cuda" else [check]
    return [run for run in runs if run.device in devices]


def _show(parameters: dict[str, Any]) -> str:
    shown = [
        _show(value) if isinstance(value, dict) else f"{name}={_short(value)}"
        for name, value in parameters.items()
        if name != "task"
    ]
    return ", ".join(filter(None, shown))


def _short(value: object) -> str:
    return getattr(value, "__name__", None) or " ".join(repr(value).split())[:80]
