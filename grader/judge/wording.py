"""The sentences that students read.

A `cause` or an `advice` is chosen from fixed words, and never quotes a value or anything that the
submission produced. That is what makes them safe to show for hidden checks.
"""

import builtins
import reprlib
import signal
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.course.model import Limits
from grader.judge.compare import Difference, Path, family
from grader.judge.exceptions import explain
from grader.results import Failure, Status
from grader.run.messages import Kind, RunError
from grader.run.observations import Array, Opaque

_TROUBLES: dict[Kind, tuple[Status, str, str]] = {
    "exception": ("error", "Your code raised {exception}.", ""),
    "syntax": ("error", "Your code has a syntax error.", ""),
    "unwritten": ("not_attempted", "Part of this task still raises NotImplementedError.", ""),
    "forbidden": (
        "forbidden",
        "Your code runs {forbidden}, which is off limits in this task.",
        "Build it from simpler pieces, rather than from torch's own version of it.",
    ),
    "exit": (
        "error",
        "Your code exited the process.",
        "Remove the call to sys.exit() or os._exit(): return a value or raise an exception.",
    ),
    "input": (
        "error",
        "Your code called input(), but nobody is there to type.",
        "Take what you need from the arguments.",
    ),
    "skip": ("error", "Your code tried to skip the check, as pytest.skip() does.", ""),
    "too_large": (
        "error",
        "Your result is too large: over {limits.reply_mb} MB, or nested without end.",
        "Check its shape. Broadcasting (N, 1) against (N,) gives (N, N).",
    ),
    "timeout": (
        "timeout",
        "Your code ran past the time limit of {limits.seconds:g} s.",
        "Look for an endless loop.",
    ),
    "blocked": (
        "timeout",
        "Your code slept or waited past the time limit of {limits.seconds:g} s.",
        "Remove any sleep(), and look for a wait that nothing ends.",
    ),
    "memory": (
        "error",
        "Your code needed more than the memory limit of {limits.memory_mb} MB.",
        "Look for a list that grows without end, or a tensor that is far larger than you meant.",
    ),
    "disk": ("error", "Your code wrote too many files, or over {limits.disk_mb} MB of them.", ""),
    "processes": ("error", "Your code started over {limits.processes} processes or threads.", ""),
    "crash": ("error", "Your code crashed the process ({signal}).", ""),
    "misplaced": ("error", "Your code has a tensor on the wrong device.", ""),
    "gap": ("error", "Your code broke off the check.", ""),
    "garbled": ("error", "Your code wrote a malformed reply to the grader's connection.", ""),
}
CHANGED_INPUT = Failure(
    "failed",
    "Your code changed one of its inputs.",
    "`x += y`, `x[i] = y` and methods that end in `_` write into the caller's tensor.",
)
_SIGNALS = {known.name: known.name for known in signal.Signals} | {
    "SIGSEGV": "SIGSEGV, a segmentation fault"
}

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlist = 8


def of_error(trouble: RunError, forbid: Sequence[str], limits: Limits) -> Failure:
    status, cause, advice = _TROUBLES[trouble.kind]
    known = getattr(builtins, trouble.name, None)
    is_builtin = isinstance(known, type) and issubclass(known, BaseException)
    is_builtin &= known not in (Exception, BaseException)
    cause = cause.format(
        limits=limits,
        exception=trouble.name if is_builtin else "an exception",
        forbidden=trouble.name if trouble.name in forbid else "something",
        signal=_SIGNALS.get(trouble.name, "an unknown signal"),
    )
    advice = advice or explain(trouble.detail)
    return Failure(status, cause, advice, trouble.detail, trouble.trace)


def only_on(where: str, failure: Failure) -> Failure:
    """For a check that passed on the cpu."""
    device = "a simulated GPU" if where == "simulated" else where
    advice = failure.advice or "Is something on the wrong device? There, .cpu() makes a copy."
    return replace(failure, cause=f"On {device} only: {failure.cause}", advice=advice)


def beside_gpu(failure: Failure) -> Failure:
    cause = "On a machine with a (simulated) GPU, your code uses it for inputs that are on the cpu."
    advice = "Do not choose a device by torch.cuda.is_available(). Use that of the input."
    return replace(failure, cause=cause, advice=advice)


def of_difference(difference: Difference, reference: str) -> Failure:
    """`reference` is what to call the other side, such as "torch"."""
    cause, advice = _diagnose(difference)
    where = place(difference.path, difference.index)
    yours, theirs = _sides(difference)
    at = "" if where.startswith(("on ", "in ", "at ", "after ", "with ")) else "at "
    opening = f"First differs {at}{where}" if where else "The result differs"
    return Failure("failed", cause, advice, f"{opening}: yours {yours}, {reference} {theirs}")


def place(path: Path, index: tuple[object, ...] = ()) -> str:
    steps = [f"item {step}" if isinstance(step, int) else step for step in path]
    return ", ".join(steps + [f"index ({', '.join(map(str, index))})"] * bool(index))


def _diagnose(difference: Difference) -> tuple[str, str]:
    got, expected = difference.got, difference.expected
    match difference.aspect:
        case "type" if got is None:
            advice = "Is a `return` missing? If this is a gradient, none reached it."
            return f"Got None where {family(expected)} belongs.", advice
        case "type":
            return f"Got {family(got)} where {family(expected)} belongs.", ""
        case "length":
            return f"There are too {'many' if len(got) > len(expected) else 'few'} items.", ""
        case "keys":
            return "The keys or names are not the expected ones.", ""
        case "shape":
            return "The shape is wrong.", _about_shapes(got.shape, expected.shape)
        case "dtype":
            return "The dtype is wrong.", "Torch makes float32 by default, and NumPy float64."
        case "device":
            advice = "Make new tensors on the input's device, and move none unless asked to."
            return "A tensor is on the wrong device.", advice
        case "requires_grad" if expected.requires_grad:
            advice = "detach(), .data, .item(), no_grad and torch.tensor(...) all cut the graph."
            return "A tensor is cut off from autograd.", advice
        case "requires_grad":
            return "A tensor requires grad, but should not.", "Use torch.no_grad() or detach()."
    if isinstance(expected, Array):
        return _about_values(got.values(), expected.values())
    return "The values are wrong.", ""


def _about_shapes(got: tuple[int, ...], expected: tuple[int, ...]) -> str:
    if [size for size in got if size != 1] == [size for size in expected if size != 1]:
        return "Only axes of size 1 differ: look at keepdim, squeeze and unsqueeze."
    return "It is transposed: the axes are out of order." if sorted(got) == sorted(expected) else ""


def _about_values(got: Any, expected: Any) -> tuple[str, str]:
    if (np.isfinite(expected) & ~np.isfinite(got)).any():
        advice = "Look for exp() of a large number, a division by zero, or log() or sqrt() of <= 0."
        return "The values include NaN or infinity.", advice
    if expected.dtype.kind == got.dtype.kind == "f" and len(np.unique(expected)) > 2:
        got, expected = got.astype(float), expected.astype(float)
        square = got.ndim > 1 and got.shape[-1] == got.shape[-2]
        if square and np.allclose(got.swapaxes(-1, -2), expected):
            return "The values are transposed.", "Which axis is the row, and which the column?"
        with np.errstate(all="ignore"):
            factor = np.vdot(got, expected) / np.vdot(expected, expected)
            scaled = np.abs(got - factor * expected).max() < 1e-4 * np.abs(got - expected).max()
            if scaled and np.isclose(factor, -1):
                return "The values have the wrong sign.", ""
            if scaled and factor:
                return "The values are off by a constant factor.", "Is something summed or scaled?"
    return "The values are wrong.", ""


def _sides(difference: Difference) -> tuple[str, str]:
    got, expected, aspect = difference.got, difference.expected, difference.aspect
    if aspect == "length":
        return f"has {len(got)} items", f"has {len(expected)}"
    if aspect == "keys":
        extra, missing = (
            [k for k in got if k not in expected],
            [k for k in expected if k not in got],
        )
        if not extra:
            return f"lacks {_short.repr(missing)}", "has them"
        return f"has {_short.repr(extra)}", f"has {_short.repr(missing)}" if missing else "does not"
    if aspect == "type":
        return f"is {_describe(got)}", f"is {_describe(expected)}"
    if aspect != "value":
        return f"has {aspect} {getattr(got, aspect)}", f"has {getattr(expected, aspect)}"
    if isinstance(expected, Array):
        got, expected = (side.values()[difference.index].item() for side in (got, expected))
    if isinstance(expected, float) and isinstance(got, float):
        digits = next((n for n in range(4, 17) if f"{got:.{n}g}" != f"{expected:.{n}g}"), 17)
        return f"{got:.{digits}g}", f"{expected:.{digits}g}"
    return _short.repr(got), _short.repr(expected)


def _describe(value: Any) -> str:
    if isinstance(value, Opaque):
        return f"of type {value.type_name}"
    return family(value) + (f" of shape {value.shape}" if isinstance(value, Array) else "")
