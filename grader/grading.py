"""Grading a class: run what has changed since the last time, then derive the grades anew."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from grader.course.model import Course, Device, Task
from grader.errors import GraderFault, InputError
from grader.intake.download import Work, read_class
from grader.intake.roster import Roster, read_sheet
from grader.intake.systems import Known
from grader.jobs import Progress
from grader.publishing import Grades, publish, students_of
from grader.store import Batch, Stamp, Store, digest_of, stamps_for
from grader.submission.files import printable

if TYPE_CHECKING:
    from grader.judge.judge import Judge

Pending = dict[str, tuple[Work, list[Task]]]  # by digest: a submission, and its tasks to run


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
    with store.locked():
        last = store.batch()
        ids = {key for person in people.people for key in person.keys} if people else set()
        known = Known({module.lower() for module in found.names}, ids)
        system, works = read_class(source, store.out, store.spare, known)
        batch = Batch(
            course=str(found.root),
            selectors=list(only),
            system=system,
            entries=[work.entry for work in works],
            roster=people,
            scores=last.scores if last else {},
        )
        policy, _ = students_of(found, batch, store.out)  # a slip in a table shows before the wait
        stamps = stamps_for(found, policy.tasks, device)
        if pending := _pending(works, policy.tasks, stamps, store):
            from grader.judge.bench import Bench  # with nothing to run, torch is not even imported
            from grader.judge.judge import with_judge

            def run(judge: "Judge") -> dict[str, str]:
                return _run(judge, pending, stamps, store, jobs, progress)

            progress(0, len(pending))
            needed = {task for _, tasks in pending.values() for task in tasks}
            bench = Bench(found, device=device, confine=not trusted, protect=[source, store.out])
            with closing(bench):
                tasks = [task for task in policy.tasks if task in needed]
                batch.faults = with_judge(bench, tasks, run, hidden=True)
        return publish(found, batch, store, graded=len(pending), jobs=jobs)


def _pending(
    works: list[Work], tasks: Sequence[Task], stamps: dict[str, Stamp], store: Store
) -> Pending:
    pending = {}
    for work in works:
        work.entry.digest = digest_of(work.read())
        raw = store.raw(work.entry.digest)
        if stale := [t for t in tasks if not raw or raw.stamps.get(t.id) != stamps[t.id]]:
            pending[work.entry.digest] = work, stale
    return pending


def _run(
    judge: "Judge",
    pending: Pending,
    stamps: dict[str, Stamp],
    store: Store,
    jobs: int | None,
    progress: Progress,
) -> dict[str, str]:
    """Returns the faults of the grader, by digest. A next run tries those again."""

    def run_one(digest: str) -> tuple[str, str]:
        work, tasks = pending[digest]
        submission = work.read()
        try:
            if digest_of(submission) != digest:
                raise GraderFault("The submission changed while it waited. Grade again.")
            result = judge.grade("", submission, tasks)
        except InputError:
            raise
        except Exception as fault:  # whatever it is, it must not stop the other students
            return digest, printable(fault if isinstance(fault, GraderFault) else repr(fault))
        store.add(digest, result, submission, stamps)
        return digest, ""

    faults: dict[str, str] = {}
    for done, (digest, fault) in enumerate(judge.in_parallel(run_one, list(pending), jobs), 1):
        faults |= {digest: fault} if fault else {}
        progress(done, len(pending))
    return faults
