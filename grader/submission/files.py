"""Reading the code of one submission: a folder, an archive or a single file.

This runs on the trusted side. It follows no link, unpacks nothing to disk and parses no code.
"""

import io
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

from grader.errors import InputError
from grader.sizes import MB
from grader.submission.notebooks import code_cells, unix_lines
from grader.submission.program import Source

MAX_SOURCE = 8 * MB  # all the code together
MAX_ARCHIVES = 512 * MB  # what has to be unpacked to reach them
MAX_ENTRIES = 100_000
MAX_NESTING = 3  # archives inside archives

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_SIZES = {".py": 1 * MB, ".ipynb": 128 * MB} | dict.fromkeys(ARCHIVES, 128 * MB)
READ_ERRORS = (
    *(OSError, EOFError, RuntimeError, ValueError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)
_CLUTTER = {"__macosx", "__pycache__", "site-packages", "node_modules", "thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class Member:
    """A file in a folder or an archive. Links and devices cannot be opened."""

    path: PurePosixPath
    size: int
    open: Callable[[], IO[Any] | None] | None
    packed: Literal["zip", "tar", ""] = ""

    def read(self) -> bytes:
        stream = self.open and self.open()
        assert stream
        with stream:
            return bytes(stream.read(self.size))


@dataclass
class Submission:
    files: dict[str, Source] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problem: str = ""  # why there is nothing to grade


def read_submission(path: Path) -> Submission:
    return read_parts({path: path.name})


def read_parts(parts: dict[Path, str]) -> Submission:
    """Files and folders that together are one submission, and what the student called each."""
    reader = _Reader()
    try:
        for path, name in parts.items():
            if path.is_dir() and not path.is_symlink():
                reader.take(folder_members(path))
            elif (
                len(parts) == 1
                and name.lower().endswith(ARCHIVES)
                and _disk_member(path, name).open
            ):
                with path.open("rb") as archive:
                    reader.take(archive_members(archive, name))
            else:
                reader.take(iter([_disk_member(path, name or path.name)]))
    except READ_ERRORS as error:
        return Submission(
            problem=f"{printable(name or path.name)} cannot be read: {reason(error)}."
        )
    except InputError as error:
        return Submission(problem=str(error))
    if not reader.found.files:
        others = f" It has {', '.join(reader.others)}." if reader.others else ""
        causes = " ".join(reader.found.notes[:3]) or "Hand in .py or .ipynb files, or a zip."
        return Submission(problem=f"There is no Python file to grade.{others} {causes}")
    return reader.found


def reason(error: Exception) -> str:
    return printable(getattr(error, "strerror", None) or error).partition("\n")[0].rstrip(":.")


def danger(member: Member) -> str:
    """Why an archive that holds this is refused. A virtual environment's own links are let be."""
    path = member.path
    if member.packed and (path.is_absolute() or ".." in path.parts):
        return f"The archive is refused: {printable(path)[:200]} would escape its folder."
    harmless = any(map(is_clutter, path.parts)) or path.parent.name == "bin" or path.name == "lib64"
    if member.packed and not member.open and not harmless:
        return f"The archive is refused: {printable(path)[:200]} is a link, not a file."
    return ""


def size_limit(name: str) -> int:
    """The most that a file of this kind may hold, or 0 if it is of no use to the grader."""
    return next((size for end, size in MAX_SIZES.items() if name.lower().endswith(end)), 0)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def printable(name: object) -> str:
    """A file name as text, even if the system could not decode it."""
    return str(name).encode(errors="backslashreplace").decode()


def archive_members(archive: IO[bytes], name: str) -> Iterator[Member]:
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.filename.endswith(("/", "\\")):
                    link = stat.S_ISLNK(info.external_attr >> 16)
                    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        # The other methods cannot be unpacked a bounded piece at a time.
                        raise ValueError("it uses an unusual compression method")
                    path = PurePosixPath(info.filename.replace("\\", "/"))
                    yield Member(
                        path, info.file_size, None if link else partial(zipped.open, info), "zip"
                    )
    else:
        with tarfile.open(fileobj=archive, tarinfo=_BoundedTarInfo) as tar:
            for entry in tar:
                opener = partial(tar.extractfile, entry) if entry.isreg() else None
                if not entry.isdir():
                    yield Member(PurePosixPath(entry.name), entry.size, opener, "tar")
                elif len(tar.members) > MAX_ENTRIES:  # type: ignore[attr-defined]
                    raise ValueError(f"it has more than {MAX_ENTRIES:,} entries")


class _BoundedTarInfo(tarfile.TarInfo):
    """Refuses the oversized extended headers that tarfile would read into memory whole."""

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isreg() and self.size > 4096:
            raise ValueError("it has an oversized header")
        return super()._proc_member(tar)  # type: ignore[misc, no-any-return]


def folder_members(folder: Path) -> Iterator[Member]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        if "pyvenv.cfg" in files and Path(parent) != folder:
            folders.clear()
            continue
        for file in (Path(parent, name) for name in sorted(files)):
            yield _disk_member(file, file.relative_to(folder).as_posix())


def _disk_member(file: Path, name: str) -> Member:
    status = file.lstat()
    opener = partial(file.open, "rb") if stat.S_ISREG(status.st_mode) else None
    return Member(PurePosixPath(name), status.st_size, opener)


class _Reader:
    def __init__(self) -> None:
        self.found = Submission()
        self.others: list[str] = []
        self._entries = self._source = self._unpacked = 0

    def take(self, members: Iterator[Member], inside: tuple[str, ...] = ()) -> None:
        for member in members:
            self._entries += 1
            # A tar must be unpacked to be listed. Of a zip, only what is read counts.
            wanted = size_limit(member.path.name) and not any(map(is_clutter, member.path.parts))
            costs = member.packed == "tar" or (member.packed and wanted)
            self._unpacked += member.size if costs else 0
            _at_most(self._entries, MAX_ENTRIES, f"{MAX_ENTRIES:,} files")
            _at_most(self._unpacked, MAX_ARCHIVES, f"{MAX_ARCHIVES // MB} MB to unpack")
            if refusal := danger(member):
                raise InputError(refusal)
            if not any(map(is_clutter, member.path.parts)):
                self._take_one(member, inside)

    def _take_one(self, member: Member, inside: tuple[str, ...]) -> None:
        """A file that cannot be read may be a data set or a stray, so it spoils nothing else."""
        name = printable("/".join([*inside, str(member.path)]))
        try:
            if not size_limit(name):
                self.others = [*self.others, name][:5]
            elif member.open is None:
                raise ValueError("it is a link, not a file")
            elif member.size > size_limit(name):
                raise ValueError(f"it is over {size_limit(name) // MB} MB")
            elif name.lower().endswith(ARCHIVES):
                _at_most(len(inside) + 1, MAX_NESTING, f"{MAX_NESTING} levels of archives")
                members = archive_members(io.BytesIO(member.read()), name)
                self.take(members, (*inside, str(member.path)))
            else:
                self._take_code(name, member.read().decode("utf-8-sig", errors="replace"))
        except READ_ERRORS as error:
            self.found.notes.append(f"{name} was not read: {reason(error)}.")

    def _take_code(self, name: str, text: str) -> None:
        if "\0" in text:
            raise ValueError("it is not text. Save it as UTF-8")
        source = code_cells(text) if name.lower().endswith(".ipynb") else unix_lines(text)
        self._source += len("\n".join(source) if isinstance(source, list) else source)
        _at_most(self._source, MAX_SOURCE, f"{MAX_SOURCE // MB} MB of code")
        self.found.files[name] = source


def _at_most(amount: int, limit: int, words: str) -> None:
    if amount > limit:
        raise InputError(f"The submission is too large: it has more than {words}.")
