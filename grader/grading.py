"""Grading a class: run what has changed since the last time, then derive the grades anew."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from grader.course.model import Course, Device, Task
from grader.errors import InputError
from grader.gpus import count_gpus
from grader.intake.download import Work, read_class
from grader.intake.roster import Roster, read_sheet
from grader.intake.systems import Known
from grader.jobs import Progress
from grader.publishing import Grades, publish, students_of
from grader.results import Result
from grader.store import Batch, Stamp, Store, digest_of, stamps_for
from grader.submission.files import Submission

if TYPE_CHECKING:  # with nothing to run, neither pytest nor torch is imported
    from grader.cluster.client import Cluster
    from grader.judge.judge import Judge


def grade(
    source: str | Path,
    out: str | Path,
    *,
    only: Sequence[str] = (),
    roster: str | Path | None = None,
    course: str | Path | None = None,
    jobs: int | None = None,
    device: Device = "auto",
    trusted: bool = False,
    scheduler: str = "",
    progress: Progress = lambda done, total: None,
) -> Grades:
    """Grade every submission in `source` with all checks, and write the reports to `out`."""
    found, source, store = Course.find(course), Path(source).resolve(), Store(Path(out).resolve())
    found.need_solutions("Grading and its hidden checks")
    found.select(only)
    if source == store.out or any(source.is_relative_to(store.out / own) for own in Store.OWN):
        raise InputError("Reports would be written among the submissions. Choose another --out.")
    if not source.exists():
        raise InputError(f"{source} is missing.")
    people = Roster.of(read_sheet(Path(roster))) if roster else None
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(_connect(scheduler))) if scheduler else None
        cuda = cluster.vet_workers(device) if cluster else bool(count_gpus(device))
        if not cuda:
            found.refuse_without_cuda(only, "this run has no GPU")
        stack.enter_context(store.locked())
        ids = {key for person in people.people for key in person.keys} if people else set()
        known = Known({module.lower() for module in found.names}, ids)
        system, works = read_class(source, store.out, store.spare, known)
        last = store.batch()
        batch = Batch(
            course=str(found.root),
            selectors=list(only),
            system=system,
            entries=[work.entry for work in works],
            roster=people,
            scores=last.scores if last else {},
            cuda=cuda,
        )
        policy, _ = students_of(found, batch, store.out)  # a slip shows before the wait
        run = _Run(found, store, stamps_for(found, policy.tasks, cuda), progress)
        if pending := run.find_pending(works):
            device = "cuda" if cuda else "cpu"
            setting = device, not trusted, [source, store.out]
            batch.faults = run.on(cluster, *setting) if cluster else run.here(jobs, *setting)
        return publish(found, batch, store, graded=pending, jobs=jobs)


def _connect(scheduler: str) -> "Cluster":
    from grader.cluster.client import Cluster

    return Cluster(scheduler)


@dataclass
class _Run:
    """Both ways of running return the grader's faults, by digest. A next run tries those again."""

    course: Course
    store: Store
    stamps: dict[str, Stamp]
    progress: Progress

    def find_pending(self, works: list[Work]) -> int:
        self._pending: dict[str, tuple[Work, list[str]]] = {}
        for work in works:
            work.entry.digest = digest_of(work.read())
            done = self.store.stamps(work.entry.digest)
            if stale := [task for task, stamp in self.stamps.items() if done.get(task) != stamp]:
                self._pending[work.entry.digest] = work, stale
        needed = {task for _, tasks in self._pending.values() for task in tasks}
        self._tasks: list[Task] = [t for t in self.course.tasks.values() if t.id in needed]
        return len(self._pending)

    def here(
        self, jobs: int | None, device: Device, confine: bool, protect: list[Path]
    ) -> dict[str, str]:
        from grader.judge.bench import Bench
        from grader.judge.judge import with_judge

        def run_all(judge: "Judge") -> dict[str, str]:
            def run_one(digest: str) -> tuple[str, str]:
                _, submission, tasks = self._read(digest)
                graded = judge.try_to_grade(submission, [self.course.tasks[t] for t in tasks])
                return self._keep(digest, submission, graded)

            judge.rehearse(jobs)
            return self._follow(judge.in_parallel(run_one, list(self._pending), jobs))

        self.progress(0, len(self._pending))
        with closing(Bench(self.course, device=device, confine=confine, protect=protect)) as bench:
            return with_judge(bench, self._tasks, run_all, hidden=True)

    def on(
        self, cluster: "Cluster", device: Device, confine: bool, protect: list[Path]
    ) -> dict[str, str]:
        from grader.cluster.order import Order, versions
        from grader.course.packaging import whole_course

        files, tasks = whole_course(self.course), [task.id for task in self._tasks]
        order = Order(files, tasks, device, confine, protect + self.course.secrets, versions())
        self.progress(0, len(self._pending))
        graded = cluster.grade(order, map(self._read, self._pending))
        return self._follow(self._keep(*one) for one in graded)

    def _read(self, digest: str) -> tuple[str, Submission, list[str]]:
        work, tasks = self._pending[digest]
        return digest, work.read(), tasks

    def _keep(self, digest: str, submission: Submission, graded: Result | str) -> tuple[str, str]:
        if digest_of(submission) != digest:
            return digest, "The submission changed while it waited. Grade again."
        if isinstance(graded, str):
            return digest, graded
        self.store.add(digest, graded, submission, self.stamps)
        return digest, ""

    def _follow(self, outcomes: Iterator[tuple[str, str]]) -> dict[str, str]:
        faults: dict[str, str] = {}
        for done, (digest, fault) in enumerate(outcomes, 1):
            faults |= {digest: fault} if fault else {}
            self.progress(done, len(self._pending))
        return faults
