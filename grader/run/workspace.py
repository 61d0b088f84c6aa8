"""A submission's files on disk, in its process's scratch folder."""

import inspect
import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from types import CodeType, FrameType
from typing import ClassVar

from msgspec.structs import replace

from grader.course.tasks import Task
from grader.run.placing import notes_on_made_files, package_places
from grader.submission.given import Starter
from grader.submission.notes import Note
from grader.submission.program import Program
from grader.submission.source import Frame, is_code

ROOT = "exercises"


class Workspace:
    """The tree lies in a folder called `exercises`, so `import exercises.tensors` works too."""

    current: ClassVar["Workspace"]

    def __init__(self, scratch: Path, files: dict[str, bytes], starter: dict[str, bytes]) -> None:
        self.root, self._starter, Workspace.current = scratch / ROOT, starter, self
        self.starter, self._files = Starter(starter), files
        self.locked: set[Path] = set()  # the course's own files, which are not the student's code
        self.compile_locked: Callable[[bytes, str], CodeType] = lambda c, p: compile(c, p, "exec")
        self._programs: dict[str, Program] = {}  # by the path that their code objects have
        self._homes: dict[str, str] = {}  # by an answer's file: that of the starter which it is for
        shutil.rmtree(self.root, ignore_errors=True)
        self.root.mkdir()
        places = package_places(files, starter)
        self._write({places.get(name, name): data for name, data in files.items()}, self.root)
        for name in filter(is_code, files):
            self._add(name, self.root / places.get(name, name), files[name])
        for moved, place in places.items():  # a helper of the student's own may belong beside it
            beside = (n for n in files if Path(n).parent == Path(moved).parent and n not in places)
            helpers = {Path(name).name: files[name] for name in beside if is_code(name)}
            self._write(helpers, (self.root / place).parent)
        self.handed_in = {program.file: program for program in self._programs.values()}
        self.importable = _stems(self.handed_in)  # the names that its modules and packages may have

    def lay_starter(self, answers: dict[str, str], locked: Collection[str]) -> set[Path]:
        """Add what was handed out and not handed in, around each answer. Return those folders.

        `answers` has, for each file that answers a task, the course's file of that task.
        """
        self._homes = answers
        bases = {self.base_of(file) for file in answers}
        for base in bases:
            # No stub may hide a notebook from `import`, unless the course has them side by side.
            notebooks = (path for path in base.glob("*.ipynb") if path.name not in self._starter)
            twins = {notebook.with_suffix(".py").name for notebook in notebooks}
            self._write({n: data for n, data in self._starter.items() if n not in twins}, base)
            for stray in base.rglob("conftest.py") if locked else ():
                stray.unlink()
            self.lock({name: self._starter.get(name) for name in locked}, base)
        self.importable |= _stems(filter(is_code, self._starter))
        return bases

    def place_made_files(self, tasks: Sequence[Task], base: Path) -> list[Note]:
        """Put weights and the like where these tasks look for them, and say what is amiss."""
        given = {Path(name).name for name in self._starter}
        own = [name for name in self._files if Path(name).name not in given]
        notes = list(notes_on_made_files(tasks, own, base.relative_to(self.root).as_posix()))
        self._write({n.name: self._files[n.detail] for n in notes if n.kind == "placed"}, base)
        return [replace(note, detail=note.detail[-300:]) for note in notes]

    def lock(self, files: dict[str, bytes] | dict[str, bytes | None], base: Path) -> None:
        """Put the course's files in place of the student's. The judge links those without data."""
        for name, data in files.items():
            with suppress(OSError):
                (base / name).unlink()
            self._write({} if data is None else {name: data}, base)
            self._programs.pop(str(base / name), None)
            self.locked.add(base / name)

    def base_of(self, file: str) -> Path:
        """Return the folder that stands for the top of the course, for an answer's file."""
        folder, home = (
            Path(self.handed_in[file].path).parent,
            Path(self._homes.get(file, "")).parent,
        )
        is_at_home = home.parts and folder.relative_to(self.root).match(str(home))
        return folder.parents[len(home.parts) - 1] if is_at_home else folder

    def starter_of(self, file: str) -> Program:
        return self.starter.programs.get(self._homes.get(file, "")) or Program("", b"")

    def is_students_line(self, frame: FrameType) -> bool:
        """Tell whether a frame is running a line that the student wrote."""
        program = self._programs.get(frame.f_code.co_filename)
        return bool(program and not self.starter.has_line(program, frame.f_lineno))

    def program_at(self, path: str | Path) -> Program:
        """Return the program in a file as it is now, since student code may have written it."""
        path = Path(path).resolve()
        data, known = path.read_bytes(), self._programs.get(str(path))
        if known and known.data == data:
            return known
        return self._add(
            path.relative_to(self.root.parent).as_posix().partition("/")[2], path, data
        )

    def is_guarded(self) -> bool:
        """Tell whether the student's line that is running lies in the body of a `try`."""
        path, line = self.running() or ("", 0)
        return bool(path) and self._programs[path].is_guarded(line)

    def owns(self, path: str) -> bool:
        return path in self._programs

    def frame(self, path: str, line: int) -> Frame:
        return self._programs[path].frame(line)

    def running(self) -> tuple[str, int] | None:
        """Return the path and the number of the student's innermost line that is running."""
        frame = inspect.currentframe()
        while frame and frame.f_code.co_filename not in self._programs:
            frame = frame.f_back
        return (frame.f_code.co_filename, frame.f_lineno) if frame else None

    def _add(self, name: str, path: Path, data: bytes) -> Program:
        program = self._programs[str(path)] = Program(name, data, str(path))
        return program

    def _write(self, files: dict[str, bytes], folder: Path) -> None:
        """Write these files into a folder, under whatever is there already."""
        for name, data in files.items():
            path = folder / name
            if path.is_relative_to(self.root) and ".." not in path.parts:
                with suppress(OSError, ValueError):  # the name is taken, or the system refuses it
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("xb") as file:
                        file.write(data)


def write_lent(name: str, data: bytes) -> Path:
    """Write a file that a check lends to its scenario, and return where."""
    file = Workspace.current.root.with_name("lent") / name
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(data)
    return file


def _stems(names: Iterable[str]) -> set[str]:
    return {Path(part).stem for name in names for part in name.split("/")}
