"""How a class did, in the terms that the class page, the table and the terminal share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from statistics import mean, median

from grader.intake.roster import System
from grader.points import total
from grader.policy.grades import Policy
from grader.policy.students import Student
from grader.results import Diagnosis, Result
from grader.similarity import Pair

_MOST = 10  # hard tasks, and common mistakes


class Concern(StrEnum):
    """Why a student needs a person's attention, the most pressing first."""

    FAULT = "Not graded, through a fault of the grader"
    UNMATCHED = "Unmatched"
    UNREADABLE = "Unreadable"
    UNSURE = "May have lost points unfairly"
    DRAFT = "A draft, not submitted"
    OVERRIDE = "Overridden before their latest work"
    GROUP = "Handed in for a group"
    MARKED_LATE = "Marked late, with no time"
    TIMEOUT = "Timed out"
    FORBIDDEN = "Used what is off limits"
    FLAGGED = "Flagged"
    UNFOLLOWED = "Checked on the cpu alone, as the simulated GPU cannot follow it"
    UNMARKED = "Has written answers to mark"
    MISSING = "Handed in nothing"


@dataclass(frozen=True)
class Standing:
    student: Student
    result: Result | None  # final, and without its checks
    days_late: int | None
    fault: str  # why the grader failed on it
    unmarked: dict[str, str] = field(default_factory=dict)  # by task: the checksum of its answer

    @property
    def id(self) -> str:
        return self.student.id

    @property
    def score(self) -> float | None:
        """None is not a zero: nothing was handed in, or a person has something to settle."""
        given = self.student.adjustments.scores
        if any(self.holds()):
            return None
        if self.result:
            return self.result.score
        return given.get("", total(given.values())) if given else None

    def holds(self) -> Iterator[tuple[Concern, str]]:
        """Yield what keeps the score out of a gradebook until a person overrides it."""
        result, entry, given = self.result, self.student.entry, self.student.adjustments
        if given.outdated:
            yield Concern.OVERRIDE, "Edit its reason in overrides.csv to keep it, or remove it."
        if "" in given.scores:
            return
        if self.fault:
            yield Concern.FAULT, self.fault
        if result and result.problem and not given.scores:
            yield Concern.UNREADABLE, result.problem
        doubted = [
            t for t in (result.tasks if result else ()) if t.doubt and t.id not in given.scores
        ]
        if doubted:
            doubts = " ".join(list(dict.fromkeys(task.doubt for task in doubted))[:3])
            yield Concern.UNSURE, doubts
        if entry and entry.is_draft:
            yield Concern.DRAFT, "To count it, set the final score in overrides.csv."
        if self.unmarked and result and not result.problem:
            yield Concern.UNMARKED, ", ".join(self.unmarked)

    def attention(self) -> Iterator[tuple[Concern, str]]:
        """Yield all that needs a person."""
        student, result = self.student, self.result
        settled = "" in student.adjustments.scores
        yield from self.holds()
        if student.unmatched:
            yield Concern.UNMATCHED, f"{student.unmatched}. Name the student in matches.csv."
        if student.for_group:
            yield Concern.GROUP, "Name all of its members in matches.csv."
        if student.entry and student.entry.marked_late and self.days_late is None and not settled:
            yield Concern.MARKED_LATE, "No penalty applies until extensions.csv has one."
        for kind, status in [(Concern.TIMEOUT, "timeout"), (Concern.FORBIDDEN, "forbidden")]:
            tasks = [t.id for t in result.tasks if t.status == status] if result else []
            if tasks := [task for task in tasks if task not in student.adjustments.scores]:
                yield kind, ", ".join(tasks)
        doubts = {task.doubt for task in result.tasks} if result else set()
        if flags := [flag for flag in (result.flags if result else ()) if flag not in doubts]:
            yield Concern.FLAGGED, "; ".join(flags)
        if unfollowed := [task.id for task in (result.tasks if result else ()) if task.unfollowed]:
            yield Concern.UNFOLLOWED, ", ".join(unfollowed)
        if not student.entry and not student.adjustments.scores:
            yield Concern.MISSING, ""


@dataclass(frozen=True)
class Standings:
    course: str
    policy: Policy
    system: System
    students: list[Standing]
    pairs: Sequence[Pair]
    guesses: Sequence[str] = ()  # at the encodings of the download and the roster

    @cached_property
    def results(self) -> list[Result]:
        return [
            s.result
            for s in self.students
            if s.result and s.score is not None and not s.result.problem
        ]

    @cached_property
    def graded(self) -> list[Result]:
        """Also those that wait for marks, since their tasks in code have been graded."""
        ready = (s for s in self.students if all(k is Concern.UNMARKED for k, _ in s.holds()))
        return [s.result for s in ready if s.result and not s.result.problem]

    @property
    def plain_points(self) -> dict[str, float]:
        """The points of each task that rest on plain checks."""
        tasks = (task for result in self.graded[:1] for task in result.tasks)
        return {task.id: task.plain_points for task in tasks if task.plain_points}

    def leaderboards(self) -> dict[tuple[str, str], list[tuple[Standing, float]]]:
        """Return the students' values of each task's metrics, the best first."""
        boards = defaultdict(list)
        for standing in self.students:
            for task in standing.result.tasks if standing.result else ():
                for metric in task.metrics:
                    worse = metric.value if metric.full < metric.zero else -metric.value
                    boards[task.id, metric.name].append((worse, standing, metric.value))
        return {k: [row[1:] for row in sorted(v, key=lambda r: r[0])] for k, v in boards.items()}

    @property
    def mean(self) -> float:
        return mean([result.score for result in self.results] or [0])

    @property
    def median(self) -> float:
        return median([result.score for result in self.results] or [0])

    @property
    def devices(self) -> dict[str, str]:
        """Where any check ran."""
        ran = (d for result in self.graded for d in result.devices if result.devices[d] == "ran")
        return {"cpu": "ran", "cuda": "not run"} | dict.fromkeys(ran, "ran")

    @property
    def notices(self) -> list[str]:
        return list(filter(None, [*self.guesses, self.about_times]))

    @property
    def about_times(self) -> str:
        """Said when there is a deadline, but no way to tell who met it."""
        unknown = [
            s.student.entry for s in self.students if s.days_late is None and s.student.entry
        ]
        if not (self.policy.assignment and self.policy.assignment.due and unknown):
            return ""
        said = (
            f"There is no reliable time for {len(unknown)} students, so they have no late penalty."
        )
        if any(entry.submitted for entry in unknown):
            return (
                f"{said} The download's times have no zone: set the assignment's download_timezone."
            )
        return f"{said} Times can be given in extensions.csv, under `submitted`."

    def attention(self) -> dict[Concern, list[tuple[Standing, str]]]:
        """By kind, the most pressing first."""
        found = defaultdict(list)
        for standing in self.students:
            for kind, text in standing.attention():
                found[kind].append((standing, text))
        return {kind: found[kind] for kind in Concern if kind in found}

    def distribution(self) -> list[int]:
        """How many scores lie in each tenth of the maximum."""
        tenths = Counter(min(9, int(10 * r.score / (r.max_score or 1))) for r in self.results)
        return [tenths[n] for n in range(10)]

    def hardest(self) -> list[tuple[str, float, int]]:
        """Tasks, with the share of their points that the class earned, and how many passed."""
        rows = []
        for column in zip(*(result.tasks for result in self.graded), strict=True):
            most = sum(task.max_score for task in column)
            if most and column[0].status not in ("marked", "unmarked"):
                passed = sum(task.status == "passed" for task in column)
                rows.append((column[0].id, sum(task.score for task in column) / most, passed))
        return sorted((row for row in rows if row[1] < 1), key=lambda row: row[1])[:_MOST]

    def common_mistakes(self) -> list[tuple[tuple[str, Diagnosis], int]]:
        tasks = (task for result in self.graded for task in result.tasks)
        return Counter((t.id, t.diagnosis) for t in tasks if t.diagnosis).most_common(_MOST)
