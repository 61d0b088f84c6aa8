"""What all submissions of a run share: the template, the devices and the reference's answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import cloudpickle

from grader.course.model import BUNDLED, Course, Task
from grader.course.secret import derive_seed, read_secret, secret_file
from grader.errors import GraderFault, InputError
from grader.judge.checks import Check
from grader.run.launch import Launcher, choose_confinement
from grader.run.messages import Plan
from grader.run.observations import Opaque, leaves
from grader.run.runner import Outcome, Runner

Device = Literal["auto", "cpu", "cuda"]
Scenario = Callable[[Any], Any]
Expected = tuple[bytes, list[Outcome]]


class Bench:
    """`confine` refuses to go without a sandbox. `protect` are paths to keep out of its reach."""

    def __init__(
        self,
        course: Course,
        tasks: Sequence[Task],
        *,
        device: Device,
        confine: bool,
        protect: Sequence[Path] = (),
    ) -> None:
        self.course, self.tasks = course, tasks
        self.solutions = {f"{module}.py": source for module, source in course.solutions.items()}
        confinement = choose_confinement(required=confine)
        self.launcher = Launcher()
        self._reference = Runner(self.launcher, self.solutions)
        self._expected: dict[tuple[str, str, int], Expected] = {}
        try:
            self.devices = _devices(device)
            private = [
                root / name
                for root in (course.root, BUNDLED)
                for name in ("solutions", "tests", ".git")
            ]
            private += [secret_file(course).parent, self.launcher.scratch, *protect]
            protected = tuple(path.resolve() for path in private)
            cuda, scratch = "cuda" in self.devices, self.launcher.scratch
            self.plan = Plan(course.settings.limits, cuda, confinement, protected, scratch)
            self.launcher.prepare(self.plan)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def other_secret(self, secret: bytes) -> Iterator[None]:
        """For a while, draw other hidden inputs than the course's own secret gives."""
        own, self._secret, self._expected = (self._secret, self._expected), secret, {}
        try:
            yield
        finally:
            self._secret, self._expected = own

    def seed(self, check: Check) -> int:
        return derive_seed(self._secret if check.hidden else b"public", check.id)

    def expected(self, check: Check, position: int, scenario: Scenario) -> Expected:
        """A check's nth scenario, pickled, and what each accepted reference observes in it."""
        key = check.id, check.device, position
        if key not in self._expected:
            task, pickled, observed = check.task, cloudpickle.dumps(scenario), []
            for name in (task.reference or task.name, *task.also):
                file = "" if "." in name else f"{task.module}.py"
                outcome = self._reference.run(file, name, pickled, self.seed(check))
                if trouble := outcome.trouble:
                    why = "\n".join([trouble.detail or trouble.kind, *trouble.trace])
                    raise GraderFault(f"The reference, {name}, cannot run the scenario: {why}")
                for leaf in leaves(outcome.value):
                    if isinstance(leaf, Opaque):
                        raise GraderFault(
                            f"The scenario returns a {leaf.type_name}, not plain data."
                        )
                observed.append(outcome)
            self._expected[key] = pickled, observed
        return self._expected[key]

    def rest(self) -> None:
        """Let the reference's process go. It starts again if it is needed."""
        self._reference.close()

    def close(self) -> None:
        with suppress(GraderFault):
            self.rest()
        self.launcher.close()

    @cached_property
    def _secret(self) -> bytes:
        return read_secret(self.course)


def _devices(choice: Device) -> tuple[str, ...]:
    if choice not in ("auto", "cpu", "cuda"):
        raise InputError(f"The device must be auto, cpu or cuda, not {choice!r}.")
    import torch  # only now that the template is importing it too, on another core

    if choice != "cpu" and torch.cuda.device_count():
        return "cpu", "cuda"
    if choice == "cuda":
        why = "no GPU is visible" if torch.version.cuda else "this build of torch has no CUDA"
        raise InputError(f"--device cuda needs a CUDA GPU, but {why}. Use --device cpu or auto.")
    return ("cpu",)
