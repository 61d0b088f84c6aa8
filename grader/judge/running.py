"""Running one check against one implementation: what `compare` and `observe` do."""

import math
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle
import msgspec
import pytest
from msgspec.structs import replace

from grader.course.tasks import Task
from grader.errors import GraderFault
from grader.judge import wording
from grader.judge.compare import Tolerance, differences
from grader.judge.compiled import Check, Comparison
from grader.judge.pictures import picture_of
from grader.results import Failure, Metric, Picture
from grader.run.messages import Call, CellCheck, SuiteCheck
from grader.run.observations import as_tensors
from grader.run.process import ENDS_TASK, Outcome, StudentProcess, free_memory
from grader.sizes import MB
from grader.submission.answers import Answer
from grader.submission.notes import MAX_TEXT
from grader.submission.source import Frame

Scenario = Callable[[Any], Any]
Drawing = Callable[[], Picture | None]

_LEAST_FREE = 4 * MB


class CheckFailed(pytest.fail.Exception):  # type: ignore[name-defined, misc]
    def __init__(self, failure: Failure, drawing: Drawing | None = None) -> None:
        lines = [failure.cause, failure.detail, *failure.trace, failure.advice]
        super().__init__("\n".join(filter(None, lines)), pytrace=False)
        self.failure, self.drawing = failure, drawing


class NotRun(pytest.skip.Exception):  # type: ignore[name-defined, misc]
    """This run of a check counts for nothing, either way."""


@dataclass(frozen=True)
class Implementation:
    """A task's definition in a process, or else the failure that says why there is none."""

    process: StudentProcess
    task: Task
    answer: Answer | None
    absent: Failure | None

    @classmethod
    def find(cls, process: StudentProcess, task: Task) -> "Implementation":
        """Look for a task among the files that the process has opened."""
        if not process.index:
            return cls(process, task, None, wording.failure("unreadable"))
        if not (answer := process.index.answers.get(task.id)):
            return cls(process, task, None, wording.failure("missing", task.name))
        return cls(process, task, answer, None if answer.attempted else wording.failure("stub"))


class CheckRun:
    """One run of one check. `outcomes` collects what its scenarios came to."""

    def __init__(self, check: Check, implementation: Implementation) -> None:
        self.check, self.implementation = check, implementation
        self.outcomes: list[Outcome] = []
        self.position = 0  # how many comparisons its test has asked for
        self.observes = False  # whether its test has asked for observations
        self.metrics: list[Metric] = []
        self.ended: CheckFailed | None = None  # a failure that stands even if the test catches it

    def compare(self, scenario: Scenario, tolerance: Tolerance, line: int) -> None:
        """Make the comparison that the test asks for on this line."""
        comparison = self.expected(scenario, tolerance, line)
        self.position += 1
        self.make(comparison, comparison.scenario or cloudpickle.dumps(scenario))

    def expected(self, scenario: Scenario, tolerance: Tolerance, line: int) -> Comparison:
        compiled = [known for known in self.check.comparisons if known.position == self.position]
        if not compiled:
            raise GraderFault("It makes a comparison that it did not make for the solution.")
        return min(compiled, key=lambda known: known.line != line)

    def make(self, comparison: Comparison, scenario: bytes) -> None:
        """Run a pickled scenario, and raise CheckFailed unless it observes what a reference did."""
        self._match(got := self._run(scenario, self.check.device == "simulated"), comparison)
        unasked = got.looked_for_gpu and not comparison.accepted[0].looked_for_gpu
        if unasked and self.check.device == "cpu" and not self.implementation.process.launcher.gpus:
            try:  # code that takes a GPU whenever there is one fails only where there is one
                with suppress(NotRun):
                    self._match(self._run(scenario, simulated=True), comparison)
            except CheckFailed as failed:
                raise CheckFailed(wording.beside_gpu(failed.failure), failed.drawing) from None

    def observe(self, scenario: Scenario) -> Any:
        self.observes, simulated = True, self.check.device == "simulated"
        return as_tensors(self._run(cloudpickle.dumps(scenario), simulated).value)

    def run_plain(self, plain: CellCheck | SuiteCheck) -> dict[str, str]:
        """Run a plain check, and return what its process reports unless that is a failure."""
        self.observes = True
        report = msgspec.convert(
            self._run(cloudpickle.dumps(plain), False, True).value, dict[str, str]
        )
        if (verdict := report.get("verdict")) == "skipped":
            pytest.skip("The test skips itself.")
        if verdict != "passed":
            kind = verdict if verdict in ("assertion", "equals_anything", "replaced") else "form"
            detail = "There is no such test." if verdict == "absent" else report.get("detail", "")
            raise CheckFailed(replace(wording.failure(kind), detail=detail[:MAX_TEXT]))
        return report

    def refuse_loops(self, scenario: Callable[[Any, int], Any], sizes: tuple[int, int]) -> None:
        """Fail if the steps of Python grow with the size, by half a step for each item or more."""
        from grader.run.methods import growth

        counted = self.observe(partial(growth, scenario, sizes))
        steps, frame = msgspec.convert(counted, tuple[int, Frame | None])
        if 2 * steps >= (items := sizes[1] - sizes[0]):
            raise CheckFailed(wording.of_loop(steps, items, frame))

    def score(self, value: float, name: str, zero: float, full: float) -> None:
        if zero == full or not math.isfinite(zero - full):
            raise GraderFault("`score` needs two different numbers for `zero` and `full`.")
        if not math.isfinite(value):
            raise CheckFailed(wording.failure("unmeasured", name))
        self.observes = True
        self.metrics.append(Metric(name, float(f"{value:.7g}"), zero, full))

    def _match(self, got: Outcome, comparison: Comparison) -> None:
        tolerance, accepted = comparison.tolerance, comparison.accepted
        if got.changed - accepted[0].changed:
            raise CheckFailed(wording.failure("changed_input"))
        if got.encoded == accepted[0].encoded:
            return
        found = (next(differences(got.value, ours.value, tolerance), None) for ours in accepted)
        if (first := next(found)) and all(found):
            library = self.implementation.task.reference.partition(".")[0]
            sides = got.value, accepted[0].value
            drawing = partial(picture_of, first, *sides, tolerance, self.check.draw)
            raise CheckFailed(wording.of_difference(first, library or "the solution"), drawing)

    def _run(self, scenario: bytes, simulated: bool, is_plain: bool = False) -> Outcome:
        """Run a scenario. In the simulation, only what a real GPU would raise too is an error."""
        process, task = self.implementation.process, self.implementation.task
        if absent := self.implementation.absent:
            raise CheckFailed(absent)
        file = self.implementation.answer.file if self.implementation.answer else ""
        name, forbid = (task.name, task.forbid) if file else (task.reference, ())
        launcher, limits, seed = process.launcher, process.launcher.limits.of(task), self.check.seed
        outcome = process.run(Call(file, name, forbid, scenario, seed, simulated, limits, is_plain))
        if simulated and outcome.error and not outcome.error.is_own:
            raise NotRun("simulated: not run, as it cannot follow this code")
        self.outcomes.append(outcome)
        if not (error := outcome.error):
            return outcome
        if shutil.disk_usage(launcher.scratch).free < _LEAST_FREE:
            raise GraderFault("The disk is full, which may be why a check failed.")
        on_gpu = error.kind == "memory" and self.check.device == "cuda"
        if on_gpu and free_memory(launcher, launcher.gpu) < limits.memory_mb * MB:
            raise GraderFault("Others have filled the GPU, which may be why a check failed.")
        failed = CheckFailed(wording.of_error(error, task, limits))
        if error.kind in ENDS_TASK:
            self.ended = failed
        raise failed
