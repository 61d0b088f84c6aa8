"""Grading one submission: from its files to its result."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import groupby
from typing import TypeVar

import pytest

from grader.course import answers
from grader.course.model import Task
from grader.errors import GraderFault, InputError
from grader.jobs import in_parallel, usable_cores
from grader.judge import scoring, wording
from grader.judge.bench import Bench
from grader.judge.diagnosis import Known, diagnose
from grader.judge.exam import Exam
from grader.judge.session import with_suites
from grader.judge.suite import Suite
from grader.judge.verdicts import Verdict, symptoms_of
from grader.points import total
from grader.results import CheckResult, Diagnosis, Result, TaskResult
from grader.run.messages import Trouble
from grader.run.runner import Runner
from grader.submission.files import Submission, printable
from grader.submission.program import place

S = TypeVar("S")
T = TypeVar("T")

_MOST_NOTES = 20


def with_judge(
    bench: Bench, tasks: Sequence[Task], work: "Callable[[Judge], T]", *, hidden: bool
) -> T:
    """Call `work` with a judge for these tasks. It lives as long as pytest's session."""

    def judged(items: list[pytest.Item]) -> T:
        with closing(Judge(Suite(bench, tasks, items, hidden=hidden), tasks)) as judge:
            return work(judge)

    return with_suites(bench.course, tasks, judged)


class Judge:
    def __init__(self, suite: Suite, tasks: Sequence[Task]) -> None:
        self.bench, self.suite, self.tasks = suite.bench, suite, tasks
        self._known: dict[Task, Known] = {}
        self._next = Runner(self.bench.launcher)

    def in_parallel(
        self, work: Callable[[S], T], items: Sequence[S], jobs: int | None = None
    ) -> Iterator[T]:
        """By default one job for each core, or fewer if the GPUs cannot give each its memory."""
        self.suite.rest()
        seats = self.bench.seats(min(jobs or usable_cores(), len(items)))

        def sit(job: int) -> None:
            self.bench.launcher.gpu = seats[job]

        return in_parallel(work, items, len(seats), sit)

    def rehearse(self, jobs: int | None = None) -> None:
        """Prepare every task now, for all later jobs to inherit, rather than when it is needed."""
        for task in self.tasks:  # an edit that no longer fits is an error now, not in mid-batch
            answers.mistakes(self.bench.course, task)
        rehearsals = self.in_parallel(lambda t: (t, self.suite.rehearse(t)), self.tasks, jobs)
        for task, rehearsal in rehearsals:
            self.suite.learn(task, rehearsal)

    def warm_up(self) -> None:
        """Start the next submission's process now, rather than when someone is waiting for it."""
        self._next.warm_up()

    def grade(self, student: str, submission: Submission, only: Sequence[Task] = ()) -> Result:
        chosen = only or self.tasks
        verdicts: dict[Task, list[Verdict]] = defaultdict(list)
        broken: dict[tuple[str, int], Trouble] = {}
        runner, self._next = self._next, Runner(self.bench.launcher)
        with closing(runner):
            exam = Exam(self.bench, runner, submission.files, chosen)
            for verdict in self.suite.run(exam, chosen):
                verdicts[verdict.check.task].append(verdict)
                if not verdict.check.hidden:
                    broken |= runner.broken
        notes = [*submission.notes[:_MOST_NOTES], *exam.survey.notes]
        for (file, line), trouble in broken.items():
            cause = wording.of_trouble(trouble, (), self.bench.plan.limits).cause
            notes.append(f"{place(file, submission.files[file], line)} was left out. {cause}")
        tasks = [
            self._task_result(t, verdicts[t], exam)
            for t in chosen
            if any(v.ran for v in verdicts[t])
        ]
        max_score = total(task.max_score for task in tasks)
        used = {"cpu", *(d for task in tasks for check in task.checks for d in check.devices)}
        listed = dict.fromkeys(["cpu", "cuda", *self.bench.devices])
        return Result(
            student=student,
            course=self.bench.course.settings.title,
            score=total(task.score for task in tasks),
            max_score=max_score,
            hidden_points=total([*(task.points for task in chosen), -max_score]),
            devices={device: "ran" if device in used else "not run" for device in listed},
            problem="The files are too large or tangled to parse."
            if exam.too_tangled
            else submission.problem,
            notes=tuple(notes),
            flags=tuple(exam.survey.flags),
            tasks=tuple(tasks),
        )

    def try_to_grade(self, submission: Submission, only: Sequence[Task]) -> Result | str:
        """The result, or else the grader's fault, which must not stop the other students."""
        try:
            return self.grade("", submission, only)
        except InputError:
            raise
        except Exception as fault:
            return printable(fault if isinstance(fault, GraderFault) else repr(fault))

    def known_mistakes(self, task: Task) -> Known:
        """How each named mistake fails. Worked out when a student first needs it."""
        if self.bench.course.is_handout:
            return self.bench.references.recording(task.module).mistakes[task.id]
        if task not in self._known:
            self._known[task] = [
                (Diagnosis(m.name, m.says), symptoms_of([*self.suite.try_answer(task, source)]))
                for m, source in answers.mistakes(self.bench.course, task)
            ]
        return self._known[task]

    def close(self) -> None:
        self._next.close()
        self.suite.rest()

    def worth(self, task: Task) -> dict[str, Fraction]:
        """The points that each of the task's checks carries."""
        if self.bench.course.is_handout:
            recorded = self.bench.references.recording(task.module).worth[task.id]
            return {check: Fraction(share) for check, share in recorded.items()}
        return scoring.shares(self.suite.checks(task), self.bench.course.settings.hidden_share)

    def _task_result(self, task: Task, verdicts: list[Verdict], exam: Exam) -> TaskResult:
        worth = self.worth(task)
        position = {name: n for n, name in enumerate(worth)}
        ran = {verdict.check.id for verdict in verdicts if verdict.ran}
        ordered = sorted(verdicts, key=lambda verdict: position[verdict.check.id])
        grouped = groupby(ordered, lambda verdict: verdict.check.id)
        checks = [_check_result(*runs) for name, runs in grouped if name in ran]
        status = scoring.status_of({s for check in checks for s in check.devices.values()})
        earned = [check for check in checks if not check.failure and status != "forbidden"]
        answer, diagnosis = exam.survey.answers.get(task.id), None
        if answer and status in ("failed", "error"):
            diagnosis = diagnose(symptoms_of(verdicts), self.known_mistakes(task))
        return TaskResult(
            id=task.id,
            status=status,
            score=total(worth[check.id] for check in earned),
            max_score=total(worth[check.id] for check in checks),
            public_score=total(worth[check.id] for check in earned if not check.hidden),
            public_max_score=total(worth[check.id] for check in checks if not check.hidden),
            file=answer.file if answer else "",
            location=answer.place if answer else "",
            diagnosis=diagnosis,
            hints=() if status == "passed" else task.hints,
            checks=tuple(checks),
        )


def _check_result(*verdicts: Verdict) -> CheckResult:
    """One check's verdicts, cpu first. It passes only if it passed wherever it ran."""
    runs = [verdict for verdict in verdicts if verdict.ran]
    shown = next((run for run in runs if run.failure), runs[0])
    check, failure = shown.check, shown.failure
    if failure and shown is not runs[0]:
        failure = wording.only_on(check.where, failure)
    return CheckResult(
        description=check.description,
        hidden=check.hidden,
        devices={run.check.where: run.failure.status if run.failure else "passed" for run in runs},
        failure=failure,
        id=check.id,
        parameters=check.parameters,
        output=next((outcome.output for outcome in shown.outcomes if outcome.output), ""),
        not_run=tuple(v.check.where for v in verdicts if v.check.simulated and not v.ran),
    )
