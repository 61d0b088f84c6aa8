"""How one run of a check came out."""

import re
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field

import pytest
from msgspec import msgpack

from grader.errors import GraderFault
from grader.judge.checks import Check
from grader.judge.diagnosis import Symptom
from grader.judge.exam import CheckFailed, Exam
from grader.judge.references import NotRun
from grader.results import Failure
from grader.run.messages import MAX_TEXT
from grader.run.process import Outcome
from grader.submission.files import printable

_VARIES = re.compile(r"\S*grader-\S+|0x[0-9a-f]+")  # scratch folders and addresses in a message


@dataclass(frozen=True)
class Verdict:
    check: Check
    failure: Failure | None
    outcomes: list[Outcome] = field(default_factory=list)  # of its scenarios
    line: int = 0  # where in the test an assertion failed
    ran: bool = True


def verdict_of(exam: Exam, raised: BaseException | None) -> Verdict:
    """For the check that has just run, given what its test raised."""
    check, skipped = exam.check, isinstance(raised, pytest.skip.Exception)
    if isinstance(raised, CheckFailed):
        return Verdict(check, raised.failure, exam.outcomes)
    if isinstance(raised, NotRun) or (skipped and exam.bench.course.is_handout):
        return Verdict(check, None, ran=False)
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


def symptoms_of(verdicts: Sequence[Verdict]) -> list[Symptom]:
    found = []
    for verdict in verdicts:
        if failure := verdict.failure:
            check, last = verdict.check, (verdict.outcomes or [Outcome()])[-1]
            message = _VARIES.sub("", last.trouble.detail) if last.trouble else None
            observed = msgpack.encode(message) if message else last.encoded
            found.append(
                Symptom(check.id, check.where, check.hidden, failure.cause, verdict.line, observed)
            )
    return found
