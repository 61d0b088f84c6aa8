"""What the reference observes in each scenario: worked out once, however many submissions come."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import cloudpickle
import pytest

from grader.course.model import Course
from grader.course.secret import derive_seed, read_secret
from grader.errors import GraderFault
from grader.judge.checks import Check
from grader.judge.compare import Tolerance
from grader.judge.recording import Recording
from grader.run.messages import Open
from grader.run.observations import Opaque, leaves
from grader.run.process import Outcome, StudentProcess

Scenario = Callable[[Any], Any]


class NotRun(pytest.skip.Exception):  # type: ignore[name-defined, misc]
    """This run of a check counts for nothing, either way."""


@dataclass(frozen=True)
class Comparison:
    scenario: bytes
    tolerance: Tolerance
    accepted: list[Outcome]  # one for each reference


@dataclass
class Script:
    """The comparisons that a test makes."""

    comparisons: list[Comparison] = field(default_factory=list)
    enough: int = 0  # if known: how many of them it takes to pass, with nothing else


class References:
    def __init__(self, course: Course, runner: StudentProcess, secret: bytes = b"") -> None:
        self.runner, self._course, self._other_secret = runner, course, secret
        self.recording = cache(partial(Recording.read, course.root))  # of a handout, by module
        self.scripts: dict[tuple[str, str], Script] = {}

    def seed(self, check: Check) -> int:
        return derive_seed(self._secret if check.hidden else b"public", check.id)

    def script(self, check: Check) -> Script:
        return self.scripts.setdefault((check.id, check.where), Script())

    def comparison(
        self, check: Check, position: int, scenario: Scenario, tolerance: Tolerance
    ) -> Comparison:
        """The nth that a check makes."""
        known = self.script(check).comparisons
        if position == len(known):
            pickled = cloudpickle.dumps(scenario)
            known.append(Comparison(pickled, tolerance, self._accepted(check, position, pickled)))
        return known[position]

    def _accepted(self, check: Check, position: int, scenario: bytes) -> list[Outcome]:
        task = check.task
        names = (task.reference or task.name, *task.also)
        if self._course.is_handout:
            if found := self.recording(task.module).expected.get((check.id, check.where, position)):
                return [
                    Outcome(o.encoded, o.changed, looked_for_gpu=o.looked_for_gpu) for o in found
                ]
            if not all("." in name for name in names):
                raise NotRun(f"{check.where}: not run, as this handout has no reference for it")
        return [self._run(check, name, scenario) for name in names]

    def _run(self, check: Check, name: str, scenario: bytes) -> Outcome:
        module = check.task.module
        file = "" if "." in name else f"{module}.py"
        if file and file not in self.runner.files.files:
            self.runner.open(Open({file: self._course.solutions[module]}, {}, []))
        outcome = self.runner.run(file, name, scenario, self.seed(check), check.simulated)
        if trouble := outcome.trouble:
            why = "\n".join([trouble.detail or trouble.kind, *trouble.trace])
            if check.simulated and trouble.kind != "misplaced":
                raise NotRun(f"simulated: not run, as it cannot follow the reference ({why})")
            raise GraderFault(f"The reference, {name}, cannot run the scenario: {why}")
        for leaf in leaves(outcome.value):
            if isinstance(leaf, Opaque):
                raise GraderFault(f"The scenario returns a {leaf.type_name}, not plain data.")
        return outcome

    @cached_property
    def _secret(self) -> bytes:
        return self._other_secret or read_secret(self._course)
