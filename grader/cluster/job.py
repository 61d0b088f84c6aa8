"""What a worker is told about a run, and what it must have in common with the client."""

import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

from grader.options import RunOptions
from grader.store import engine_digest

Versions = dict[str, str]


@dataclass(frozen=True)
class Job:
    course: dict[str, bytes]  # its files, with the solutions and the secret
    tasks: list[str]
    options: RunOptions
    versions: Versions


@cache
def versions() -> Versions:
    """A build of torch for the cpu and one for cuda count as the same version."""
    return {
        "torchgrader": f"{version('torchgrader')} ({engine_digest('**/*.py')[:8]})",
        "torch": version("torch").partition("+")[0],
        "Python": ".".join(platform.python_version_tuple()[:2]),
    }


def refusal(worker: str, theirs: Versions, ours: Versions) -> str:
    """Empty if the worker would give the same grades."""
    differing = [name for name in ours if theirs.get(name) != ours[name]]
    said = "; ".join(f"{name} {theirs.get(name)}, not {ours[name]}" for name in differing)
    return said and f"The worker {worker} is refused: it has {said}."
