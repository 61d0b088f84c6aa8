"""What the judge needs to know about each of pytest's collected tests."""

import inspect
import re
from typing import Any

import pytest
from msgspec import Struct

from grader.course.model import Course, Task, module_of
from grader.errors import InputError

SUITES = ("public", "hidden")


class Check(Struct, frozen=True, cache_hash=True):
    """One test with one set of parameters. Its runs on cpu and on cuda share an `id`."""

    id: str
    device: str
    task: Task
    hidden: bool
    weight: float
    description: str
    parameters: str
    draw: str = ""
    simulated: bool = False  # whether its "cuda" is the simulated one

    @property
    def where(self) -> str:
        return "simulated" if self.simulated else self.device

    @classmethod
    def of(cls, item: pytest.Item, course: Course) -> "Check | None":
        """None for a task that a handout leaves out."""
        file = item.path.resolve().relative_to(course.root / "tests")
        name, mark = item.nodeid.partition("::")[2], item.get_closest_marker("task")
        task_id = f"{module_of(file)}.{mark.args[0] if mark and mark.args else ''}"
        if not mark or task_id not in course.tasks:
            if mark and course.is_handout:
                return None
            fix = (
                f'mark it @pytest.mark.task("NAME"), with a task of solutions/{module_of(file)}.py'
            )
            raise InputError(f"{item.nodeid} belongs to no task: {fix}.")
        weight = mark.kwargs.get("weight", 1)
        if not isinstance(weight, int | float) or not 0 < weight < float("inf"):
            raise InputError(f"{item.nodeid} needs a weight above zero, not {weight!r}.")
        parameters = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        if "device" in parameters:
            name = re.sub(r"\[(cpu|cuda)-?", "[", name, count=1).removesuffix("[]")
        docstring = inspect.getdoc(getattr(item, "function", None)) or ""
        title = name.partition("[")[0].rpartition("::")[2].removeprefix("test_").replace("_", " ")
        return cls(
            id=f"{file.as_posix()}::{name}",
            device=parameters.pop("device", "cpu"),
            task=course.tasks[task_id],
            hidden=file.parts[0] == "hidden",
            weight=weight,
            description=" ".join(docstring.partition("\n\n")[0].split()) or title.capitalize(),
            parameters=_show(parameters),
            draw=draw.args[0] if (draw := item.get_closest_marker("draw")) else "",
        )


def _show(parameters: dict[str, Any]) -> str:
    shown = [
        _show(value) if isinstance(value, dict) else f"{name}={_short(value)}"
        for name, value in parameters.items()
        if name != "task"
    ]
    return ", ".join(filter(None, shown))


def _short(value: object) -> str:
    return getattr(value, "__name__", None) or " ".join(repr(value).split())[:80]
