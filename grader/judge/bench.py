"""What all submissions of a run share: the template, the devices and the reference's answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import cloudpickle
import pytest

from grader.course.model import BUNDLED, Course, Device
from grader.course.secret import derive_seed, read_secret
from grader.errors import GraderFault, InputError
from grader.judge.checks import Check
from grader.judge.recording import Recording
from grader.run.launch import Launcher, choose_confinement
from grader.run.messages import Open, Plan
from grader.run.observations import Opaque, decode, leaves
from grader.run.runner import Outcome, Runner
from grader.submission.program import Source

Scenario = Callable[[Any], Any]
Expected = tuple[bytes, list[Outcome]]  # a pickled scenario, and what each reference observes


class Bench:
    """`confine` refuses to go without a sandbox. `protect` are paths to keep out of its reach."""

    def __init__(
        self, course: Course, *, device: Device, confine: bool, protect: Sequence[Path] = ()
    ) -> None:
        self.course = course
        self.solutions: dict[str, Source] = {f"{m}.py": s for m, s in course.solutions.items()}
        self.recording = cache(partial(Recording.read, course.root))  # of a handout, by module
        self.expectations: dict[tuple[str, str, int], Expected] = {}
        confinement = choose_confinement(required=confine)
        self.launcher = Launcher()
        self._reference, self._reference_module = Runner(self.launcher), ""
        try:
            self.devices = _devices(device)
            names = ("solutions", "tests", ".git")
            private = [root / name for root in (course.root, BUNDLED) for name in names]
            private += [course.private, self.launcher.scratch, *protect]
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
        own, self._secret, self.expectations = (self._secret, self.expectations), secret, {}
        try:
            yield
        finally:
            self._secret, self.expectations = own

    def seed(self, check: Check) -> int:
        return derive_seed(self._secret if check.hidden else b"public", check.id)

    def expected(self, check: Check, position: int, scenario: Scenario) -> Expected:
        """For a check's nth scenario. Worked out once, however many submissions there are."""
        key, task = (check.id, check.device, position), check.task
        if key not in self.expectations:
            pickled = cloudpickle.dumps(scenario)
            if self.course.is_handout and (found := self.recording(task.module).expected.get(key)):
                outcomes = [Outcome(decode(o.encoded), o.encoded, o.changed) for o in found]
            else:
                names = (task.reference or task.name, *task.also)
                if self.course.is_handout and not all("." in name for name in names):
                    pytest.skip(f"{check.device}: not run, as this handout has no reference for it")
                outcomes = [self._run_reference(check, name, pickled) for name in names]
            self.expectations[key] = pickled, outcomes
        return self.expectations[key]

    def rest(self) -> None:
        """Let the reference's process go. It starts again if it is needed."""
        self._reference.close()

    def close(self) -> None:
        with suppress(GraderFault):
            self.rest()
        self.launcher.close()

    def _run_reference(self, check: Check, name: str, scenario: bytes) -> Outcome:
        file = "" if "." in name else f"{check.task.module}.py"
        if file and file != self._reference_module:
            self._reference.open(Open({file: self.solutions[file]}, {}, []))
            self._reference_module = file
        outcome = self._reference.run(file, name, scenario, self.seed(check))
        if trouble := outcome.trouble:
            why = "\n".join([trouble.detail or trouble.kind, *trouble.trace])
            raise GraderFault(f"The reference, {name}, cannot run the scenario: {why}")
        for leaf in leaves(outcome.value):
            if isinstance(leaf, Opaque):
                raise GraderFault(f"The scenario returns a {leaf.type_name}, not plain data.")
        return outcome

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
