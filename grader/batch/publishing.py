"""From the stored raw results to final grades and reports. It runs no student code."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from grader import similarity
from grader.batch.history import review_overrides
from grader.course.model import Course
from grader.course.starter import starter_of
from grader.jobs import in_parallel, usable_cores
from grader.policy.grades import Policy
from grader.policy.marks import ask_for_marks, checksum_of
from grader.policy.students import Student, adjust, class_list, mark
from grader.progress import Progress, counted, silent
from grader.reports import folder
from grader.reports.pages import listing
from grader.reports.standings import Standing, Standings
from grader.results import Result
from grader.similarity import Pair, Runs
from grader.store import Batch, Store
from grader.submission.documents import WrittenAnswer
from grader.submission.source import is_code, source_of

_NOT_FINAL = "This score is not final until the instructor has looked at it."
_CHUNK = 25  # students for one job to report on at a time


@dataclass(frozen=True)
class Grades:
    standings: Standings
    graded: int  # how many submissions had to be run
    moved: dict[str, tuple[float | None, float | None]]  # scores that differ from the last run's
    kept: list[Path]  # edited files that were moved aside

    @property
    def results(self) -> list[Result]:
        """Without their checks, which are in the output folder."""
        return [standing.result for standing in self.standings.students if standing.result]

    @property
    def faults(self) -> dict[str, str]:
        """The students whom the grader failed to grade, and why."""
        return {s.id: s.fault for s in self.standings.students if s.fault}


def students_of(course: Course, batch: Batch, out: Path) -> tuple[Policy, list[Student]]:
    policy = Policy(course.select(batch.selectors), course.assignment(batch.selectors))
    students = class_list(batch.entries, batch.system, batch.roster, out)
    adjust(students, policy.assignment, policy.worth, out)
    mark(students, policy.tasks, out)
    return policy, students


def publish(
    course: Course,
    batch: Batch,
    store: Store,
    *,
    graded: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Grades:
    policy, students = students_of(course, batch, store.out)
    overridden = review_overrides(batch, students)

    def report_on(start: int) -> list[tuple[Standing, Runs]]:
        return [_report(course, policy, batch, store, s) for s in students[start : start + _CHUNK]]

    starts = range(0, len(students), _CHUNK)
    parts = in_parallel(report_on, starts, jobs or usable_cores())
    reports = counted(chain.from_iterable(parts), len(students), "Reporting", progress)
    done = {standing.id: (standing, runs) for standing, runs in reports}
    lines = [done[student.id][0] for student in students]
    first = {s.entry.id: s for s in reversed(students) if s.entry}  # a group counts once
    work = {student.id: done[student.id][1] for student in first.values()}
    pairs = _similar(course, policy, store, work, {s.id: s for s in students})
    standings = Standings(course.settings.title, policy, batch.system, lines, pairs, batch.guesses)
    ask_for_marks(store.out, [(s.id, *asked) for s in lines for asked in s.unmarked.items()])
    folder.write_answers(store.out, standings, partial(_answers, store))
    kept = folder.write_class(store.out, standings)
    before, scores = batch.scores, {line.id: line.score for line in lines}
    moved = {s: (before[s], score) for s, score in scores.items() if before.get(s, score) != score}
    store.save_batch(replace(batch, scores=scores, overridden=overridden))
    return Grades(standings, graded, moved, kept)


def _report(
    course: Course, policy: Policy, batch: Batch, store: Store, student: Student
) -> tuple[Standing, Runs]:
    entry, adjustments = student.entry, student.adjustments
    fault = batch.faults.get(entry.digest, "") if entry else ""
    raw = store.raw(entry.digest) if entry and not fault else None
    standing = Standing(student, None, policy.days_late(entry, adjustments), fault)
    if raw:
        result, title = policy.final(raw.result, entry, adjustments), course.settings.title
        result = replace(result, student=student.id, name=student.person.name, course=title)
        unmarked = {t.id: checksum_of(t) for t in result.tasks if t.status == "unmarked"}
        standing = dataclasses.replace(standing, result=result.summary(), unmarked=unmarked)
        if standing.score is None and not result.problem:
            result = replace(result, adjustments=(_NOT_FINAL, *result.adjustments))
        folder.write_student(store.out, result, raw.code, course.settings)
    return standing, similarity.runs_in(listing(raw.code) if raw else "")


def _answers(store: Store, student: Student) -> dict[str, WrittenAnswer]:
    raw = store.raw(student.entry.digest) if student.entry else None
    return {task.id: task.answer for task in raw.result.tasks if task.answer} if raw else {}


def _similar(
    course: Course,
    policy: Policy,
    store: Store,
    work: dict[str, Runs],
    students: dict[str, Student],
) -> Sequence[Pair]:
    modules = dict.fromkeys(task.module for task in policy.tasks)
    starter, files = starter_of(course), {task.file for task in policy.tasks}
    stubs = listing({f: source_of(starter[f]) for f in starter if f in files and is_code(f)})
    solutions = listing({f"{module}.py": course.solutions[module] for module in modules})
    pairs = similarity.similar_pairs(work, similarity.runs_in(stubs), similarity.runs_in(solutions))

    def code_of(name: str) -> str:
        entry = students[name].entry if name in students else None
        raw = entry and store.raw(entry.digest)
        return listing(raw.code) if raw else solutions

    folder.write_pairs(store.out, pairs, code_of)
    return pairs
