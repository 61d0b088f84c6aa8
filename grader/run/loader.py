"""Loading one definition from a submission: its own statement, and those that it needs."""

import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from pathlib import PurePosixPath
from types import FrameType, ModuleType
from typing import Any

from msgspec.structs import replace

from grader.run.capture import TooLarge, clean
from grader.run.messages import MAX_FRAMES, MAX_TEXT, Kind, RunError
from grader.run.simulation.rules import Misplaced
from grader.submission.magics import get_ipython
from grader.submission.program import Program, Source

_FATAL = ("CUDA error", "CUBLAS_STATUS", "CUDNN_STATUS")  # these outlast the call that met them
_NO_MEMORY = ("can't allocate memory", "Cannot allocate memory", "CUDA out of memory")


class Unloadable(Exception):
    def __init__(self, trouble: RunError) -> None:
        self.trouble = trouble


class Loader:
    """Also the last of Python's import hooks: a student's `random.py` never shadows a library."""

    def __init__(self, reached: Callable[[int], None]) -> None:
        self.programs: dict[str, Program] = {}
        self._reached = reached
        self._file = ""
        self._imported: list[str] = []
        self._unbound: dict[str, RunError] = {}  # names whose statement failed, and why

    def read(self, files: dict[str, Source]) -> None:
        self.programs = {file: Program(file, source) for file, source in files.items()}
        for file, program in self.programs.items():  # TorchScript reads the source from here
            linecache.cache[file] = 0, None, [f"{line}\n" for line in program.lines], file

    def load(self, file: str, name: str, broken: dict[tuple[str, int], RunError]) -> Any:
        """Each definition gets a namespace of its own, so that tasks cannot disturb each other."""
        while self._imported:
            sys.modules.pop(self._imported.pop(), None)
        self._file, self._unbound = file, {}
        module = sys.modules["submission"] = ModuleType("submission")
        program = self.programs[file]
        failed = self._execute(program, module, [name], broken, self._reached)
        self._reached(0)
        definition = program.definition(name)
        if definition and definition.line in failed:
            raise Unloadable(failed[definition.line])
        return getattr(module, name)

    def _execute(
        self,
        program: Program,
        module: ModuleType,
        names: Iterable[str],
        broken: dict[tuple[str, int], RunError],
        reached: Callable[[int], None] = lambda line: None,
    ) -> dict[int, RunError]:
        vars(module).update(__file__=program.file, get_ipython=get_ipython)
        failed = {}
        for statement in program.needed_for(names):
            trouble = broken.get((program.file, statement.line))
            if error := statement.error:
                frame = self._frame(program.file, error.lineno or statement.line)
                trouble = RunError("syntax", detail=clean(error.msg)[:MAX_TEXT], trace=(frame,))
            elif trouble:
                trouble = replace(trouble, trace=(self._frame(program.file, statement.line),))
            elif statement.code:
                reached(statement.line)
                try:
                    exec(statement.code, vars(module))
                except BaseException as raised:
                    trouble = self.describe(raised)
            if trouble:
                failed[statement.line] = trouble
                self._unbound |= dict.fromkeys(statement.binds, trouble)
        return failed

    def describe(self, error: BaseException) -> RunError:
        """Say what an exception means, with the student's own frames only."""
        if isinstance(error, Unloadable):
            return error.trouble
        missing = error.name if isinstance(error, NameError) else None
        if missing in self._unbound:
            return self._unbound[missing]
        frames = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        own = [frame for frame in dict.fromkeys(frames) if frame[0] in self.programs]
        trace = tuple(self._frame(*frame) for frame in own[-MAX_FRAMES:])
        if isinstance(error, Misplaced):
            origin = (f"{error.origin}  # leaves a tensor on the cpu",) * bool(error.origin)
            later = [frame for frame in trace if frame != error.origin][1 - MAX_FRAMES :]
            return RunError("misplaced", "", str(error), (*origin, *later))
        message = clean(f"{type(error).__name__}: {error}")[:MAX_TEXT].removesuffix(": ")
        message = re.sub(r"\x1b\[[01]m", "", message)  # torch sets some words in bold
        builtin = next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")
        kind = _kind(error, message, raised_here=frames[-1][0] in self.programs)
        fatal = kind == "memory" or any(words in message for words in _FATAL)
        return RunError(kind, builtin[:100], "" if kind == "too_large" else message, trace, fatal)

    def running(self) -> str:
        """The student's line that is running now, if any is."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename not in self.programs:
            frame = frame.f_back
        return self._frame(frame.f_code.co_filename, frame.f_lineno) if frame else ""

    def _frame(self, file: str, line: int) -> str:
        program = self.programs[file]
        return f"{program.place(line)[-300:]}  {program.text(line)[:200]}"

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Offer the submission's other files, from beside the one being graded or from above."""
        for folder in PurePosixPath(self._file).parents:
            stem = folder.joinpath(*name.split("."))
            package = any(file.startswith(f"{stem}/") for file in self.programs)
            if package or f"{stem}.py" in self.programs:
                origin = f"{stem}/__init__.py" if package else f"{stem}.py"
                return ModuleSpec(name, self, origin=origin, is_package=package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        self._imported.append(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        if program := self.programs.get(module.__spec__.origin or ""):
            self._execute(program, module, list(program.binders), {})


def _kind(error: BaseException, message: str, *, raised_here: bool) -> Kind:
    if isinstance(error, TooLarge):
        return "too_large"
    if isinstance(error, NotImplementedError) and raised_here:
        return "unwritten"
    if isinstance(error, MemoryError) or any(words in message for words in _NO_MEMORY):
        return "memory"
    if isinstance(error, SystemExit):
        return "exit"
    if isinstance(error, EOFError) and "reading a line" in message:
        return "input"
    if type(error).__name__ in ("Skipped", "XFailed", "SkipTest"):
        return "skip"
    return "exception"
