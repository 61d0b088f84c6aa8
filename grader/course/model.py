"""A course as read from its folder, without importing any of it."""

import ast
import difflib
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from grader.course.assignments import Assignment
from grader.errors import InputError
from grader.sizes import MB
from grader.submission.program import Program
from grader.submission.source import is_code, source_of

PACKAGE = Path(__file__).resolve().parents[1]
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
RECORDED = Path("tests/public/recorded")  # only in a handout
TASK_LIST = RECORDED / "tasks.json"
SUITES = ("public", "hidden")
MAX_SOLUTIONS = 256 * MB  # with their data, which every submission is given

Definition = ast.FunctionDef | ast.ClassDef
Device = Literal["auto", "cpu", "cuda"]
Count = Annotated[int, Meta(gt=0)]


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """What one submission may use. `seconds` and `reply_mb` hold for each scenario."""

    seconds: Annotated[float, Meta(gt=0)] = 5
    memory_mb: Count = 1024
    disk_mb: Count = 256
    reply_mb: Count = 4
    processes: Count = 64


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[tool.grader]` table."""

    title: str = "PyTorch exercises"
    modules: tuple[str, ...] = ()
    hidden_share: Annotated[float, Meta(gt=0, lt=1)] = 0.6
    feedback: Literal["safe", "full"] = "safe"
    limits: Limits = Limits()
    assignments: dict[str, Assignment] = {}

    @property
    def full_feedback(self) -> bool:
        return self.feedback == "full"


class Task(Struct, frozen=True, cache_hash=True, forbid_unknown_fields=True):
    """A definition in `solutions/`, with the arguments of its `@task`."""

    module: str
    name: str
    points: Annotated[float, Meta(ge=0.01)]
    reference: str = ""
    also: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    arity: int = 0  # how many arguments it must be called with

    @property
    def id(self) -> str:
        return f"{self.module}.{self.name}"


@dataclass(frozen=True)
class Course:
    root: Path
    settings: Settings
    solutions: dict[str, str]  # the source of each module, in teaching order; a handout has none
    tasks: dict[str, Task]

    @classmethod
    def find(cls, folder: str | Path | None = None, selectors: Sequence[str] = ()) -> "Course":
        """Read the course in `folder`, else the one in or above here, else an installed one.

        Of several installed handouts, the first that knows the `selectors` is taken.
        """
        for course in cls._among([Path(folder)] if folder else [Path.cwd(), *Path.cwd().parents]):
            return course
        editable = (Path(entry) for entry in sys.path if Path(entry, TASK_LIST).exists())
        roots = [] if folder else [BUNDLED, *sorted(PACKAGE.glob("handouts/*")), *editable]
        if installed := list(cls._among(roots)):
            return max(installed, key=lambda course: {*selectors} <= {*course.selectors})
        where = folder or "This folder"
        raise InputError(f"{where} is not a course: it has no pyproject.toml with [tool.grader].")

    @classmethod
    def _among(cls, roots: Sequence[Path]) -> "Iterator[Course]":
        for root in roots:
            if (settings := _read_settings(root / "pyproject.toml")) is not None:
                yield cls._read(root.resolve(), settings)

    @classmethod
    def _read(cls, root: Path, settings: Settings) -> "Course":
        if (root / TASK_LIST).exists():
            solutions, tasks = {}, read_task_list(root)
        else:
            solutions = _read_solutions(root / "solutions", settings.modules)
            tasks = [task for item in solutions.items() for task in _declared_tasks(*item)]
        if not tasks:
            raise InputError(f"No file in {root / 'solutions'} declares a @task.")
        course = cls(root, settings, solutions, {task.id: task for task in tasks})
        for name, assignment in settings.assignments.items():
            where = f"{root / 'pyproject.toml'}: the assignment {name}"
            known = {*course.names, *course.tasks}
            if name in known:
                raise InputError(f"{where} has the name of a module. Give it another.")
            if unknown := [s for s in (*assignment.tasks, *assignment.weights) if s not in known]:
                raise InputError(f"{where} names {unknown[0]}, which is no task or module.")
        return course

    @property
    def is_handout(self) -> bool:
        return not self.solutions

    def need_solutions(self, what: str) -> None:
        if self.is_handout:
            raise InputError(f"{what} need the instructor's copy of the course. This is a handout.")

    @property
    def private(self) -> Path:
        """Beside the course, unless that is in an installed package, which upgrades replace."""
        import typer  # the fork server imports this module, and has no use for typer

        installed = self.root.is_relative_to(PACKAGE)
        return Path(typer.get_app_dir("torchgrader")) if installed else self.root / ".grader"

    @property
    def secrets(self) -> list[Path]:
        """What no submission may read, of this course and of the bundled one."""
        names = ("solutions", "tests", ".git")
        return [self.private, *(root / name for root in (self.root, BUNDLED) for name in names)]

    def private_folder(self) -> Path:
        """`private`, made if need be. Git ignores it."""
        if not self.private.exists():
            self.private.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.private / ".gitignore").write_text("*\n")
        return self.private

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """The names of each module's tasks."""
        names = defaultdict(list)
        for task in self.tasks.values():
            names[task.module].append(task.name)
        return dict(names)

    @property
    def selectors(self) -> list[str]:
        return [*self.names, *self.tasks, *self.settings.assignments]

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Everything under `solutions/`, by its path there."""
        folder = self.root / "solutions"
        if sum(file.stat().st_size for file in paths_under(folder)) > MAX_SOLUTIONS:
            raise InputError(f"{folder} holds over {MAX_SOLUTIONS // MB} MB. Move some data out.")
        return files_under(folder)

    def sources(self, module: str) -> dict[str, bytes]:
        """Return a module's solution, the files that it may import, and all the data."""
        found = {name: data for name, data in self.files.items() if not is_code(name)}
        queue = [f"{module}.py"]
        for name in queue:
            found[name] = self.files[name]
            words = Program(name, found[name]).imported_words | {"__init__"}
            named = (
                other for other in self.files if words & {Path(other).stem, other.split("/")[0]}
            )
            queue += [other for other in named if is_code(other) and other not in queue]
        return found

    def select(self, selectors: Sequence[str]) -> list[Task]:
        """The tasks that these tasks, modules and assignments name, or all of them."""
        assignments, known = self.settings.assignments, self.selectors
        for selector in selectors:
            if selector not in known:
                close = [name for name in known if name.lower().endswith(f".{selector.lower()}")]
                close += difflib.get_close_matches(selector, known, n=1)
                tip = f"Did you mean {close[0]}?" if close else f"Try {', '.join(self.names)}."
                raise InputError(f"No task, module or assignment is called {selector}. {tip}")
        parts = (assignments[s].tasks if s in assignments else [s] for s in selectors or known)
        chosen = {name for part in parts for name in part}
        return [task for task in self.tasks.values() if {task.id, task.module} & chosen]

    def assignment(self, selectors: Sequence[str]) -> Assignment | None:
        """The one whose weights and deadline apply when these are graded."""
        named = [name for name in selectors if name in self.settings.assignments]
        if named and len(set(selectors)) > 1:
            raise InputError(
                f"Grade {named[0]} by itself, since it has its own weights and deadline."
            )
        return self.settings.assignments[named[0]] if named else None

    def refuse_without_cuda(self, selectors: Sequence[str], lack: str) -> None:
        """Raise if one of these is an assignment that requires cuda. `lack` says what is amiss."""
        for name, assignment in self.settings.assignments.items():
            if name in selectors and assignment.requires_cuda:
                raise InputError(f"The assignment {name} requires cuda, but {lack}.")


def module_of(file: Path) -> str:
    """`test_layers.py` checks the module `layers`."""
    return file.stem.removeprefix("test_")


def marker(node: ast.stmt, name: str) -> ast.expr | None:
    """The `@task(...)` or `@given` decorator of a statement, if it has that one."""
    for decorator in getattr(node, "decorator_list", []):
        if ast.unparse(getattr(decorator, "func", decorator)) in (name, f"grader.{name}"):
            return decorator  # type: ignore[no-any-return]
    return None


def paths_under(folder: Path) -> list[Path]:
    """List the files in a folder, without bytecode and dotfiles."""
    names = (file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file())
    return [
        folder / n for n in names if not any(p[0] == "." or p == "__pycache__" for p in n.parts)
    ]


def files_under(root: Path, folder: str = ".") -> dict[str, bytes]:
    """Read the files in a folder of `root`, by their paths from `root`."""
    return {f.relative_to(root).as_posix(): f.read_bytes() for f in paths_under(root / folder)}


def read_task_list(handout: Path) -> list[Task]:
    try:
        return msgspec.json.decode((handout / TASK_LIST).read_bytes(), type=list[Task])
    except msgspec.DecodeError as error:
        raise InputError(f"{handout / TASK_LIST}: {error}. Restore it from the handout.") from None


def _read_settings(file: Path) -> Settings | None:
    if not file.is_file():
        return None
    try:
        table = tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("grader")
        return None if table is None else msgspec.convert(table, Settings)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{file}: {error}") from None


def _read_solutions(folder: Path, order: Sequence[str]) -> dict[str, str]:
    names = [*order, *sorted(file.stem for file in folder.glob("[!_.]*.py"))]
    try:
        return {name: str(source_of((folder / f"{name}.py").read_bytes())) for name in names}
    except OSError as error:
        raise InputError(f"Cannot read the modules in {folder}: {error}") from None


def _declared_tasks(module: str, source: str) -> list[Task]:
    file = f"solutions/{module}.py"
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise InputError(f"{file}:{error.lineno}: {error.msg}") from None
    tasks = []
    for node in statements:
        if isinstance(node, Definition) and (call := marker(node, "task")):
            try:
                fields = {k.arg: ast.literal_eval(k.value) for k in getattr(call, "keywords", [])}
                fields |= {"module": module, "name": node.name, "arity": _arity(node)}
                tasks.append(msgspec.convert(fields, Task))
            except (ValueError, msgspec.ValidationError) as error:
                problem = f"@task takes literal keyword arguments: {error}"
                raise InputError(f"{file}:{call.lineno}: {problem}") from None
    return tasks


def _arity(node: Definition) -> int:
    if isinstance(node, ast.FunctionDef):
        return len(node.args.posonlyargs + node.args.args) - len(node.args.defaults)
    methods = (part for part in node.body if isinstance(part, ast.FunctionDef))
    return next((_arity(method) - 1 for method in methods if method.name == "__init__"), 0)
