"""Reading a class without being told where it came from: who handed in what, and when."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from grader.errors import InputError
from grader.intake import systems
from grader.intake.decoding import Decoder
from grader.intake.entries import Entry
from grader.intake.roster import Person, System
from grader.intake.systems import KnownNames, Upload
from grader.intake.unpack import unpack
from grader.submission.files import Submission, Wanted, read_parts
from grader.submission.members import ARCHIVES, is_clutter, printable
from grader.submission.source import is_code

_READERS: dict[System, Callable[[list[Path], KnownNames], Iterator[Upload]]] = {
    "gradescope": systems.gradescope,
    "moodle": systems.moodle,
    "blackboard": systems.blackboard,
    "brightspace": systems.brightspace,
    "canvas": systems.canvas,
    "autolab": systems.autolab,
    "sakai": systems.sakai,
}
_NOT_WORK = ("index.html", "submission_metadata.yml", "grades.csv")
_UNMISTAKABLE = ("gradescope", "moodle")  # a single such name shows the system


@dataclass(frozen=True)
class Work:
    """An entry's latest attempt, on disk."""

    entry: Entry
    parts: dict[Path, str]  # files and folders, and what the student called them
    refusal: str
    originals: dict[str, str]  # by name: what a file was called, if the LMS has numbered it

    def read(self, wanted: Wanted) -> Submission:
        if self.refusal:
            return Submission(problem=self.refusal)
        work = read_parts(self.parts, wanted)
        code = b"".join(data for name, data in work.files.items() if is_code(name))
        for name, original in self.originals.items():
            if name in work.files and original.partition(".")[0].encode() in code:
                work.files[original] = work.files[name]
        return work


def read_class(
    source: Path, out: Path, spare: Path, known: KnownNames, decoder: Decoder | None = None
) -> tuple[System, list[Work]]:
    """An archive is unpacked into `spare`. `out` is passed over if it lies among the students."""
    refused = {} if source.is_dir() else unpack(source, spare, decoder or Decoder())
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
    """Take the system whose pattern fits the most names, if that is most of them."""
    readings = {system: list(reader(paths, known)) for system, reader in _READERS.items()}
    system, uploads = max(readings.items(), key=lambda reading: len(reading[1]))
    taken = {path for upload in uploads for path in (upload.path, upload.path.parent)}
    strays = [path for path in paths if path not in taken and path.name not in _NOT_WORK]
    if len(uploads) <= (0 if system in _UNMISTAKABLE else len(strays)):
        return "folder", list(_named_entries(paths, known))
    doubt = f"its name is not like the others from {system.capitalize()}"
    for path in strays:
        entry = Entry(id=printable(path.name), authors=[], doubt=doubt)
        uploads.append(Upload(path, "" if path.is_dir() else path.name, entry))
    return system, uploads


def _named_entries(paths: list[Path], known: KnownNames) -> Iterator[Upload]:
    """The id is the entry's name less its extension, unless another entry would share it."""
    short = {path: _without_extension(path) for path in paths}
    uses = Counter(name.casefold() for path in paths for name in {short[path], path.name})
    prefix = _shared_prefix(list(short.values()))
    for path, name in short.items():
        if len(paths) > 2 and f"{name}-" == prefix and name not in known.ids:
            continue  # the template that the others were cloned from
        student = printable(name if uses[name.casefold()] == 1 else path.name)
        keys = (printable(name), printable(name.removeprefix(prefix)))
        entry = Entry(id=student, authors=[Person(student, "", keys)])
        yield Upload(path, "" if path.is_dir() else path.name, entry)


def _shared_prefix(names: list[str]) -> str:
    """Return how most of the names begin. Clones are often called <assignment>-<login>."""
    counts = Counter(name[: n + 1] for name in names for n, mark in enumerate(name) if mark == "-")
    best = max(counts, key=lambda prefix: (counts[prefix], len(prefix)), default="")
    return best if 2 * counts[best] > len(names) else ""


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
    if not {path.stem.lower() for path in inside}.isdisjoint(["exercises", *known.modules]):
        return False
    others = [path for path in inside if not is_clutter(path.name) and not is_code(path.name)]
    entries = [path for path in others if path.is_dir() or path.name.lower().endswith(ARCHIVES)]
    has_code = any(is_code(path.name) for path in inside)
    return packed or (len(entries) > 1 and not has_code and paths[0].name not in known.ids)


def _latest(uploads: list[Upload], blamed: dict[Path, str]) -> Work:
    attempts, refusal = {upload.attempt for upload in uploads}, ""
    if not any(isinstance(attempt, str) for attempt in attempts):
        uploads = [upload for upload in uploads if upload.attempt == max(attempts)]
    elif len(attempts) > 1:
        dates = "; ".join(sorted(map(str, attempts)))
        refusal = f"Which attempt is the latest cannot be told ({dates}). Remove the others."
    uploads.sort(key=lambda upload: upload.version[1] if upload.version else 0)
    kept = {upload.name if upload.version else upload.path: upload for upload in uploads}
    parts = {upload.path: upload.name for upload in kept.values()}
    originals = {u.name: u.version[0] for u in uploads if u.version and u.version[0] != u.name}
    refusal = refusal or next((blamed[path] for path in parts if path in blamed), "")
    return Work(uploads[-1].entry, parts, refusal, originals)
