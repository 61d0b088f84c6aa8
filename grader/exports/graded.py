"""The grades that an export starts from."""

from pathlib import Path

from grader.batch.publishing import publish
from grader.course.keys import module_keys
from grader.course.model import Course
from grader.errors import InputError
from grader.progress import Progress, counted
from grader.reports.standings import Standings
from grader.store import Batch, Store


def final_grades(
    out: Path, course: str | Path | None, progress: Progress
) -> tuple[Batch, Standings]:
    """Derived anew, so that a new extension or override counts. The reports are updated too."""
    store = Store(out.resolve())
    if not store.batch():
        raise InputError(f"{out} holds no complete run of `grader grade`.")
    with store.locked():
        batch = store.batch()
        assert batch
        found = Course.find(course or batch.course)
        if not batch.cuda:
            found.refuse_without_cuda(batch.selectors, "it was graded without a GPU")
        tasks = found.select(batch.selectors)
        keys = module_keys(found, tasks, ())
        entries = [entry for entry in batch.entries if entry.digest not in batch.faults]
        for entry in counted(entries, len(entries), "Reading", progress):
            graded = store.keys(entry.digest)
            for task in tasks:
                if not (task.id in graded and graded[task.id].has_course_of(keys[task.module])):
                    again = "Run `grader grade` again."
                    raise InputError(f"{task.id} has changed since it was graded. {again}")
        return batch, publish(found, batch, store, progress=progress).standings
