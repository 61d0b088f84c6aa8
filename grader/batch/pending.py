"""The part of a class that has to be run, and running it: here, or on a cluster.

Both ways return the grader's faults, by digest. A next run tries those submissions again.
"""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from grader.course.keys import Key
from grader.course.model import Course
from grader.intake.download import Work
from grader.options import RunOptions
from grader.progress import Progress, counted
from grader.results import Result
from grader.store import Store, digest_of
from grader.submission.files import Submission, Wanted

if TYPE_CHECKING:  # with nothing to run, neither pytest nor torch is imported
    from grader.cluster.client import Cluster


class Pending:
    """`keys` has the current key of each task. With `rerun`, no stored result counts."""

    def __init__(
        self,
        works: list[Work],
        wanted: Wanted,
        keys: dict[str, Key],
        store: Store,
        progress: Progress,
        rerun: bool,
    ) -> None:
        self._keys, self._store, self._progress, self._wanted = keys, store, progress, wanted
        self._stale: dict[str, tuple[Work, list[str]]] = {}  # by digest: the tasks to run
        for work in counted(works, len(works), "Reading", progress):
            work.entry.digest = digest_of(work.read(wanted))
            done = {} if rerun else store.keys(work.entry.digest)
            if stale := [task for task, key in keys.items() if done.get(task) != key]:
                self._stale[work.entry.digest] = work, stale
        self._tasks = [*{task for _, tasks in self._stale.values() for task in tasks}]

    def __len__(self) -> int:
        return len(self._stale)

    def run_here(self, course: Course, options: RunOptions, jobs: int | None) -> dict[str, str]:
        from grader.judge.session import GradingSession

        def run_one(digest: str) -> tuple[str, str]:
            _, submission, tasks = self._read(digest)
            return self._keep(digest, submission, session.try_to_grade(submission, tasks))

        with closing(GradingSession(course, course.select(self._tasks), options)) as session:
            session.prepare(session.tasks, jobs, self._progress)
            return self._faults(session.in_parallel(run_one, list(self._stale), jobs))

    def run_on(self, cluster: "Cluster", course: Course, options: RunOptions) -> dict[str, str]:
        graded = cluster.grade(course, self._tasks, options, map(self._read, self._stale))
        return self._faults(self._keep(*one) for one in graded)

    def _read(self, digest: str) -> tuple[str, Submission, list[str]]:
        work, tasks = self._stale[digest]
        return digest, work.read(self._wanted), tasks

    def _keep(self, digest: str, submission: Submission, graded: Result | str) -> tuple[str, str]:
        if digest_of(submission) != digest:
            return digest, "The submission changed while it waited. Grade again."
        if isinstance(graded, str):
            return digest, graded
        self._store.add(digest, graded, submission, self._keys)
        return digest, ""

    def _faults(self, outcomes: Iterator[tuple[str, str]]) -> dict[str, str]:
        outcomes = counted(outcomes, len(self), "Grading", self._progress)
        return {digest: fault for digest, fault in outcomes if fault}
