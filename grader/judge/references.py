"""Finding out what the references observe in each scenario that a test compares."""

from contextlib import suppress

import cloudpickle

from grader.course.model import Course
from grader.course.starter import starter_file
from grader.course.stubs import is_handed_out
from grader.course.tasks import Task
from grader.errors import GraderFault, InputError
from grader.judge import wording
from grader.judge.compare import Tolerance
from grader.judge.compiled import Check, Comparison
from grader.judge.running import CheckFailed, CheckRun, Implementation, NotRun, Scenario
from grader.results import quote
from grader.run.launch import Launcher
from grader.run.messages import Call, ImportRules, Open
from grader.run.observations import Opaque, leaves
from grader.run.process import Outcome, StudentProcess
from grader.submission.selection import Scope
from grader.submission.source import is_code


def open_solution(
    process: StudentProcess, course: Course, task: Task, files: dict[str, bytes]
) -> None:
    """Open the course's own files for a task. A notebook's unrelated training is left out."""
    locked = [name for name in course.files if course.is_locked(name)]
    starter = {name: course.files[name] for name in locked if name not in course.shared}
    spares_given_lines = any(not name.startswith("torch") for name in task.forbid)
    for file in filter(is_code, files):
        if (spares_given_lines or file.endswith(".ipynb")) and is_handed_out(course, file):
            with suppress(InputError):
                starter[file] = starter_file(course, file, course.tasks.values())
                if file.endswith(".py") and file == task.file and starter[file] == files[file]:
                    del starter[file]  # the audit wants to hear of a stub's lines that fail
    request = Open(files, starter, [task], course.names, locked, course.shared)
    process.open(request, ImportRules(Scope.ALL if task.file.endswith(".py") else Scope.RETRY))


class References:
    """Runs the references in a process of their own, which no other code can disturb."""

    def __init__(self, course: Course, launcher: Launcher) -> None:
        self._course, self._process = course, StudentProcess(launcher)

    def observe(self, task: Task, check: Check, scenario: bytes) -> list[Outcome]:
        """Run a pickled scenario on each of a task's references."""
        names = task.reference or task.name, *task.also
        return [self._run(task, name, check, scenario) for name in names]

    def close(self) -> None:
        self._process.close()

    def _serves(self, opened: Task, task: Task) -> bool:
        """Tell whether the files are open. Of a notebook, only what one task needs has been run."""
        return opened == task or (opened.file == task.file and task.file.endswith(".py"))

    def _run(self, task: Task, name: str, check: Check, scenario: bytes) -> Outcome:
        file, simulated = "" if "." in name else task.file, check.device == "simulated"
        if file and not any(self._serves(opened, task) for opened in self._process.opened.tasks):
            open_solution(self._process, self._course, task, self._course.sources(task.module))
        limits = self._course.settings.limits.of(task)
        outcome = self._process.run(Call(file, name, (), scenario, check.seed, simulated, limits))
        if error := outcome.error:
            why = "\n".join([error.detail or error.kind, *map(quote, error.frames)])
            if simulated and error.kind != "misplaced":
                raise NotRun(f"simulated: not run, as it cannot follow the reference ({why})")
            raise GraderFault(f"The reference, {name}, cannot run the scenario: {why}")
        for leaf in leaves(outcome.value):
            if isinstance(leaf, Opaque):
                raise GraderFault(f"The scenario returns a {leaf.type_name}, not plain data.")
        return Outcome(outcome.encoded, outcome.changed, outcome.looked_for_gpu)


class RecordingRun(CheckRun):
    """A run that asks the references about each comparison that its check does not know yet."""

    def __init__(
        self, check: Check, implementation: Implementation, references: References
    ) -> None:
        super().__init__(check, implementation)
        self._references = references
        self.comparisons = {(known.position, known.line): known for known in check.comparisons}

    def expected(self, scenario: Scenario, tolerance: Tolerance, line: int) -> Comparison:
        if (key := (self.position, line)) not in self.comparisons:
            pickled = cloudpickle.dumps(scenario)
            accepted = self._references.observe(self.implementation.task, self.check, pickled)
            self.comparisons[key] = Comparison(*key, pickled, tolerance, accepted)
        return self.comparisons[key]


class MismatchRun(RecordingRun):
    """A run whose comparisons fail at the `failing` positions, to see what the test then does."""

    failing: tuple[int, ...] = ()

    def make(self, comparison: Comparison, scenario: bytes) -> None:
        if comparison.position in self.failing:
            raise CheckFailed(wording.failure("value"))
