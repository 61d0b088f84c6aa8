"""Finding the students in a class: a folder, or an archive, with one entry for each."""

import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from grader.errors import InputError
from grader.submission import files
from grader.submission.files import ARCHIVES, MB, is_clutter, printable

MAX_CLASS_ENTRIES = 1_000_000
MAX_CLASS_BYTES = 16 * 1024 * MB


@contextmanager
def open_class(source: Path, out: Path, modules: Collection[str]) -> Iterator[dict[str, Path]]:
    """Each student's id, and where their submission is while the context lasts."""
    if source.is_dir():
        yield _students(source, source, out)
    elif source.is_file() and source.name.lower().endswith(ARCHIVES):
        with tempfile.TemporaryDirectory(prefix="grader-class-") as temporary:
            try:
                _unpack(source, Path(temporary))
            except files.READ_ERRORS as error:
                raise InputError(f"{source} cannot be read: {files.reason(error)}.") from None
            yield _students(_unwrapped(Path(temporary), modules), source, out)
    else:
        what = "is neither a folder nor a zip or tar archive" if source.exists() else "is missing"
        raise InputError(f"{source} {what}. For one submission, use `grader check --submission`.")


def _students(folder: Path, source: Path, out: Path) -> dict[str, Path]:
    """The id is the entry's name less its extension, unless another entry would share it."""
    entries = [
        entry
        for entry in sorted(folder.iterdir())
        if not is_clutter(entry.name)
        and (entry.is_symlink() or not out.is_relative_to(entry.resolve()))
    ]
    if not entries:
        raise InputError(f"{source} holds no submissions.")
    short = {entry: _without_extension(entry) for entry in entries}
    uses = Counter(name.casefold() for e in entries for name in {short[e], e.name})
    return {printable(short[e] if uses[short[e].casefold()] == 1 else e.name): e for e in entries}


def _without_extension(entry: Path) -> str:
    if entry.is_dir():
        return entry.name
    suffix = next((end for end in ARCHIVES if entry.name.lower().endswith(end)), entry.suffix)
    return entry.name[: len(entry.name) - len(suffix)]


def _unwrapped(folder: Path, modules: Collection[str]) -> Path:
    """Look inside the one folder that an archive was made from, unless it is a student's."""
    entries = list(folder.iterdir())
    if len(entries) == 1 and entries[0].is_dir():
        inside = {entry.stem.lower() for entry in entries[0].iterdir()}
        if not inside & {"exercises", *map(str.lower, modules)}:
            return _unwrapped(entries[0], modules)
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    """Keep only what can be graded. Any other file, or a link, leaves an empty one in its place."""
    size = 0
    with archive.open("rb") as stream:
        for count, member in enumerate(files.archive_members(stream, archive.name)):
            parts = [part for part in member.path.parts if part.strip("/.") and ":" not in part[:2]]
            if ".." in member.path.parts or not parts or any(map(is_clutter, parts)):
                continue
            most = files.size_limit(parts[-1])
            wanted = member.open and most
            size += min(member.size, most) if wanted else 0
            if count > MAX_CLASS_ENTRIES or size > MAX_CLASS_BYTES:
                limits = f"{MAX_CLASS_ENTRIES:,} files or {MAX_CLASS_BYTES // MB:,} MB"
                raise InputError(f"{archive} is too large: it has more than {limits}.")
            target = folder.joinpath(*parts)
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as copy:
                if wanted and member.size > most:
                    copy.truncate(member.size)  # reading it then names the limit
                elif wanted:
                    copy.write(member.read())
