"""The delegation guard: notices when code runs the thing that its task is meant to rebuild.

It works beneath names, so aliases make no difference, and it costs nothing until it trips. A
Python function has its code swapped; a tensor operation is overridden in torch's dispatcher. It
lives in the student's process, so deliberate tampering can defeat it.
"""

import gc
import inspect
import pkgutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType

import torch

from grader.run.methods import CallWatch, is_watched
from grader.run.torch_private import remove_overrides

_SPELLINGS = ("{}", "{}_", "_{}", "native_{}")  # of one operation, in the dispatcher
_DISPATCH_KEYS = ("Autograd", "CPU", "CUDA")


class Forbidden(BaseException):
    """Unwinds the student's code. Catching it does not help: the guard remembers."""


class Guard:
    def __init__(self) -> None:
        self.tripped = ""
        self.own_names: set[str] = set()  # of the task that is running, and of its reference
        self._all: Sequence[str] = ()  # that are forbidden
        self._names: list[str] = []  # those of them that are not merely watched
        self._originals: dict[FunctionType, CodeType] = {}
        self._library: torch.library.Library | None = None
        self._files: set[str] = set()  # that hold the functions which any task forbids
        self._run_again: set[str] = set()  # those that student code has run anew, as by a reload
        self._calls = CallWatch(self._trip)

    def learn(self, names: Sequence[str]) -> None:
        """Look up what these names stand for, before student code can rebind them."""
        for name in filter(is_watched, names):
            self._calls.wrap(name)
        guarded = (name for name in names if "." in name and not is_watched(name))
        functions = (function for name in guarded for function in targets(name)[0])
        files = {self._originals.get(f, f.__code__).co_filename for f in functions}
        if files and not self._files:
            sys.addaudithook(self._notice)
        self._files |= files

    def forbid(self, names: Sequence[str]) -> None:
        """Guard these names instead of the previous ones."""
        self._all = names
        self._calls.forbid([name for name in names if is_watched(name)])
        if (names := [name for name in names if not is_watched(name)]) == self._names:
            return
        for function, code in self._originals.items():
            function.__code__ = code
        if self._library:
            remove_overrides(self._library)
        self._originals, self._library = {}, torch.library.Library("aten", "IMPL")
        for package in packages_among(self._names):
            sys.modules.pop(package, None)
        # A whole package is made to look absent, so a grade does not depend on what is installed.
        self._names = names
        for package in sys.modules.keys() & packages_among(names):
            forget_package(package)
        sys.modules.update(dict.fromkeys(packages_among(names)))  # type: ignore[arg-type]
        overridden = set[str]()
        for name in (name for name in names if "." in name):
            functions, operations = targets(name)
            trip = partial(self._trip, name)
            for function in [*functions, *self._copies(functions)]:
                self._originals.setdefault(function, function.__code__)
                function.__code__ = _calling(trip, len(function.__code__.co_freevars))
            with warnings.catch_warnings(action="ignore"):
                for operation in operations - overridden:
                    for key in _DISPATCH_KEYS:
                        self._library.impl(operation, trip, key)
            overridden |= operations

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Allow all for a while, except packages and what has the name of the task itself."""
        names = self._all
        kept = [n for n in names if n.rpartition(".")[2].strip("_").lower() in self.own_names]
        self.forbid([*packages_among(names), *kept])
        try:
            yield
        finally:
            self.forbid(names)

    def _notice(self, event: str, arguments: tuple[object, ...]) -> None:
        if event == "exec" and (file := getattr(arguments[0], "co_filename", "")) in self._files:
            self._run_again.add(file)
            for name in (name for name in self._names if "." in name):
                if any(self._originals[f].co_filename == file for f in targets(name)[0]):
                    self._trip(name)

    def _copies(self, functions: list[FunctionType]) -> list[FunctionType]:
        """Find the functions that running their file again has made."""
        codes = (self._originals.get(function, function.__code__) for function in functions)
        places = {(c.co_filename, c.co_qualname) for c in codes if c.co_filename in self._run_again}
        made = (
            found for found in (gc.get_objects() if places else ()) if type(found) is FunctionType
        )
        return [f for f in made if (f.__code__.co_filename, f.__code__.co_qualname) in places]

    def _trip(self, name: str, /, *args: object, **kwargs: object) -> None:
        self.tripped = name
        raise Forbidden(name)


def packages_among(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in names if "." not in name and not is_watched(name))


def forget_package(package: str) -> None:
    for module in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[module]


@cache
def targets(name: str) -> tuple[list[FunctionType], set[str]]:
    """The Python functions and the dispatcher's operations that a dotted name stands for."""
    parent, _, last = name.rpartition(".")
    is_operation = parent == "torch.ops.aten"
    target = None if is_operation else pkgutil.resolve_name(name)
    functions = list(_functions(target))
    operations = set()
    if name.startswith("torch.") and not isinstance(target, type | ModuleType):
        for spelling in (pattern.format(last) for pattern in _SPELLINGS):
            for overload in getattr(getattr(torch.ops.aten, spelling, None), "overloads", list)():
                operations.add(f"{spelling}.{overload}".removesuffix(".default"))
    if not functions and not operations:
        raise LookupError(f"{name} is neither Python code nor a tensor operation")
    return functions, operations


def _functions(target: object) -> Iterator[FunctionType]:
    if isinstance(target, ModuleType):
        for member in vars(target).values():
            if getattr(member, "__module__", None) == target.__name__:
                yield from _functions(member)
    elif isinstance(target, type):
        for member in vars(target).values():
            yield from _functions(member)
    elif isinstance(target, FunctionType | staticmethod | classmethod):
        inner = inspect.unwrap(target)  # type: ignore[arg-type]
        if isinstance(inner, FunctionType):
            yield inner


def _calling(trip: partial[None], cells: int) -> CodeType:
    """Code that calls `trip`, and fits a function whose closure has that many cells."""
    code = _blank(cells)
    return code.replace(co_consts=tuple(trip if c == "trip" else c for c in code.co_consts))


@cache
def _blank(cells: int) -> CodeType:
    names = "".join(f"cell{n}, " for n in range(cells))
    source = f"lambda {names}: lambda *args, **kwargs: ('trip'.__call__(), {names})"
    return eval(source)(*range(cells)).__code__  # type: ignore[no-any-return]
