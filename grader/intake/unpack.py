"""Getting a class's files out of an archive."""

import errno
import shutil
from pathlib import Path

from grader.errors import InputError
from grader.intake.decoding import Decoder
from grader.sizes import MB
from grader.submission import files, members
from grader.submission.members import ARCHIVES, Member, is_clutter

MAX_CLASS_ENTRIES = 1_000_000
MAX_CLASS_BYTES = 32 * 1024 * MB
_MAX_DEPTH = 40
_MAX_METADATA = 512 * MB  # Gradescope's list of all submissions
_BAD_NAME = (errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.EINVAL)


def unpack(source: Path, folder: Path, decoder: Decoder) -> dict[Path, str]:
    """Returns the paths that are refused, and why. They cost only their own student."""
    if not source.is_file() or not source.name.lower().endswith(ARCHIVES):
        what = "is neither a folder nor a zip or tar archive" if source.exists() else "is missing"
        raise InputError(f"{source} {what}. For one submission, use `grader check --submission`.")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    refused, size = dict[Path, str](), 0
    try:
        with source.open("rb") as stream:
            names = members.unmarked_names(stream) if source.suffix.lower() == ".zip" else b""
            encoding = decoder.encoding_of(names, f"The names in {source.name} were")
            for count, member in enumerate(members.archive_members(stream, source.name, encoding)):
                if count > MAX_CLASS_ENTRIES or size > MAX_CLASS_BYTES:
                    most = f"{MAX_CLASS_ENTRIES:,} files or {MAX_CLASS_BYTES // MB:,} MB"
                    raise InputError(f"{source} is too large: it has more than {most}.")
                parts = [p for p in member.path.parts if p.strip("/.") and ":" not in p[1:2]]
                if parts and not any(map(is_clutter, parts)):
                    target = folder.joinpath(*parts[:_MAX_DEPTH])
                    written, problem = _copy(member, target)
                    size += written
                    refused |= {target: problem} if problem else {}
    except members.READ_ERRORS as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        raise InputError(f"{source} cannot be read: {members.reason(error)}.") from None
    return refused


def _copy(member: Member, target: Path) -> tuple[int, str]:
    """Write a member, and return its size and any reason to refuse it."""
    is_metadata = target.name == "submission_metadata.yml"
    most = _MAX_METADATA if is_metadata else files.size_limit(target.name)
    problem, data = members.danger(member), b""
    try:
        if member.open and not problem and member.size <= most:
            data = member.read()
    except members.READ_ERRORS as error:
        problem = f"{members.printable(member.path)} cannot be read: {members.reason(error)}."
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as copy:
            copy.write(data)
            if member.size > most:
                copy.truncate(most + 1)  # takes no room, and reading it names the limit
    except OSError as error:
        if error.errno not in _BAD_NAME:
            raise
        problem = f"{members.printable(member.path)[:200]} cannot be unpacked: {error.strerror}."
    return len(data), problem
