"""The collected checks of a run, and running them against a set of files."""

import re
import traceback
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import pytest
from msgspec import msgpack

from grader.course.model import Task
from grader.errors import GraderFault, InputError
from grader.judge.bench import Bench
from grader.judge.checks import Check
from grader.judge.diagnosis import Symptom
from grader.judge.exam import CheckFailed, Exam
from grader.judge.plugin import CHECK, EXAM
from grader.judge.session import run_test, tear_down
from grader.results import Failure
from grader.run.messages import MAX_TEXT
from grader.run.runner import Outcome, Runner
from grader.submission.files import printable

_VARIES = re.compile(r"\S*grader-\S+|0x[0-9a-f]+")  # scratch folders and addresses in a message


@dataclass(frozen=True)
class Verdict:
    check: Check
    failure: Failure | None
    outcomes: list[Outcome]  # of its scenarios
    line: int = 0  # where in the test an assertion failed


def symptoms_of(verdicts: Sequence[Verdict]) -> list[Symptom]:
    found = []
    for verdict in verdicts:
        check, last = verdict.check, (verdict.outcomes or [Outcome()])[-1]
        if failure := verdict.failure:
            message = _VARIES.sub("", last.trouble.detail) if last.trouble else None
            observed = last.encoded if last.encoded and not message else msgpack.encode(message)
            seen = Symptom(
                check.id, check.device, check.hidden, failure.cause, verdict.line, observed
            )
            found.append(seen)
    return found


class Suite:
    """Tries the checks on the course's own solutions first, so that a broken one costs nobody."""

    def __init__(
        self, bench: Bench, tasks: Sequence[Task], items: list[pytest.Item], *, hidden: bool
    ) -> None:
        self.bench, self.gpu_memory = bench, 0
        self._own = Runner(bench.launcher)  # for the course's own code
        # Public checks run first. What a submission says after it has seen a hidden check's
        # inputs could carry them out, and by then nothing that students see quotes it.
        order = {task: position for position, task in enumerate(tasks)}
        items = [item for item in items if item.stash[CHECK].device in bench.devices]
        items.sort(key=lambda item: (item.stash[CHECK].hidden, order[item.stash[CHECK].task]))
        self.items = [item for item in items if hidden or not item.stash[CHECK].hidden]
        skipped = self._unrecorded() if bench.course.is_handout else self._rehearse(tasks)
        self.items = [item for item in self.items if item not in skipped]
        self.checks: dict[Task, list[Check]] = defaultdict(list)  # also those that are not run
        for item in items:
            if item not in skipped:
                self.checks[item.stash[CHECK].task].append(item.stash[CHECK])
        bare = [task.id for task in tasks if not self.checks[task]]
        if bare and not bench.course.is_handout:
            raise InputError(f"No test checks {', '.join(bare)}.")
        if not self.items:
            raise InputError("These tasks have only hidden checks. Run them with --hidden.")

    def run(self, exam: Exam, tasks: Collection[Task]) -> Iterator[Verdict]:
        items = [item for item in self.items if item.stash[CHECK].task in tasks]
        for item, raised in _run_tests(exam, items):
            if not (self.bench.course.is_handout and isinstance(raised, pytest.skip.Exception)):
                yield _verdict(item, raised, exam)

    def try_answer(
        self, task: Task, source: str, *, only_hidden: bool = False, until_failure: bool = False
    ) -> list[Verdict]:
        """Run one task's checks on an answer that is the course's own, and so needs no new fork."""
        exam = Exam(self.bench, self._own, {f"{task.module}.py": source}, [task])
        items = [
            item
            for item in self.items
            if (check := item.stash[CHECK]).task is task and (check.hidden or not only_hidden)
        ]
        runs = _run_tests(exam, items, until_failure=until_failure)
        return [_verdict(item, raised, exam) for item, raised in runs]

    def rest(self) -> None:
        """Let the helper processes go, as is needed before a fork. They start again on demand."""
        self._own.close()
        self.bench.rest()

    def _unrecorded(self) -> set[pytest.Item]:
        def is_recorded(check: Check) -> bool:
            return check.id in self.bench.recording(check.task.module).worth.get(check.task.id, {})

        return {item for item in self.items if not is_recorded(item.stash[CHECK])}

    def _rehearse(self, tasks: Sequence[Task]) -> set[pytest.Item]:
        """Run the solutions, which also records the reference. Returns the tests that skip."""
        skipped = set()
        try:
            files = {(file := f"{t.module}.py"): self.bench.solutions[file] for t in tasks}
            exam = Exam(self.bench, self._own, files, tasks)
            for item, raised in _run_tests(exam, self.items):
                if isinstance(raised, pytest.skip.Exception):
                    skipped.add(item)
                elif raised is not None:
                    why = "".join(traceback.format_exception_only(raised)).strip()
                    raise GraderFault(f"The course's own solution fails {item.nodeid}:\n{why}")
                elif not exam.outcomes:
                    raise GraderFault(f"{item.nodeid} calls neither compare nor observe.")
        finally:
            self.gpu_memory = self._own.gpu_memory
            self.rest()
        return skipped


def _run_tests(
    exam: Exam, items: Sequence[pytest.Item], *, until_failure: bool = False
) -> Iterator[tuple[pytest.Item, BaseException | None]]:
    """Pytest is told which test is next, so that it keeps the fixtures that both share."""
    try:
        for item, following in zip(items, [*items[1:], None], strict=False):
            item.config.stash[EXAM] = exam
            raised = run_test(item, following)
            if isinstance(raised, GraderFault | InputError):
                raise type(raised)(f"{item.nodeid}: {raised}")
            yield item, raised
            if until_failure and raised is not None:
                return
    finally:
        if items:
            tear_down(items[0].session)


def _verdict(item: pytest.Item, raised: BaseException | None, exam: Exam) -> Verdict:
    check = item.stash[CHECK]
    if isinstance(raised, CheckFailed):
        return Verdict(check, raised.failure, exam.outcomes)
    if not exam.outcomes:  # it passed with the solutions, and no student's data has reached it
        raise GraderFault(f"{check.id} ended before it ran the submission: {raised!r}")
    if raised is None:
        return Verdict(check, None, exam.outcomes)
    detail = printable(raised)[:MAX_TEXT]
    if isinstance(raised, AssertionError):
        cause = "The result lacks the property that is checked."
    else:
        cause = "The result is not of the form that the task describes."
        detail = f"{type(raised).__name__}: {detail}"
    *_, (_, line) = traceback.walk_tb(raised.__traceback__)
    return Verdict(check, Failure("failed", cause, "", detail), exam.outcomes, line)
