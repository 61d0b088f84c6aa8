"""What an output folder remembers, so that a run can resume and only what changed is graded again.

raw/<digest>.json   a submission's raw result and code, written as soon as it is graded
raw/class.json      who handed in what, written when a run is complete
"""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from grader.course.model import PACKAGE, Course, Task, module_of
from grader.course.secret import read_secret
from grader.errors import InputError
from grader.generated import write_whole
from grader.intake.entries import Entry
from grader.intake.roster import Roster, System
from grader.results import Result
from grader.submission.files import Submission
from grader.submission.program import Source

T = TypeVar("T")
FORMAT = 1


class Stamp(Struct, frozen=True, array_like=True):
    """All that a task's result depends on, besides the submission."""

    course: str  # its solution, checks and limits
    setting: str  # the secret, the engine, torch and the devices


class Raw(Struct, kw_only=True):
    format: int = FORMAT
    stamps: dict[str, Stamp]  # by task
    result: Result
    code: dict[str, Source]  # the files that were graded


class Batch(Struct, kw_only=True):
    format: int = FORMAT
    course: str
    selectors: list[str]
    system: System
    entries: list[Entry]
    roster: Roster | None
    faults: dict[str, str] = {}  # by digest: why the grader failed on it
    scores: dict[str, float | None] = {}  # as last published, by student
    cuda: bool = False  # whether it had a real GPU


class _Versioned(Struct):
    format: int


class Store:
    OWN = ("raw", "students", "instructor", "similar")  # folders that are the grader's to fill

    def __init__(self, out: Path) -> None:
        self.out, self.spare = out, out / "raw" / "unpacked"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.out.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with FileLock(self.out / ".lock", timeout=2):
                for pattern in (".draft-*", "*/.draft-*", "*/*/.draft-*"):  # of a killed run
                    for draft in self.out.glob(pattern):
                        draft.unlink()
                try:
                    yield
                finally:
                    shutil.rmtree(self.spare, ignore_errors=True)
        except Timeout:
            raise InputError(f"Another run is using {self.out}. Wait for it to end.") from None

    def batch(self) -> Batch | None:
        return self._read("class", Batch)

    def save_batch(self, batch: Batch) -> None:
        write_whole(self.out / "raw" / "class.json", msgspec.json.encode(batch))

    def raw(self, digest: str) -> Raw | None:
        return self._read(digest, Raw)

    def stamps(self, digest: str) -> dict[str, Stamp]:
        """Those of the tasks that have been graded."""
        return raw.stamps if (raw := self.raw(digest)) else {}

    def add(self, digest: str, result: Result, work: Submission, stamps: dict[str, Stamp]) -> None:
        """Record these tasks' results, and keep the earlier ones of any other task."""
        graded = {task.id: stamps[task.id] for task in result.tasks}
        earlier = self.raw(digest)
        if earlier and (kept := [t for t in earlier.result.tasks if t.id not in graded]):
            graded = earlier.stamps | graded
            result = replace(
                result,
                tasks=(*kept, *result.tasks),
                notes=tuple(dict.fromkeys(earlier.result.notes + result.notes)),
                flags=tuple(dict.fromkeys(earlier.result.flags + result.flags)),
                devices=result.devices
                | {d: s for d, s in earlier.result.devices.items() if s == "ran"},
            )
        used = {t.file for t in result.tasks if t.status != "not_attempted"}
        code = {file: source for file, source in work.files.items() if file in used}
        raw = Raw(stamps=graded, result=replace(result, submission=digest), code=code)
        write_whole(self.out / "raw" / f"{digest}.json", msgspec.json.encode(raw))

    def _read(self, name: str, kind: type[T]) -> T | None:
        """None if it is missing or cut short: it can then be made again."""
        file = self.out / "raw" / f"{name}.json"
        try:
            data = file.read_bytes()
            if msgspec.json.decode(data, type=_Versioned).format > FORMAT:
                raise InputError(f"{file} was written by a newer torchgrader. Upgrade this one.")
            return msgspec.json.decode(data, type=kind)
        except (FileNotFoundError, msgspec.DecodeError):
            return None


def digest_of(work: Submission) -> str:
    return _digest([msgspec.json.encode(work)])


def engine_digest(*patterns: str) -> str:
    """Of the package's code in these files. Git may change line ends."""
    files = (file for pattern in patterns for file in sorted(PACKAGE.glob(pattern)))
    own = (file for file in files if not file.is_relative_to(PACKAGE / "bundled"))
    return _digest(file.read_text("utf-8").encode() for file in own)


def stamps_for(course: Course, tasks: Sequence[Task], cuda: bool) -> dict[str, Stamp]:
    engine = engine_digest("judge/*.py", "run/**/*.py", "submission/*.py", "case.py", "points.py")
    setting = _digest([read_secret(course), f"{version('torch')} {cuda} {engine}".encode()])
    modules = {module: course_stamp(course, module) for module in {task.module for task in tasks}}
    return {task.id: Stamp(modules[task.module], setting) for task in tasks}


def course_stamp(course: Course, module: str) -> str:
    """A module's own files, the files that all suites share, and the settings that bear on them."""
    tests, others = course.root / "tests", set(course.names) - {module}
    files = [*course.root.glob("conftest.py"), *tests.glob("conftest.py")]
    files += [
        *tests.glob(f"answers/{module}.toml"),
        *tests.glob("public/**/*"),
        *tests.glob("hidden/**/*"),
    ]
    parts = [course.solutions[module].encode()]
    parts.append(msgspec.json.encode([course.settings.limits, course.settings.hidden_share]))
    for file in sorted(files):
        theirs = file.name.startswith("test_") and module_of(file) in others
        if file.is_file() and not theirs and file.suffix != ".pyc" and file.name[0] != ".":
            parts += [file.relative_to(course.root).as_posix().encode(), file.read_bytes()]
    return _digest(parts)


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in parts)).hexdigest()[:32]
