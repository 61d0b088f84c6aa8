"""Lending one of the judge's files to a scenario, such as held-out inputs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from grader.run.workspace import write_lent


@dataclass(frozen=True)
class Lent:
    """It travels with a scenario, in which it is the path of a copy of the file."""

    file: Path

    def __reduce__(self) -> tuple[Any, ...]:
        return write_lent, (self.file.name, self.file.read_bytes())
