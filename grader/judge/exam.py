"""One submission under examination: what the `compare` and `observe` fixtures do."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import cloudpickle
import pytest
from msgspec.structs import replace

from grader.course.model import Task
from grader.errors import GraderFault
from grader.judge import wording
from grader.judge.bench import Bench
from grader.judge.checks import Check
from grader.judge.compare import Tolerance, differences
from grader.judge.pictures import picture_of
from grader.judge.references import Comparison, NotRun, Scenario
from grader.results import Failure
from grader.run.messages import Open, RunError
from grader.run.observations import as_tensors
from grader.run.process import Outcome, StudentProcess
from grader.sizes import MB
from grader.submission.program import Source
from grader.submission.survey import Survey

# After one of these a task's other checks are not run, so a hang costs one time limit.
_ENDS_TASK = ("timeout", "blocked", "forbidden", "memory", "disk", "processes", "garbled")
_LEAST_FREE = 4 * MB


class CheckFailed(pytest.fail.Exception):  # type: ignore[name-defined, misc]
    def __init__(self, failure: Failure) -> None:
        lines = [failure.cause, failure.detail, *failure.trace, failure.advice]
        super().__init__("\n".join(filter(None, lines)), pytrace=False)
        self.failure = failure


class Exam:
    def __init__(
        self, bench: Bench, runner: StudentProcess, files: dict[str, Source], tasks: Sequence[Task]
    ) -> None:
        self.bench, self.references, self.runner = bench, bench.references, runner
        self.ended: dict[str, Failure] = {}  # by task: why nothing more is run for it
        self._unsimulated: set[str] = set()  # tasks that passed a limit in the simulation
        self._drawn: set[tuple[str, str]] = set()
        wanted = list(dict.fromkeys(task.module for task in tasks))
        opened = runner.open(Open(files, bench.course.names, wanted)) if files else Survey()
        self.too_tangled = isinstance(opened, RunError)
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

    def begin(self, check: Check) -> None:
        self.check = check
        self.outcomes: list[Outcome] = []
        self._compared: list[BaseException | None] = []  # how each comparison came out
        self._position = 0

    def replay(self) -> bool:
        """Whether the check passes, if that can be told without the expense of running its test.

        It can for a test that was seen to pass on its comparisons alone. After a mismatch the test
        does run, since it may catch that, and is told what was found here.
        """
        script = self.references.script(self.check)
        return bool(script.enough) and not any(map(self._try, script.comparisons[: script.enough]))

    def remember(self) -> None:
        """The test has just passed."""
        if len(self._compared) == len(self.outcomes) and not any(self._compared):
            self.references.script(self.check).enough = len(self._compared)

    def compare(self, scenario: Scenario, tolerance: Tolerance) -> None:
        if self._position == len(self._compared):
            self._try(self.references.comparison(self.check, self._position, scenario, tolerance))
        self._position += 1
        if raised := self._compared[self._position - 1]:
            raise raised

    def observe(self, scenario: Scenario) -> Any:
        self.outcomes.append(self._run(cloudpickle.dumps(scenario), self.check.simulated))
        return as_tensors(self._untroubled(self.outcomes[-1]).value)

    def _try(self, comparison: Comparison) -> BaseException | None:
        self._compared.append(None)
        try:
            self.outcomes.append(got := self._run(comparison.scenario, self.check.simulated))
            self._match(got, comparison)
            unasked = got.looked_for_gpu and not comparison.accepted[0].looked_for_gpu
            if unasked and self.check.where == "cpu" and not self.bench.config.cuda:
                self._match_beside_gpu(comparison)
        except (CheckFailed, NotRun) as raised:
            self._compared[-1] = raised
        return self._compared[-1]

    def _match_beside_gpu(self, comparison: Comparison) -> None:
        """Code that takes a GPU whenever there is one fails on the cpu only where there is one."""
        try:
            with suppress(NotRun):
                self.outcomes[-1] = self._run(comparison.scenario, simulated=True)
                self._match(self.outcomes[-1], comparison)
        except CheckFailed as failed:
            raise CheckFailed(wording.beside_gpu(failed.failure)) from None

    def _match(self, got: Outcome, comparison: Comparison) -> None:
        task, tolerance, accepted = self.check.task, comparison.tolerance, comparison.accepted
        if self._untroubled(got).changed - accepted[0].changed:
            raise CheckFailed(wording.CHANGED_INPUT)
        if got.encoded == accepted[0].encoded:
            return
        found = (next(differences(got.value, ours.value, tolerance), None) for ours in accepted)
        if (first := next(found)) and all(found):
            library = task.reference.partition(".")[0]
            failure = wording.of_difference(first, library or "the solution")
            if (task.id, failure.cause) not in self._drawn:
                self._drawn.add((task.id, failure.cause))  # a report shows each cause once
                picture = picture_of(
                    first, got.value, accepted[0].value, tolerance, self.check.draw
                )
                failure = replace(failure, picture=picture)
            raise CheckFailed(failure)

    def _run(self, scenario: bytes, simulated: bool) -> Outcome:
        """Only a misplaced tensor is held against code in the simulation: no limit, no error."""
        task = self.check.task
        if task.id in self.ended:
            raise CheckFailed(self.ended[task.id])
        if not (simulated and task.id in self._unsimulated):
            file, seed = self.survey.answers[task.id].file, self.references.seed(self.check)
            outcome = self.runner.run(file, task.name, scenario, seed, simulated, task.forbid)
            if not (simulated and outcome.trouble and outcome.trouble.kind != "misplaced"):
                return outcome
            if outcome.trouble.kind in _ENDS_TASK:
                self._unsimulated.add(task.id)
        raise NotRun("simulated: not run, as it cannot follow this code")

    def _untroubled(self, outcome: Outcome) -> Outcome:
        if not (trouble := outcome.trouble):
            return outcome
        bench, task = self.bench, self.check.task
        if shutil.disk_usage(bench.config.scratch).free < _LEAST_FREE:
            raise GraderFault("The disk is full, which may be why a check failed.")
        on_gpu = trouble.kind == "memory" and self.check.where == "cuda"
        if on_gpu and bench.free_memory(bench.launcher.gpu) < bench.config.limits.memory_mb * MB:
            raise GraderFault("Others have filled the GPU, which may be why a check failed.")
        failure = wording.of_error(trouble, task.forbid, bench.config.limits)
        if trouble.kind in _ENDS_TASK:
            self.ended[task.id] = failure.in_safe_words()
        raise CheckFailed(failure)
