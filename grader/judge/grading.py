"""Judging one submission against a compiled course."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from msgspec.structs import replace

from grader.judge import scoring
from grader.judge.compiled import CompiledCourse, CompiledTask
from grader.judge.doubts import doubt_about
from grader.judge.notes import flags_of, notes_of
from grader.judge.running import Implementation
from grader.judge.suites import Suites
from grader.judge.verdicts import Verdict, run_checks
from grader.points import total
from grader.progress import Progress, counted, silent
from grader.results import Result
from grader.run.messages import ImportRules
from grader.run.process import StudentProcess
from grader.submission.files import Submission
from grader.submission.notes import MAX_NOTES, Note
from grader.submission.selection import Scope
from grader.versions import versions

_TANGLED = "The files are too large or tangled to parse."
_USED_UP = ("memory", "disk", "processes")  # limits that an experiment may have brought near


@dataclass
class Attempt:
    """What one process made of some tasks. The notes and rules predate any hidden input."""

    verdicts: dict[str, list[Verdict]]
    notes: list[Note]
    rules: ImportRules


def judge(
    course: CompiledCourse,
    submission: Submission,
    process: StudentProcess,
    suites: Suites,
    progress: Progress = silent,
) -> Result:
    """Grade the submission that the process has opened, and close the process."""
    attempt = _attempt(course.tasks, process, suites, progress)
    for scope in (Scope.RETRY, Scope.NEEDED):
        if again := [t for t in course.tasks if _may_gain(t, attempt, process, scope)]:
            other = StudentProcess(process.launcher)
            other.open(process.opened, ImportRules(scope, attempt.rules.broken))
            _keep_better(attempt, _attempt(again, other, suites, progress))
    index = process.index
    answers, notes = (index.answers, [*index.notes, *attempt.notes]) if index else ({}, [])
    tasks = []
    for compiled in course.tasks:
        if any(verdict.ran for verdict in attempt.verdicts[compiled.task.id]):
            verdicts, answer = attempt.verdicts[compiled.task.id], answers.get(compiled.task.id)
            result = scoring.task_result(compiled, verdicts, answer)
            doubt = doubt_about(result, compiled.task, submission.unread, notes)
            tasks.append(replace(result, doubt=doubt))
    max_score = total(task.max_score for task in tasks)
    used = {"cpu", *(device for t in tasks for check in t.checks for device in check.devices)}
    return Result(
        student="",
        course=course.title,
        score=total(task.score for task in tasks),
        max_score=max_score,
        hidden_points=total([*(compiled.task.points for compiled in course.tasks), -max_score]),
        devices={d: "ran" if d in used else "not run" for d in ("cpu", "cuda", *course.devices)},
        problem=submission.problem or ("" if index else _TANGLED),
        notes=(*submission.notes[:MAX_NOTES], *notes_of(notes)),
        flags=flags_of(notes),
        tasks=tuple(tasks),
        versions=versions(),
    )


def _attempt(
    tasks: Sequence[CompiledTask], process: StudentProcess, suites: Suites, progress: Progress
) -> Attempt:
    """Run all public checks before any hidden one.

    What a submission says after it has seen a hidden check's inputs could carry them out, and by
    then nothing that students see quotes it.
    """
    attempt = Attempt({compiled.task.id: [] for compiled in tasks}, [], process.rules)
    parts = [(compiled, hidden) for hidden in (False, True) for compiled in tasks]
    with closing(process):
        for compiled, hidden in counted(parts, len(parts), "Checking", progress):
            checks = (check for check in compiled.checks if check.hidden == hidden)
            implementation = Implementation.find(process, compiled.task)
            attempt.verdicts[compiled.task.id] += run_checks(checks, implementation, suites)
            if not hidden:
                attempt.notes, attempt.rules = list(process.notes), process.rules
    suites.finish_fixtures()
    return attempt


def _may_gain(task: CompiledTask, attempt: Attempt, first: StudentProcess, scope: Scope) -> bool:
    """Tell whether a task could have failed because too little of its file was run, or too much."""
    found = Implementation.find(first, task.task)
    kinds = {v.failure.kind for v in attempt.verdicts[task.task.id] if v.failure}
    if found.absent or not found.answer or not kinds:
        return False
    return found.answer.file in first.guessed if scope is Scope.RETRY else bool(kinds & {*_USED_UP})


def _keep_better(attempt: Attempt, retry: Attempt) -> None:
    """Take the retry's verdicts where they earn no less. No failure is dodged by not running."""
    for task, verdicts in retry.verdicts.items():
        earlier = {(v.check.id, v.check.device): v for v in attempt.verdicts[task]}
        verdicts = [v if v.ran else earlier.get((v.check.id, v.check.device), v) for v in verdicts]
        if scoring.earned(verdicts) >= scoring.earned(attempt.verdicts[task]):
            attempt.verdicts[task] = verdicts
    attempt.notes = [n for n in attempt.notes if n.kind not in ("not_run", "more_not_run")]
    attempt.notes += retry.notes
