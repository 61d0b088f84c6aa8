"""PyTorch exercises and their autograder.

Work flows one way: `course` and `submission` -> `run` -> `judge` -> `results` -> `reports`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from grader.course.markers import given, task
from grader.errors import GraderFault, InputError

if TYPE_CHECKING:
    from grader.course.exercises import build
    from grader.grading import check, grade
    from grader.proof.audit import audit
    from grader.sample_class import demo
    from grader.student.handout import init
    from grader.student.hints import hint
    from grader.student.pack import pack
    from grader.student.watch import watch

__all__ = [
    "GraderFault", "InputError", "audit", "build", "check", "demo", "given", "grade", "hint",
    "init", "pack", "task", "watch",
]  # fmt: skip

# Imported on first use, since `--help` and students' processes need none of them.
_LAZY = {
    "audit": "proof.audit",
    "build": "course.exercises",
    "check": "grading",
    "demo": "sample_class",
    "grade": "grading",
    "hint": "student.hints",
    "init": "student.handout",
    "pack": "student.pack",
    "watch": "student.watch",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    return getattr(import_module(f"grader.{_LAZY[name]}"), name)
