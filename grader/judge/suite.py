"""The collected checks of a run, and running them against a set of files."""

import re
import traceback
from collections.abc import Iterator, Sequence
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
    def __init__(
        self, bench: Bench, tasks: Sequence[Task], items: list[pytest.Item], *, hidden: bool
    ) -> None:
        self.bench, self._hidden = bench, hidden
        self._own = Runner(bench.launcher)  # for the course's own code
        self._rehearsed: set[Task] = set()
        self._items: dict[Task, list[pytest.Item]] = {task: [] for task in tasks}
        for item in items:
            check = item.stash[CHECK]
            if check.device in bench.devices and self._is_known(check):
                self._items[check.task].append(item)
        bare = [task.id for task in tasks if not self._items[task]]
        if bare and not bench.course.is_handout:
            raise InputError(f"No test checks {', '.join(bare)}.")
        if not self._in_order(tasks):
            raise InputError("These tasks have only hidden checks.")

    @property
    def gpu_memory(self) -> int:
        return self._own.gpu_memory

    def checks(self, task: Task) -> list[Check]:
        """Also the hidden ones, whether or not they are run."""
        return [item.stash[CHECK] for item in self._items[task]]

    def rehearse(self, tasks: Sequence[Task]) -> None:
        """Try the checks on the course's own solutions, so that a broken one costs nobody.

        This also records the reference, and drops the tests that skip themselves.
        """
        tasks = [task for task in tasks if task not in self._rehearsed]
        if not tasks or self.bench.course.is_handout:
            return
        files = {(file := f"{task.module}.py"): self.bench.solutions[file] for task in tasks}
        exam = Exam(self.bench, self._own, files, tasks)
        for item, raised in _run_tests(exam, self._in_order(tasks)):
            if isinstance(raised, pytest.skip.Exception):
                self._items[item.stash[CHECK].task].remove(item)
            elif raised is not None:
                why = "".join(traceback.format_exception_only(raised)).strip()
                raise GraderFault(f"The course's own solution fails {item.nodeid}:\n{why}")
            elif not exam.outcomes:
                raise GraderFault(f"{item.nodeid} calls neither compare nor observe.")
        self._rehearsed.update(tasks)

    def run(self, exam: Exam, tasks: Sequence[Task]) -> Iterator[Verdict]:
        attempted = [task for task in tasks if task.id not in exam.ended]
        for item in self._in_order([task for task in tasks if task.id in exam.ended]):
            yield Verdict(item.stash[CHECK], exam.ended[item.stash[CHECK].task.id], [])
        self.rehearse(attempted)
        for item, raised in _run_tests(exam, self._in_order(attempted)):
            if not (self.bench.course.is_handout and isinstance(raised, pytest.skip.Exception)):
                yield _verdict(item, raised, exam)

    def try_answer(
        self, task: Task, source: str, *, only_hidden: bool = False, until_failure: bool = False
    ) -> list[Verdict]:
        """Run one task's checks on an answer that is the course's own, and so needs no new fork."""
        exam = Exam(self.bench, self._own, {f"{task.module}.py": source}, [task])
        items = [i for i in self._in_order([task]) if i.stash[CHECK].hidden or not only_hidden]
        runs = _run_tests(exam, items, until_failure=until_failure)
        return [_verdict(item, raised, exam) for item, raised in runs]

    def rest(self) -> None:
        """Let the helper processes go, as is needed before a fork. They start again on demand."""
        self._own.close()
        self.bench.rest()

    def _in_order(self, tasks: Sequence[Task]) -> list[pytest.Item]:
        """All public checks come first.

        What a submission says after it has seen a hidden check's inputs could carry them out, and
        by then nothing that students see quotes it.
        """
        kinds = (False, True) if self._hidden else (False,)
        items = [item for task in tasks for item in self._items[task]]
        return [item for hidden in kinds for item in items if item.stash[CHECK].hidden == hidden]

    def _is_known(self, check: Check) -> bool:
        if not self.bench.course.is_handout:
            return True
        return check.id in self.bench.recording(check.task.module).worth.get(check.task.id, {})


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
