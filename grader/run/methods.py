"""Watching how a student's code goes about its work: what it calls, and how much it does."""

import builtins
import functools
import inspect
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType, FrameType, MethodDescriptorType
from typing import Any

import msgspec
import torch
from torch.overrides import TorchFunctionMode

from grader.run.workspace import Workspace

_TO_NUMPY = ("numpy", "from_numpy", "__array__")


def owns(path: str) -> bool:
    return Workspace.current.owns(path)


@functools.cache
def is_watched(name: str) -> bool:
    """Tell whether a name is NumPy's or a built-in's. Libraries need those, so only calls count."""
    if name.partition(".")[0] == "torch":
        return False
    if name == "numpy" or "." not in name:
        return name == "numpy" or inspect.isbuiltin(inspect.unwrap(getattr(builtins, name, int)))
    if name.startswith("numpy."):
        return True
    owner, _, last = name.rpartition(".")
    found = getattr(builtins, owner, None) or pkgutil.resolve_name(owner)
    return isinstance(getattr(found, last), BuiltinFunctionType | MethodDescriptorType)


class CallWatch:
    """Calls `trip` when a student's own line calls something that is forbidden."""

    def __init__(self, trip: Callable[[str], None]) -> None:
        self._trip, self._names = trip, set[str]()

    def wrap(self, name: str) -> None:
        """Make a built-in function tell of calls that come through `map` or the like."""
        if inspect.isbuiltin(original := getattr(builtins, name, None)):

            @functools.wraps(original)
            def watched(*args: Any, **kwargs: Any) -> Any:
                caller = getattr(inspect.currentframe(), "f_back", None)
                if name in self._names and caller and Workspace.current.is_students_line(caller):
                    self._trip(name)
                return original(*args, **kwargs)

            setattr(builtins, name, watched)

    def forbid(self, names: Sequence[str]) -> None:
        if names or self._names:
            self._names = {*names}
            sys.setprofile(self._notice if names else None)

    def _notice(self, frame: FrameType, event: str, function: Any) -> None:
        caller = frame.f_back if event == "call" else frame if event == "c_call" else None
        if not caller or not owns(caller.f_code.co_filename):
            return
        if event == "call":
            module, name = str(frame.f_globals.get("__name__")), frame.f_code.co_name
            spellings = set[str]()
        else:
            owner, name = getattr(function, "__self__", None), function.__name__
            module = function.__module__ or type(owner).__module__
            spellings = {f"{kind.__name__}.{name}" for kind in type(owner).__mro__}
            spellings.add(f"{module.lstrip('_')}.{name}".removeprefix("builtins."))
        if module.partition(".")[0] == "numpy":
            spellings |= {"numpy", f"numpy.{name.strip('_').removesuffix('_dispatcher')}"}
        elif name in _TO_NUMPY and not (event == "call" and owns(frame.f_code.co_filename)):
            spellings.add("numpy")
        for forbidden in spellings & self._names:
            if Workspace.current.is_students_line(caller):
                self._trip(forbidden)


class _Steps(TorchFunctionMode):
    """Counts the lines of Python that run under a student's code. Each call of torch has some."""

    def __init__(self) -> None:
        self.lines, self._depth, self._last = Counter[tuple[str, int]](), 0, ("", 0)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._depth and func in (torch.Tensor.tolist, torch.Tensor.unbind, torch.Tensor.apply_):
            self.lines[self._last] += args[0].numel()  # they make an object for each item
        return func(*args, **kwargs or {})

    def trace(self, frame: FrameType, event: str, _: object) -> Any:
        is_own = owns(frame.f_code.co_filename)
        self._depth += is_own * ((event == "call") - (event == "return"))
        if is_own:
            self._last = frame.f_code.co_filename, frame.f_lineno
        if self._depth:
            self.lines[self._last] += 1
        return self.trace if self._depth else None


def growth(scenario: Callable[[Any, int], Any], sizes: Sequence[int], subject: Any) -> list[Any]:
    """Return how many more steps the larger size takes, and the line that takes most of them."""
    counts = []
    for size in (sizes[0], *sizes):  # the first run pays for imports and caches
        with _Steps() as steps:
            sys.settrace(steps.trace)
            try:
                scenario(subject, size)
            finally:
                sys.settrace(None)
        counts.append(steps.lines)
    more = counts[2] - counts[1]
    path, line = max(more, key=more.__getitem__, default=("", 0))
    frame = msgspec.to_builtins(Workspace.current.frame(path, line)) if path else None
    return [counts[2].total() - counts[1].total(), frame]
