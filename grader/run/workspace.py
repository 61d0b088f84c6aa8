"""A submission's files on disk, in its process's scratch folder."""

import inspect
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from grader.submission.program import Program
from grader.submission.source import Frame, is_code


class Workspace:
    """The tree lies in a folder called `exercises`, so `import exercises.tensors` works too."""

    def __init__(self, scratch: Path, files: dict[str, bytes]) -> None:
        self.root = scratch / "exercises"
        self._programs: dict[str, Program] = {}  # by the path that their code objects have
        shutil.rmtree(self.root, ignore_errors=True)
        self.root.mkdir()
        self._write(files, self.root)
        for name in filter(is_code, files):
            self._add(name, self.root / name, files[name])
        self.handed_in = {program.file: program for program in self._programs.values()}
        self.importable = _stems(self.handed_in)  # the names that its modules and packages may have

    def lay_starter(self, starter: dict[str, bytes], folder: Path) -> None:
        """Add what was handed out and not handed in. No stub may hide a notebook from `import`."""
        twins = {notebook.with_suffix(".py").name for notebook in folder.glob("*.ipynb")}
        self._write({name: data for name, data in starter.items() if name not in twins}, folder)
        self.importable |= _stems(filter(is_code, starter))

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


def _stems(names: Iterable[str]) -> set[str]:
    return {Path(part).stem for name in names for part in name.split("/")}
