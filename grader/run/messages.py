"""What the judge and a student's process say to each other.

Requests are pickled, since the judge is trusted. Replies are MessagePack, checked against the
types below, since the other side is not.
"""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from grader.course.model import Limits
from grader.sizes import MB
from grader.submission.program import Source

MAX_TEXT = 2000  # characters of one exception's message, or of what one scenario printed
MAX_FRAMES = 6
CUDA_HOST_MB = 3072  # host memory that CUDA's own libraries may take beyond a course's limit

Text = Annotated[str, Meta(max_length=MAX_TEXT + 100)]
Kind = Literal[
    "exception", "syntax", "unwritten", "forbidden", "exit", "input", "skip", "too_large",
    "timeout", "blocked", "memory", "disk", "processes", "crash", "garbled", "misplaced", "gap",
]  # fmt: skip
Confinement = Literal["landlock", "user", "none"]


class RunError(Struct, frozen=True):
    """What kept a scenario from returning."""

    kind: Kind
    name: Text = ""  # of the exception, the signal or the forbidden call
    detail: Text = ""
    trace: Annotated[tuple[Text, ...], Meta(max_length=MAX_FRAMES)] = ()
    fatal: bool = False  # the process cannot be used again


class SandboxConfig(Struct, frozen=True):
    """How every process of a run is set up."""

    limits: Limits
    cuda: bool
    confinement: Confinement
    protected: tuple[Path, ...]  # never readable, even from inside the Python installation
    scratch: Path

    @property
    def memory(self) -> int:
        return (self.limits.memory_mb + self.cuda * CUDA_HOST_MB) * MB


class Ready(Struct):
    """A new process's first words, said before it has seen any submission."""

    gpu_memory: int = 0
    refusal: str = ""  # why it cannot be confined
    fault: str = ""  # what else went wrong


class Open(Struct):
    """Parse these files, and reply with a Survey."""

    files: dict[str, Source]
    modules: dict[str, list[str]]
    wanted: list[str]


class Call(Struct):
    """Run a scenario on one definition, and reply with its observations."""

    file: str  # empty if `name` is the dotted name of something in a library
    name: str
    forbid: tuple[str, ...]
    scenario: bytes
    seed: int
    simulated: bool  # on a machine with a simulated GPU
    broken: dict[tuple[str, int], RunError]  # statements that ended an earlier process


class Reached(Struct, tag=True):
    """Progress while a file is loaded: the top-level line about to run, or 0 when done."""

    line: int


class Reply(Struct, tag=True):
    nonce: bytes
    value: Raw
    trouble: RunError | None = None
    output: Text = ""
    changed: list[int] = []  # the inputs that the scenario drew and did not leave as they were
    looked_for_gpu: bool = False
