"""Tasks that build on each other: one mistake should cost the points of one task."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from grader.course.tasks import Task
from grader.submission.answers import Answer


def used_by(answer: Answer | None, tasks: Iterable[Task]) -> list[Task]:
    """Return the other tasks that an answer uses. A name that several tasks share tells nothing."""
    found = [t for t in tasks if answer and not t.written and f"{t.module}.{t.name}" in answer.uses]
    return [task for task in found if sum(other.name == task.name for other in found) == 1]


def allowing(task: Task, stand_ins: Collection[Task]) -> Task:
    """Return a task with torch's versions of its prerequisites allowed, but not that of itself."""
    own = {task.name.lower(), task.reference.rpartition(".")[2].lower()}
    lifted = {name for other in stand_ins for name in (other.reference, *other.forbid)}
    lifted = {name for name in lifted if name.rpartition(".")[2].strip("_").lower() not in own}
    return replace(task, forbid=tuple(name for name in task.forbid if name not in lifted))
