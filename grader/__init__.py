"""PyTorch exercises and their autograder.

Work flows one way: `course` and `submission` -> `run` -> `judge` -> `results` -> `reports`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from grader.course.markers import given, task
from grader.errors import GraderFault, InputError

if TYPE_CHECKING:
    from grader.course.stubs import build
    from grader.grading import check, grade
    from grader.proof.audit import audit
    from grader.sample_class import demo

__all__ = ["GraderFault", "InputError", "audit", "build", "check", "demo", "given", "grade", "task"]

# Imported on first use, since `--help` and students' processes need none of them.
_LAZY = {
    "audit": "proof.audit",
    "build": "course.stubs",
    "check": "grading",
    "demo": "sample_class",
    "grade": "grading",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    return getattr(import_module(f"grader.{_LAZY[name]}"), name)
