"""Reading the files of one submission: a folder, an archive or a single file.

This runs on the trusted side. It follows no link, unpacks nothing to disk and parses no code.
"""

import hashlib
import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from grader.errors import InputError
from grader.sizes import MB
from grader.submission.documents import Part, is_document, parts_of
from grader.submission.members import (
    ARCHIVES,
    MAX_ENTRIES,
    READ_ERRORS,
    Member,
    archive_members,
    danger,
    disk_member,
    folder_members,
    is_clutter,
    printable,
    reason,
)
from grader.submission.notebooks import cells_of, is_notebook, notebook_of, written_files
from grader.submission.source import is_code

MAX_SOURCE = 8 * MB  # all the code together
MAX_DATA, MAX_DATA_FILES = 256 * MB, 2000  # all the other files, without the course's own data
MAX_ARCHIVES = 512 * MB  # what has to be unpacked to reach them
MAX_NESTING = 3  # archives inside archives

MAX_SIZES = {".py": 1 * MB, ".ipynb": 128 * MB} | dict.fromkeys(ARCHIVES, 512 * MB)
_CODE = re.compile(r"\b(?:def|class) +\w+ *[(:]")
_SAVED_AS_TEXT = re.compile(r"(?i)(.)(\.py|\.ipynb)\.(txt|json)$")  # by a browser, or Notepad
WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".npz", ".npy", ".pkl")
_LFS_POINTER = b"version https://git-lfs"


class DataFile(NamedTuple):
    """What tells one of a course's data files, under whichever name."""

    size: int
    checksum: str

    @classmethod
    def of(cls, data: bytes) -> "DataFile":
        return cls(len(data), hashlib.sha256(data).hexdigest()[:32])


class Wanted(NamedTuple):
    shared: frozenset[DataFile] = frozenset()  # the course's data, of which no copy is kept
    documents: bool = False  # whether to keep prose and figures, for written questions


@dataclass
class Submission:
    """A tree of files, by path. Its notebooks are stripped of their outputs."""

    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problem: str = ""  # why there is nothing to grade
    unread: list[str] = field(default_factory=list)  # the notes on files that could hold work
    linked: dict[str, DataFile] = field(default_factory=dict)  # its copies of the course's data
    documents: dict[str, list[Part]] = field(default_factory=dict)


def read_submission(path: Path, wanted: Wanted) -> Submission:
    return read_parts({path: path.name}, wanted)


def read_parts(parts: dict[Path, str], wanted: Wanted) -> Submission:
    """Read one submission from several files and folders, given what the student called each."""
    reader = _Reader(wanted)
    try:
        for path, name in parts.items():
            if path.is_dir() and not path.is_symlink():
                reader.take(folder_members(path))
            elif (
                len(parts) == 1 and name.lower().endswith(ARCHIVES) and disk_member(path, name).open
            ):
                with path.open("rb") as archive:
                    reader.take(archive_members(archive, name))
            else:
                reader.take(iter([disk_member(path, name or path.name)]))
    except READ_ERRORS as error:
        return Submission(
            problem=f"{printable(name or path.name)} cannot be read: {reason(error)}."
        )
    except InputError as error:
        return Submission(problem=str(error))
    files = _without_handout(reader.files)
    documents = {name: parts for name, parts in reader.documents.items() if name in files}
    if not any(map(is_code, files)) and not documents:
        others = f" It has {', '.join(reader.others)}." if reader.others else ""
        causes = " ".join(reader.notes[:3]) or "Hand in .py or .ipynb files, or a zip."
        return Submission(problem=f"There is no Python file to grade.{others} {causes}")
    files = with_written_files(files)
    return Submission(files, reader.notes, "", reader.unread, reader.linked, documents)


def read_tree(paths: list[Path], wanted: Wanted) -> dict[str, bytes]:
    """Read files and folders that lie side by side, each under its own name."""
    reader = _Reader(wanted)
    for path in paths:
        with suppress(*READ_ERRORS):
            if path.is_dir():
                reader.take(folder_members(path), (path.name,))
            else:
                reader.take(iter([disk_member(path.resolve(), path.name)]))
    return reader.files


def with_written_files(files: dict[str, bytes]) -> dict[str, bytes]:
    """Add the scripts that notebooks make with `%%writefile`, since answers may lie in them."""
    written: dict[str, bytes] = {}
    for name in (name for name in files if is_code(name) and is_notebook(files[name])):
        for path, appends, text in written_files(cells_of(files[name])):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), path))
            if path.endswith(".py") and not path.startswith(("/", "..")):
                written[path] = (written.get(path, b"") if appends else b"") + text.encode()
    for path in [path for path in written if files.get(path, written[path]) != written[path]]:
        written[f"{path.removesuffix('.py')} as written by a notebook.py"] = written.pop(path)
    return files | written


def _without_handout(files: dict[str, bytes]) -> dict[str, bytes]:
    """Drop the engine and the checks that a clone of a handout holds."""
    mark = "tests/public/recorded/tasks.json"
    roots = [name.removesuffix(mark) for name in files if f"/{name}".endswith(f"/{mark}")]
    ours = tuple(
        f"{r}{folder}/" for r in roots for folder in ("grader", "templates", "tests/public")
    )
    return {name: data for name, data in files.items() if not name.startswith(ours)}


def size_limit(name: str) -> int:
    """Return the most that a file of this kind may hold."""
    return next((size for end, size in MAX_SIZES.items() if name.lower().endswith(end)), MAX_DATA)


class _Reader:
    def __init__(self, wanted: Wanted) -> None:
        self._wanted, self._shared_sizes = wanted, {file.size for file in wanted.shared}
        self.files: dict[str, bytes] = {}
        self.linked: dict[str, DataFile] = {}
        self.documents: dict[str, list[Part]] = {}
        self.notes: list[str] = []
        self.unread: list[str] = []
        self.others: list[str] = []  # the first few files that are not code
        self._entries = self._source = self._data = self._data_files = self._unpacked = 0

    def take(self, members: Iterator[Member], inside: tuple[str, ...] = ()) -> None:
        for member in members:
            self._entries += 1
            _at_most(self._entries, MAX_ENTRIES, f"{MAX_ENTRIES:,} files")
            if member.packed == "tar":  # a tar must be unpacked to be listed
                self._count_unpacked(member)
            if refusal := danger(member):
                raise InputError(refusal)
            name = _SAVED_AS_TEXT.sub(
                r"\1 (\3)\2", printable("/".join([*inside, str(member.path)]))
            )
            try:
                if not any(map(is_clutter, member.path.parts)):
                    self._take_one(name, member, inside)
            except READ_ERRORS as error:  # it may be a data set or a stray, and spoils nothing else
                self.notes.append(f"{name} was not read: {reason(error)}.")
                if _is_work(name) or name.lower().endswith(WEIGHTS):
                    self.unread.append(self.notes[-1])

    def _take_one(self, name: str, member: Member, inside: tuple[str, ...]) -> None:
        if member.open is None:
            raise ValueError("it is a link, not a file")
        if member.size > size_limit(name):
            raise ValueError(f"it is over {size_limit(name) // MB} MB")
        may_be_given = member.size in self._shared_sizes and not is_code(name)
        if may_be_given and (file := DataFile.of(self._read(member))) in self._wanted.shared:
            self.linked[name] = file
            return
        is_text = name.lower().endswith((".txt", ".markdown")) and member.size < MB
        if self._wanted.documents and (is_document(name) or is_text):
            with suppress(ValueError):  # reading it as code says why
                self.documents[name] = parts_of(name, self._read(member))
        if is_code(name):
            self._take_code(name, self._read(member))
        elif name.lower().endswith(ARCHIVES):
            _at_most(len(inside) + 1, MAX_NESTING, f"{MAX_NESTING} levels of archives")
            data = self._read(member)
            listed = islice(archive_members(io.BytesIO(data), name), MAX_ENTRIES)
            if member.path.suffix != ".zip" or any(_is_work(inner.path.name) for inner in listed):
                self.take(archive_members(io.BytesIO(data), name), (*inside, str(member.path)))
            else:
                self._take_data(name, member)
        else:
            self._take_data(name, member)

    def _take_code(self, name: str, data: bytes) -> None:
        if b"\0" in data:
            raise ValueError("it is not text. Save it as UTF-8")
        _refuse_pointer(data)
        if name.lower().endswith(".ipynb") or is_notebook(data):
            cells = cells_of(data)  # of prose, only what could be a misplaced answer is kept
            data = notebook_of([c for c in cells if c.cell_type == "code" or _CODE.search(c.text)])
        self._source += len(data)
        _at_most(self._source, MAX_SOURCE, f"{MAX_SOURCE // MB} MB of code")
        if self.files.setdefault(name, data) != data:
            raise ValueError("another file has the same name")

    def _take_data(self, name: str, member: Member) -> None:
        self.others = [*self.others, name][:5]
        self._data_files += 1
        if self._data + member.size > MAX_DATA or self._data_files == MAX_DATA_FILES + 1:
            raise ValueError(f"data is limited to {MAX_DATA // MB} MB in {MAX_DATA_FILES:,} files")
        if self._data_files <= MAX_DATA_FILES or name.lower().endswith(WEIGHTS):
            self._data += member.size
            _refuse_pointer(data := member.read())
            self.files[name] = data

    def _read(self, member: Member) -> bytes:
        if member.packed == "zip":
            self._count_unpacked(member)
        return member.read()

    def _count_unpacked(self, member: Member) -> None:
        self._unpacked += member.size
        _at_most(self._unpacked, MAX_ARCHIVES, f"{MAX_ARCHIVES // MB} MB to unpack")


def _refuse_pointer(data: bytes) -> None:
    if data.startswith(_LFS_POINTER):
        raise ValueError("it is a Git LFS pointer, not the file itself. Run: git lfs pull")


def _is_work(name: str) -> bool:
    return is_code(name) or name.lower().endswith(ARCHIVES) or bool(_SAVED_AS_TEXT.search(name))


def _at_most(amount: int, limit: int, words: str) -> None:
    if amount > limit:
        raise InputError(f"The submission is too large: it has more than {words}.")
