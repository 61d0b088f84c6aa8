"""One submission under examination: what the `compare` and `observe` fixtures do."""

import shutil
from collections.abc import Sequence
from typing import Any

import cloudpickle
import pytest
from msgspec.structs import replace

from grader.course.model import Task
from grader.errors import GraderFault
from grader.judge import wording
from grader.judge.bench import Bench, Scenario
from grader.judge.checks import Check
from grader.judge.compare import Tolerance, differences
from grader.judge.pictures import picture_of
from grader.results import Failure
from grader.run.messages import Open, Trouble
from grader.run.observations import Array
from grader.run.runner import Outcome, Runner
from grader.submission.program import Source
from grader.submission.survey import Survey

# After one of these a task's other checks are not run, so a hang costs one time limit.
_ENDS_TASK = ("timeout", "blocked", "forbidden", "memory", "disk", "processes", "garbled")
_LEAST_FREE = 4 * 2**20


class CheckFailed(pytest.fail.Exception):  # type: ignore[name-defined, misc]
    def __init__(self, failure: Failure) -> None:
        lines = [failure.cause, failure.detail, *failure.trace, failure.advice]
        super().__init__("\n".join(filter(None, lines)), pytrace=False)
        self.failure = failure


class Exam:
    def __init__(
        self, bench: Bench, runner: Runner, files: dict[str, Source], tasks: Sequence[Task]
    ) -> None:
        self.bench, self.runner = bench, runner
        self.ended: dict[str, Failure] = {}  # by task: why nothing more is run for it
        self._drawn: set[tuple[str, str]] = set()
        self.begin_check()
        wanted = list(dict.fromkeys(task.module for task in tasks))
        opened = runner.open(Open(files, bench.course.names, wanted)) if files else Survey()
        self.too_tangled = isinstance(opened, Trouble)
        self.survey = opened if isinstance(opened, Survey) else Survey()
        for task in tasks:
            answer = self.survey.answers.get(task.id)
            if self.too_tangled or not files:
                self.ended[task.id] = Failure("error", "The submission could not be read.")
            elif not answer:
                cause = f"No definition of {task.name} was found."
                self.ended[task.id] = Failure("not_attempted", cause)
            elif not answer.attempted:
                self.ended[task.id] = Failure("not_attempted", "Not attempted yet.")

    def begin_check(self) -> None:
        self.outcomes: list[Outcome] = []

    def compare(self, check: Check, scenario: Scenario, tolerance: Tolerance) -> None:
        pickled, accepted = self.bench.expected(check, len(self.outcomes), scenario)
        got = self._run(check, pickled)
        found = [
            next(differences(got.value, expected.value, tolerance), None) for expected in accepted
        ]
        if got.changed - accepted[0].changed:
            raise CheckFailed(wording.CHANGED_INPUT)
        if found[0] and all(found):
            library = check.task.reference.partition(".")[0]
            failure = wording.of_difference(found[0], library or "the solution")
            if (check.task.id, failure.cause) not in self._drawn:
                self._drawn.add((check.task.id, failure.cause))  # a report shows each cause once
                picture = picture_of(found[0], got.value, accepted[0].value, tolerance, check.draw)
                failure = replace(failure, picture=picture)
            raise CheckFailed(failure)

    def observe(self, check: Check, scenario: Scenario) -> Any:
        return _as_tensors(self._run(check, cloudpickle.dumps(scenario)).value)

    def _run(self, check: Check, scenario: bytes) -> Outcome:
        task = check.task
        if task.id in self.ended:
            raise CheckFailed(self.ended[task.id])
        file, seed = self.survey.answers[task.id].file, self.bench.seed(check)
        outcome = self.runner.run(file, task.name, scenario, seed, task.forbid)
        self.outcomes.append(outcome)
        if outcome.trouble:
            if shutil.disk_usage(self.bench.plan.scratch).free < _LEAST_FREE:
                raise GraderFault("The disk is full, which may be why a check failed.")
            failure = wording.of_trouble(outcome.trouble, task.forbid, self.bench.plan.limits)
            if outcome.trouble.kind in _ENDS_TASK:
                self.ended[task.id] = failure.in_safe_words()
            raise CheckFailed(failure)
        return outcome


def _as_tensors(value: Any) -> Any:
    """Observations as a test wants them, with real arrays, and tensors on the cpu."""
    import torch

    if isinstance(value, list):
        return [_as_tensors(item) for item in value]
    if isinstance(value, dict):
        return {key: _as_tensors(item) for key, item in value.items()}
    if not isinstance(value, Array):
        return value
    if not value.device:
        return value.values().copy()
    tensor = torch.from_numpy(value.values().copy())
    dtype = vars(torch).get(value.dtype)
    tensor = tensor.to(dtype) if isinstance(dtype, torch.dtype) else tensor
    return tensor.requires_grad_(value.requires_grad)
