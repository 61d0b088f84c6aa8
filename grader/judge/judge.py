"""Grading one submission: from its files to its result."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from typing import TypeVar

import pytest
from msgspec.structs import replace

from grader.course import answers
from grader.course.model import Course, Task
from grader.errors import GraderFault, InputError
from grader.jobs import in_parallel, usable_cores
from grader.judge import scoring, wording
from grader.judge.bench import Bench
from grader.judge.diagnosis import Known, diagnose
from grader.judge.exam import Exam
from grader.judge.session import with_suites
from grader.judge.suite import Rehearsal, Suite
from grader.judge.verdicts import Verdict, symptoms_of
from grader.options import RunOptions
from grader.points import total
from grader.progress import Progress, counted, silent
from grader.results import Diagnosis, Result, TaskResult
from grader.run.messages import RunError
from grader.run.process import StudentProcess
from grader.submission.files import Submission, printable
from grader.submission.program import place

S = TypeVar("S")
T = TypeVar("T")

_MOST_NOTES = 20
_TANGLED = "The files are too large or tangled to parse."
_FEW = 5  # tasks, which are quicker to prepare than to hand to jobs


def judged(
    course: Course, tasks: Sequence[Task], setting: RunOptions, work: "Callable[[Judge], T]"
) -> T:
    """Call `work` with a judge for these tasks. It lives as long as pytest's session."""
    with closing(Bench(course, setting)) as bench:
        return judged_on(bench, tasks, work)


def judged_on(bench: Bench, tasks: Sequence[Task], work: "Callable[[Judge], T]") -> T:
    def call(items: list[pytest.Item]) -> T:
        with closing(Judge(Suite(bench, tasks, items), tasks)) as judge:
            return work(judge)

    return with_suites(bench.course, tasks, call)


class Judge:
    def __init__(self, suite: Suite, tasks: Sequence[Task]) -> None:
        self.bench, self.suite, self.tasks = suite.bench, suite, tasks
        self._known: dict[Task, Known] = {}
        self._next = StudentProcess(self.bench.launcher)

    def in_parallel(
        self, work: Callable[[S], T], items: Sequence[S], jobs: int | None = None
    ) -> Iterator[T]:
        """By default one job for each core, or fewer if the GPUs cannot give each its memory."""
        self.suite.rest()
        seats = self.bench.seats(min(jobs or usable_cores(), len(items)))

        def sit(job: int) -> None:
            self.bench.launcher.gpu = seats[job]

        return in_parallel(work, items, len(seats), sit)

    def prepare(
        self,
        tasks: Sequence[Task],
        jobs: int | None = 1,
        progress: Progress = silent,
        *,
        mistakes: bool = False,
    ) -> None:
        """Rehearse these tasks, and perhaps run their named mistakes, for later jobs to inherit."""

        def one(task: Task) -> tuple[Task, Rehearsal, Known | None]:
            answers.mistakes(self.bench.course, task)  # an edit that no longer fits is an error now
            return task, self.suite.rehearse(task), self.known_mistakes(task) if mistakes else None

        if self.bench.course.is_handout:
            return
        tasks = [task for task in tasks if task not in self.suite.rehearsals]
        alone = jobs == 1 or len(tasks) < _FEW
        done = map(one, tasks) if alone else self.in_parallel(one, tasks, jobs)
        for task, rehearsal, known in counted(done, len(tasks), "Preparing", progress):
            self.suite.learn(task, rehearsal)
            self._known |= {} if known is None else {task: known}

    def warm_up(self) -> None:
        """Start the next submission's process now, rather than when someone is waiting for it."""
        self._next.warm_up()

    def grade(
        self,
        student: str,
        submission: Submission,
        only: Sequence[Task] = (),
        *,
        jobs: int | None = 1,
        progress: Progress = silent,
    ) -> Result:
        """`jobs` is for preparing the tasks that were attempted, if that is still to be done."""
        chosen = only or self.tasks
        verdicts: dict[Task, list[Verdict]] = defaultdict(list)
        broken: dict[tuple[str, int], RunError] = {}
        runner, self._next = self._next, StudentProcess(self.bench.launcher)
        with closing(runner):
            exam = Exam(self.bench, runner, submission.files, chosen)
            self.prepare([task for task in chosen if task.id not in exam.ended], jobs, progress)
            checks = self.suite.in_order(chosen)
            for verdict in self.suite.run(exam, counted(checks, len(checks), "Checking", progress)):
                verdicts[verdict.check.task].append(verdict)
                if not verdict.check.hidden:
                    broken |= runner.broken
        notes = [*submission.notes[:_MOST_NOTES], *exam.survey.notes]
        for (file, line), trouble in broken.items():
            cause = wording.of_error(trouble, (), self.bench.config.limits).cause
            notes.append(f"{place(file, submission.files[file], line)} was left out. {cause}")
        ran = [task for task in chosen if any(verdict.ran for verdict in verdicts[task])]
        tasks = [self._task_result(task, verdicts[task], exam) for task in ran]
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
            problem=_TANGLED if exam.too_tangled else submission.problem,
            notes=tuple(notes),
            flags=tuple(exam.survey.flags),
            tasks=tuple(tasks),
        )

    def try_to_grade(self, submission: Submission, only: Sequence[str]) -> Result | str:
        """The result, or else the grader's fault, which must not stop the other students."""
        try:
            return self.grade("", submission, [self.bench.course.tasks[t] for t in only])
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
        result = scoring.task_result(task, verdicts, self.worth(task))
        if not (answer := exam.survey.answers.get(task.id)):
            return result
        wrong = result.status in ("failed", "error")
        diagnosis = diagnose(symptoms_of(verdicts), self.known_mistakes(task)) if wrong else None
        return replace(result, file=answer.file, location=answer.place, diagnosis=diagnosis)
