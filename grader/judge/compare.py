"""Finding the first place where a student's observations differ from the reference's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from grader.run.observations import Array

Aspect = Literal["type", "length", "keys", "shape", "dtype", "device", "requires_grad", "value"]
Path = tuple[str | int, ...]

TOLERANCES = {  # relative and absolute; other dtypes must be equal
    "float64": (1e-7, 1e-9),
    "complex128": (1e-7, 1e-9),
    "float32": (1e-4, 1e-5),
    "complex64": (1e-4, 1e-5),
    "float16": (5e-3, 1e-3),
    "bfloat16": (4e-2, 1e-2),
    "float": (1e-5, 1e-7),  # a Python float may have come from float32
}


@dataclass(frozen=True)
class Tolerance:
    rtol: float | None = None
    atol: float | None = None

    def misses(self, got: Any, expected: Any, dtype: str) -> NDArray[np.bool_]:
        if dtype not in TOLERANCES:
            return np.asarray(got != expected)
        rtol, atol = TOLERANCES[dtype]
        rtol = rtol if self.rtol is None else self.rtol
        atol = atol if self.atol is None else self.atol
        with np.errstate(all="ignore"):
            far = ~np.asarray(abs(got - expected) < atol + rtol * abs(expected))
            if not far.any():  # most values are plainly close, and isclose is slow to say so
                return far
            return np.asarray(~np.isclose(got, expected, rtol, atol, equal_nan=True))


@dataclass(frozen=True)
class Difference:
    path: Path
    aspect: Aspect
    got: Any
    expected: Any
    index: tuple[int, ...] = ()  # of the first element that differs


def differences(got: Any, expected: Any, tol: Tolerance, path: Path = ()) -> Iterator[Difference]:
    """In the order in which the reference observed things. `got` may be any observation."""
    if family(got) != family(expected):
        yield Difference(path, "type", got, expected)
    elif isinstance(expected, Array):
        yield from _between_arrays(got, expected, tol, path)
    elif isinstance(expected, dict):
        if got.keys() != expected.keys():
            yield Difference(path, "keys", got, expected)
        else:
            for key, value in expected.items():
                yield from differences(got[key], value, tol, (*path, str(key)))
    elif isinstance(expected, list):
        if len(got) != len(expected):
            yield Difference(path, "length", got, expected)
        else:
            for position, value in enumerate(expected):
                yield from differences(got[position], value, tol, (*path, position))
    elif got != expected and (type(expected) is not float or tol.misses(got, expected, "float")):
        yield Difference(path, "value", got, expected)


def family(value: Any) -> str:
    """What a value is, as far as a comparison cares. A tuple is a list, and an int a number."""
    if isinstance(value, Array):
        return "a tensor" if value.device else "a NumPy array"
    return _FAMILIES.get(type(value), "another kind of object")


_FAMILIES = {
    type(None): "None",
    bool: "a bool",
    int: "a number",
    float: "a number",
    str: "a string",
    bytes: "bytes",
    list: "a list or tuple",
    dict: "a dict",
}


def _between_arrays(got: Array, want: Array, tol: Tolerance, path: Path) -> Iterator[Difference]:
    if got == want:
        return
    for aspect in ("shape", "dtype", "device", "requires_grad"):
        if getattr(got, aspect) != getattr(want, aspect):
            yield Difference(path, aspect, got, want)
            return
    misses = tol.misses(got.values(), want.values(), want.dtype)
    if misses.any():
        index = tuple(map(int, np.unravel_index(misses.argmax(), misses.shape)))
        yield Difference(path, "value", got, want, index)
