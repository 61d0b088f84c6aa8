"""Reading a class without being told where it came from: who handed in what, and when."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from os.path import commonprefix
from pathlib import Path

from grader.errors import InputError
from grader.intake import systems
from grader.intake.entries import Entry
from grader.intake.roster import Person, System
from grader.intake.systems import KnownNames, Upload
from grader.intake.unpack import unpack
from grader.submission.files import ARCHIVES, Submission, is_clutter, printable, read_parts

_READERS: dict[System, Callable[[list[Path], KnownNames], Iterator[Upload]]] = {
    "gradescope": systems.gradescope,
    "moodle": systems.moodle,
    "blackboard": systems.blackboard,
    "brightspace": systems.brightspace,
    "canvas": systems.canvas,
}
_NOT_WORK = ("index.html", "submission_metadata.yml")


@dataclass(frozen=True)
class Work:
    """An entry's latest attempt, on disk."""

    entry: Entry
    parts: dict[Path, str]  # files and folders, and what the student called them
    refusal: str

    def read(self) -> Submission:
        return Submission(problem=self.refusal) if self.refusal else read_parts(self.parts)


def read_class(
    source: Path, out: Path, spare: Path, known: KnownNames
) -> tuple[System, list[Work]]:
    """An archive is unpacked into `spare`. `out` is passed over if it lies among the students."""
    refused = {} if source.is_dir() else unpack(source, spare)
    folder = source if source.is_dir() else spare
    while True:
        paths = [
            path
            for path in sorted(folder.iterdir())
            if not is_clutter(path.name) and not out.is_relative_to(path)
        ]
        system, uploads = _recognise(paths, known)
        if system != "folder" or not _is_wrapper(paths, known, packed=not source.is_dir()):
            break
        folder = paths[0]
    if not paths:
        raise InputError(f"{source} holds no submissions.")
    by_student = defaultdict(list)
    for upload in uploads:
        by_student[upload.entry.id].append(upload)
    blamed = {p: why for path, why in refused.items() for p in (path, *path.parents)}
    return system, [_latest(uploads, blamed) for uploads in by_student.values()]


def _recognise(paths: list[Path], known: KnownNames) -> tuple[System, list[Upload]]:
    for system, reader in _READERS.items():
        uploads = list(reader(paths, known))
        taken = {upload.path for upload in uploads}
        strays = [path for path in paths if path not in taken and path.name not in _NOT_WORK]
        if len(uploads) > len(strays) or (uploads and system != "canvas"):
            doubt = f"its name is not like the others from {system.capitalize()}"
            for path in strays:
                entry = Entry(id=printable(path.name), authors=[], doubt=doubt)
                uploads.append(Upload(path, "" if path.is_dir() else path.name, entry))
            return system, uploads
    return "folder", list(_named_entries(paths))


def _named_entries(paths: list[Path]) -> Iterator[Upload]:
    """The id is the entry's name less its extension, unless another entry would share it."""
    short = {path: _without_extension(path) for path in paths}
    uses = Counter(name.casefold() for path in paths for name in {short[path], path.name})
    shared = commonprefix(list(short.values()))
    prefix = shared[: shared.rfind("-") + 1]  # clones are often called <assignment>-<login>
    for path, name in short.items():
        student = printable(name if uses[name.casefold()] == 1 else path.name)
        keys = (printable(name), printable(name.removeprefix(prefix)))
        entry = Entry(id=student, authors=[Person(student, "", keys)])
        yield Upload(path, "" if path.is_dir() else path.name, entry)


def _without_extension(path: Path) -> str:
    if path.is_dir():
        return path.name
    suffix = next((end for end in ARCHIVES if path.name.lower().endswith(end)), path.suffix)
    return path.name[: len(path.name) - len(suffix)]


def _is_wrapper(paths: list[Path], known: KnownNames, *, packed: bool) -> bool:
    """Whether this is just the folder that a download was made from, and not a lone student's."""
    if len(paths) != 1 or not paths[0].is_dir() or paths[0].is_symlink():
        return False
    inside = sorted(paths[0].iterdir())
    if _recognise(inside, known)[0] != "folder":
        return True
    return packed and {path.stem.lower() for path in inside}.isdisjoint(
        ["exercises", *known.modules]
    )


def _latest(uploads: list[Upload], blamed: dict[Path, str]) -> Work:
    attempts, refusal = {upload.attempt for upload in uploads}, ""
    if all(isinstance(attempt, datetime) for attempt in attempts):
        uploads = [upload for upload in uploads if upload.attempt == max(attempts)]
    elif len(attempts) > 1:
        dates = "; ".join(sorted(map(str, attempts)))
        refusal = f"Which attempt is the latest cannot be told ({dates}). Remove the others."
    uploads.sort(key=lambda upload: upload.version[1] if upload.version else 0)
    kept = {upload.version[0] if upload.version else upload.path: upload for upload in uploads}
    parts = {upload.path: upload.name for upload in kept.values()}
    refusal = refusal or next((blamed[path] for path in parts if path in blamed), "")
    return Work(uploads[-1].entry, parts, refusal)
