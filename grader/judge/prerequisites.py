"""Tasks that build on each other: one mistake should cost the points of one task."""

from collections.abc import Sequence

from grader.course.tasks import Task
from grader.submission.answers import Answer


def used_by(task: Task, answer: Answer | None, tasks: Sequence[Task]) -> list[Task]:
    """Return the other tasks that an answer uses.

    A name that several tasks share tells nothing, nor does that of a task further down in a
    notebook, unless that task has a reference to stand in for it.
    """
    found = [t for t in tasks if answer and not t.written and f"{t.module}.{t.name}" in answer.uses]
    below = tasks[tasks.index(task) :] if task.file.endswith(".ipynb") else []
    single = (used for used in found if sum(other.name == used.name for other in found) == 1)
    return [
        used for used in single if used.reference or not (used.file == task.file and used in below)
    ]
