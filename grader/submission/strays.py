"""Finding files that may hold a student's work, though they are not scripts or notebooks."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from grader.submission.files import WEIGHTS
from grader.submission.notes import Note
from grader.submission.source import is_code

_UNOPENED = (b"Rar!", b"7z\xbc\xaf")  # how the archives begin that the grader does not open
_COMPRESSED = (b"PK\3\4", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
_DEFINED = re.compile(rb"(?:def|class) +(\w+) *[(:]")
_BLANK = b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # with the bytes of byte order marks
_READ_AT_MOST = 2**22  # bytes of each file


def strays_among(
    files: dict[str, bytes], tasks: Collection[str], modules: Collection[str], *, any_work: bool
) -> Iterator[Note]:
    """Yield a note for each such file. `tasks` are the names that have no answer so far."""
    for file, data in files.items() if tasks else ():
        stem = re.split(r"[. (]", PurePosixPath(file).name.lower())[0]
        is_empty = not data.strip(_BLANK) and stem not in ("__init__", "py")
        if is_empty and (stem in modules or not any_work):  # as a failed upload is
            yield Note("stray", None, "", file[-300:])
        if is_code(file) or file.lower().endswith(WEIGHTS):
            continue
        defined = {
            name.decode() for name in _DEFINED.findall(data[:_READ_AT_MOST].replace(b"\0", b""))
        }
        yield from (Note("stray", None, name, file[-300:]) for name in sorted(defined & {*tasks}))
        is_packed = data.startswith(_UNOPENED) or (data.startswith(_COMPRESSED) and not any_work)
        if is_packed or (stem in modules and not any_work):
            yield Note("stray", None, "", file[-300:])
