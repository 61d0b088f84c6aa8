"""What all submissions of a run share: the template, the devices and the references."""

from contextlib import closing, suppress
from functools import cached_property

from msgspec.structs import replace

from grader.course.model import Course
from grader.errors import GraderFault
from grader.gpus import count_gpus, spread
from grader.judge.checks import Check
from grader.judge.references import References
from grader.options import RunOptions
from grader.run.launch import Launcher, choose_confinement
from grader.run.messages import SandboxConfig
from grader.run.process import StudentProcess
from grader.sizes import MB

_CUDA_CONTEXTS_MB = 2048  # a job has up to three processes: the student's, and the course's own


class Bench:
    def __init__(self, course: Course, setting: RunOptions) -> None:
        self.course, self.setting = course, setting
        confinement = choose_confinement(required=setting.confine)
        self.launcher = Launcher()
        self.references = References(course, StudentProcess(self.launcher))
        try:
            self._gpus = count_gpus(setting.device)
            simulate = setting.simulate or course.is_handout or not self._gpus
            self.devices = ("cpu", *["cuda"] * bool(self._gpus), *["simulated"] * simulate)
            private = [*course.secrets, self.launcher.scratch, *setting.protect]
            protected = tuple(path.resolve() for path in private)
            cuda, scratch = bool(self._gpus), self.launcher.scratch
            self.config = SandboxConfig(
                course.settings.limits, cuda, confinement, protected, scratch
            )
            self.launcher.prepare(self.config)
        except BaseException:
            self.close()
            raise

    def runs_of(self, check: Check) -> list[Check]:
        """A test that is written for cuda runs on the real GPU, the simulated one, or both."""
        runs = [check, replace(check, simulated=True)] if check.device == "cuda" else [check]
        return [run for run in runs if run.where in self.devices]

    def seats(self, jobs: int) -> list[int]:
        """For each job its GPU. There are fewer if the GPUs cannot give each job its memory."""
        return spread(self._room, jobs) if self._gpus else [0] * jobs

    def free_memory(self, gpu: int) -> int:
        """As a new process finds it. One that cannot even start there finds none."""
        own, self.launcher.gpu = self.launcher.gpu, gpu
        probe = StudentProcess(self.launcher)
        with closing(probe), suppress(GraderFault):
            probe.warm_up()
        self.launcher.gpu = own
        return probe.gpu_memory

    @cached_property
    def _room(self) -> list[int]:
        each = (self.config.limits.memory_mb + _CUDA_CONTEXTS_MB) * MB
        return [self.free_memory(gpu) // each for gpu in range(self._gpus)]

    def close(self) -> None:
        with suppress(GraderFault):
            self.references.runner.close()
        self.launcher.close()
