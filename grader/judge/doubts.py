"""When lost points may be the grader's doing, so that a person must look before they count."""

from collections.abc import Iterator, Sequence

from grader.course.tasks import Task
from grader.judge.notes import notes_of
from grader.results import TaskResult
from grader.submission.notes import Note


def doubt_about(result: TaskResult, task: Task, unread: Sequence[str], notes: list[Note]) -> str:
    """Return the first reason to doubt a task's lost points, if it lost any."""
    if result.status == "passed":
        return ""
    about = (note for note in notes if note.is_doubt and note.name in ("", task.name, task.module))
    return next(iter([*unread, *notes_of(about), *_missing_imports(result, task)]), "")


def _missing_imports(result: TaskResult, task: Task) -> Iterator[str]:
    """A package that the task forbids is missing on purpose."""
    for failure in (check.failure for check in result.checks if check.failure):
        is_forbidden = any(name in failure.detail for name in task.forbid)
        if failure.name == "ModuleNotFoundError" and not is_forbidden:
            yield f"It imports what is neither installed nor handed in. {failure.detail[:200]}"
