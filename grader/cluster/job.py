"""What a worker is told about a run, and what it must have in common with the client."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from grader.options import RunOptions
from grader.versions import VERSION, engine_digest, versions

if TYPE_CHECKING:
    from grader.judge.compiled import CompiledTask

Versions = dict[str, str]


@dataclass(frozen=True)
class Job:
    course: dict[str, bytes]  # its files, with the solutions and the secret
    tasks: list[str]
    compiled: "list[CompiledTask]"  # those that the client could compile
    options: RunOptions
    versions: Versions


def required_versions() -> Versions:
    """A build of torch for the cpu and one for cuda count as the same version."""
    return {
        "torchgrader": f"{VERSION} ({engine_digest('**/*.py')[:8]})",
        "torch": versions()["torch"].partition("+")[0],
        "Python": versions()["Python"].rpartition(".")[0],
    }


def refusal(worker: str, theirs: Versions, ours: Versions) -> str:
    """Empty if the worker would give the same grades."""
    differing = [name for name in ours if theirs.get(name) != ours[name]]
    said = "; ".join(f"{name} {theirs.get(name)}, not {ours[name]}" for name in differing)
    return said and f"The worker {worker} is refused: it has {said}."
