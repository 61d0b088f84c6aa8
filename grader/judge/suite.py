"""The collected checks of a run, and running them against a set of files."""

import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pytest

from grader.course.model import Task
from grader.errors import GraderFault, InputError
from grader.judge.bench import Bench
from grader.judge.checks import Check
from grader.judge.exam import Exam
from grader.judge.plugin import CHECK, EXAM
from grader.judge.references import Script
from grader.judge.session import run_test, tear_down
from grader.judge.verdicts import Verdict, verdict_of
from grader.run.process import StudentProcess
from grader.submission.program import Source


@dataclass
class Rehearsal:
    """What was learnt from trying a task's checks on its solution."""

    scripts: dict[tuple[str, str], Script] = field(default_factory=dict)
    skipped: set[Check] = field(default_factory=set)
    misplaced: str = ""  # how the solution itself fails on the simulated GPU


class Suite:
    def __init__(self, bench: Bench, tasks: Sequence[Task], items: list[pytest.Item]) -> None:
        self.bench = bench
        self.rehearsals: dict[Task, Rehearsal] = {}
        self._own = StudentProcess(bench.launcher)  # for the course's own code
        self._items: dict[Task, dict[Check, pytest.Item]] = {task: {} for task in tasks}
        for item in items:
            for check in filter(self._is_known, bench.runs_of(item.stash[CHECK])):
                self._items[check.task][check] = item
        bare = [task.id for task in tasks if not self._items[task]]
        if bare and not bench.course.is_handout:
            raise InputError(f"No test checks {', '.join(bare)}.")
        if not self.in_order(tasks):
            raise InputError("These tasks have only hidden checks.")
        self._session = items[0].session

    def checks(self, task: Task) -> list[Check]:
        """Also the hidden ones, whether or not they are run. Simulated runs come last."""
        skipped = self.rehearsals.get(task, Rehearsal()).skipped
        real = [c for c in self._items[task] if not c.simulated and c not in skipped]
        names = {check.id for check in real}
        return real + [c for c in self._items[task] if c.simulated and c.id in names]

    def rehearse(self, task: Task) -> Rehearsal:
        """Try a task's checks on its solution, so that a broken one costs nobody.

        This also runs the references, and finds the tests that skip themselves.
        """
        if task not in self.rehearsals and not self.bench.course.is_handout:
            self.learn(task, self._rehearse(task))
        return self.rehearsals.get(task, Rehearsal())

    def learn(self, task: Task, rehearsal: Rehearsal) -> None:
        self.rehearsals[task] = rehearsal
        self.bench.references.scripts |= rehearsal.scripts

    def try_answer(
        self, task: Task, source: str, *, only_hidden: bool = False
    ) -> Iterator[Verdict]:
        """Run one task's checks on an answer that is the course's own, and so needs no new fork."""
        self.rehearse(task)
        exam = Exam(self.bench, self._own, {f"{task.module}.py": source}, [task])
        return self.run(exam, [c for c in self.in_order([task]) if c.hidden or not only_hidden])

    def rest(self) -> None:
        """Let the helper processes go, as is needed before a fork. They start again on demand."""
        self._own.close()
        self.bench.references.runner.close()

    def _rehearse(self, task: Task) -> Rehearsal:
        files: dict[str, Source] = {f"{task.module}.py": self.bench.course.solutions[task.module]}
        exam, rehearsal = Exam(self.bench, self._own, files, [task]), Rehearsal()
        for check in self.in_order([task]):
            raised = self._test(exam, check)
            why = "".join(traceback.format_exception_only(raised)).strip()
            if isinstance(raised, pytest.skip.Exception):
                rehearsal.skipped.add(check)
            elif raised is not None and check.simulated:
                rehearsal.skipped.add(check)
                rehearsal.misplaced = f"{check.id}: {why}"
            elif raised is not None:
                raise GraderFault(f"The course's own solution fails {check.id}:\n{why}")
            elif not exam.outcomes:
                raise GraderFault(f"{check.id} calls neither compare nor observe.")
            else:
                rehearsal.scripts[check.id, check.where] = exam.references.script(check)
        tear_down(self._session)
        return rehearsal

    def run(self, exam: Exam, checks: Iterable[Check]) -> Iterator[Verdict]:
        """The simulation has nothing to add to a check that has failed on the cpu."""
        failed = set()
        for check in checks:
            ended = exam.ended.get(check.task.id)
            if check.simulated and (ended or check.id in failed):
                continue
            if ended:
                verdict = Verdict(check, ended)
            elif check.simulated and not self._is_simulable(check):
                verdict = Verdict(check, None, ran=False)
            elif isinstance(raised := self._test(exam, check), GraderFault | InputError):
                raise type(raised)(f"{check.id}: {raised}")
            else:
                verdict = verdict_of(exam, raised)
            if verdict.failure and check.device == "cpu":
                failed.add(check.id)
            yield verdict
        tear_down(self._session)

    def _test(self, exam: Exam, check: Check) -> BaseException | None:
        exam.begin(check)
        if exam.replay():
            return None
        item = self._items[check.task][check]
        item.config.stash[EXAM] = exam
        if (raised := run_test(item)) is None:
            exam.remember()
        return raised

    def in_order(self, tasks: Sequence[Task]) -> list[Check]:
        """All public checks come first.

        What a submission says after it has seen a hidden check's inputs could carry them out, and
        by then nothing that students see quotes it.
        """
        kinds = (False, True) if self.bench.setting.hidden else (False,)
        checks = [check for task in tasks for check in self.checks(task)]
        return [check for hidden in kinds for check in checks if check.hidden == hidden]

    def _is_simulable(self, check: Check) -> bool:
        if self.bench.course.is_handout:
            return check.id in self.bench.references.recording(check.task.module).simulated
        return check not in self.rehearsals[check.task].skipped

    def _is_known(self, check: Check) -> bool:
        if not self.bench.course.is_handout:
            return True
        worth = self.bench.references.recording(check.task.module).worth
        return check.id in worth.get(check.task.id, {})
