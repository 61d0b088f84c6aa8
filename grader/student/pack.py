"""`grader pack`: the zip to hand in."""

import io
import tempfile
import zipfile
from pathlib import Path

from grader.course.model import Course, Device
from grader.course.starter import starter_of
from grader.errors import InputError
from grader.generated import write_whole
from grader.progress import Progress, silent
from grader.results import Result
from grader.student.checking import check
from grader.submission.files import folder_members, is_clutter
from grader.submission.source import is_code

_MARK = b"Made by grader pack."


def pack(
    out: str | Path = "submission.zip",
    *,
    course: str | Path | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> Result:
    """Zip the work in `exercises/`, check that very zip, and then write it to `out`."""
    found, out = Course.find(course), Path(out)
    if out.suffix.lower() != ".zip":
        raise InputError(f"{out} must end in .zip.")
    if out.exists() and not out.read_bytes().endswith(_MARK):
        raise InputError(f"{out} exists, and `grader pack` did not make it. Choose another --out.")
    folder, packed, starter = found.root / "exercises", io.BytesIO(), starter_of(found)
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = _MARK
        for path in (member.path for member in folder_members(folder)):
            file, is_given = folder / path, str(path) in starter and not is_code(path.name)
            unchanged = is_given and file.read_bytes() == starter[str(path)]  # the grader has it
            if file.is_file() and not (unchanged or is_clutter(path.name) or file == out.resolve()):
                archive.write(file, f"exercises/{path}")
    with tempfile.TemporaryDirectory() as temporary:
        trial = Path(temporary, out.name)
        trial.write_bytes(packed.getvalue())
        result = check(submission=trial, course=found.root, device=device, progress=progress)
    write_whole(out, packed.getvalue())
    return result
