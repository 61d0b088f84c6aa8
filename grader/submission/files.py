"""Reading the files of one submission: a folder, an archive or a single file.

This runs on the trusted side. It follows no link, unpacks nothing to disk and parses no code.
"""

import bz2
import copy
import hashlib
import io
import lzma
import os
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, NamedTuple, cast

from grader.cpython import BoundedTarInfo
from grader.errors import InputError
from grader.sizes import MB
from grader.submission.documents import Part, is_document, parts_of
from grader.submission.notebooks import cells_of, is_notebook, notebook_of, written_files
from grader.submission.source import is_code

MAX_SOURCE = 8 * MB  # all the code together
MAX_DATA, MAX_DATA_FILES = 256 * MB, 2000  # all the other files, without the course's own data
MAX_ARCHIVES = 512 * MB  # what has to be unpacked to reach them
MAX_ENTRIES = 100_000
MAX_NESTING = 3  # archives inside archives

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_SIZES = {".py": 1 * MB, ".ipynb": 128 * MB} | dict.fromkeys(ARCHIVES, 512 * MB)
READ_ERRORS = (
    *(OSError, EOFError, RuntimeError, ValueError),
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)
_CODE = re.compile(r"\b(?:def|class) +\w+ *[(:]")
_SAVED_AS_TEXT = re.compile(r"(?i)(.)(\.py|\.ipynb)\.(txt|json)$")  # by a browser, or Notepad
WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".npz", ".npy", ".pkl")
_LFS_POINTER = b"version https://git-lfs"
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
                reader.take(iter([_disk_member(path.resolve(), path.name)]))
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


def reason(error: Exception) -> str:
    return printable(getattr(error, "strerror", None) or error).partition("\n")[0].rstrip(":.")


def danger(member: Member) -> str:
    """Say why an archive that holds this is refused. A virtual environment's links are let be."""
    path = member.path
    if member.packed and (path.is_absolute() or ".." in path.parts):
        return f"The archive is refused: {printable(path)[:200]} would escape its folder."
    harmless = any(map(is_clutter, path.parts)) or path.parent.name == "bin" or path.name == "lib64"
    if member.packed and not member.open and not harmless:
        return f"The archive is refused: {printable(path)[:200]} is a link, not a file."
    return ""


def size_limit(name: str) -> int:
    """Return the most that a file of this kind may hold."""
    return next((size for end, size in MAX_SIZES.items() if name.lower().endswith(end)), MAX_DATA)


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def printable(name: object) -> str:
    """A file name as text, even if the system could not decode it."""
    return str(name).encode(errors="backslashreplace").decode()


def archive_members(archive: IO[bytes], name: str, encoding: str = "") -> Iterator[Member]:
    """List an archive. `encoding` is that of the names which a zip does not mark as UTF-8."""
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                if not info.filename.endswith(("/", "\\")):
                    link = stat.S_ISLNK(info.external_attr >> 16)
                    is_utf8 = info.flag_bits & 0x800 or not encoding
                    text = info.filename if is_utf8 else _raw_name(info).decode(encoding, "replace")
                    opener = None if link else partial(_open_zipped, zipped, info)
                    yield Member(
                        PurePosixPath(text.replace("\\", "/")), info.file_size, opener, "zip"
                    )
    else:
        with tarfile.open(fileobj=archive, tarinfo=BoundedTarInfo) as tar:
            for entry in tar:
                extract = partial(tar.extractfile, entry) if entry.isreg() else None
                if not entry.isdir():
                    yield Member(PurePosixPath(entry.name), entry.size, extract, "tar")
                elif len(tar.members) > MAX_ENTRIES:  # type: ignore[attr-defined]
                    raise ValueError(f"it has more than {MAX_ENTRIES:,} entries")


def unmarked_names(archive: IO[bytes]) -> bytes:
    """Return the names that a zip does not mark as UTF-8, one to a line."""
    with zipfile.ZipFile(archive) as zipped:
        return b"\n".join(_raw_name(i) for i in zipped.infolist() if not i.flag_bits & 0x800)


def _raw_name(info: zipfile.ZipInfo) -> bytes:
    return info.orig_filename.encode("cp437")


def _open_zipped(zipped: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    """Open a member. With any method but deflate, zipfile would unpack a bomb all at once."""
    if info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return zipped.open(info)
    if info.compress_type != zipfile.ZIP_BZIP2:
        raise ValueError("it uses an unusual compression method")
    packed = copy.copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC  # which is that of the unpacked bytes
    return cast(IO[bytes], bz2.open(zipped.open(packed)))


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
        if self._wanted.documents and is_document(name):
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
        if data.startswith(_LFS_POINTER):
            raise ValueError("it is a Git LFS pointer, not the file itself. Run: git lfs pull")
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
            self.files[name] = member.read()

    def _read(self, member: Member) -> bytes:
        if member.packed == "zip":
            self._count_unpacked(member)
        return member.read()

    def _count_unpacked(self, member: Member) -> None:
        self._unpacked += member.size
        _at_most(self._unpacked, MAX_ARCHIVES, f"{MAX_ARCHIVES // MB} MB to unpack")


def _is_work(name: str) -> bool:
    return is_code(name) or name.lower().endswith(ARCHIVES) or bool(_SAVED_AS_TEXT.search(name))


def _at_most(amount: int, limit: int, words: str) -> None:
    if amount > limit:
        raise InputError(f"The submission is too large: it has more than {words}.")
