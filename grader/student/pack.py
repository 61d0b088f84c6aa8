"""`grader pack`: the zip to hand in."""

import io
import tempfile
import zipfile
from pathlib import Path

from grader.course.model import Course, Device
from grader.errors import InputError
from grader.generated import write_whole
from grader.progress import Progress, silent
from grader.results import Result
from grader.student.checking import check
from grader.submission.files import folder_members, is_clutter

_MARK = b"Made by grader pack."


def pack(
    out: str | Path = "submission.zip",
    *,
    course: str | Path | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> Result:
    """Zip the code in `exercises/`, check that very zip, and then write it to `out`."""
    found, out = Course.find(course), Path(out)
    if out.suffix.lower() != ".zip":
        raise InputError(f"{out} must end in .zip.")
    if out.exists() and not out.read_bytes().endswith(_MARK):
        raise InputError(f"{out} exists, and `grader pack` did not make it. Choose another --out.")
    folder, packed = found.root / "exercises", io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = _MARK
        for path in (member.path for member in folder_members(folder)):
            if path.suffix.lower() in (".py", ".ipynb") and not is_clutter(path.name):
                archive.write(folder / path, f"exercises/{path}")
    with tempfile.TemporaryDirectory() as temporary:
        trial = Path(temporary, out.name)
        trial.write_bytes(packed.getvalue())
        result = check(submission=trial, course=found.root, device=device, progress=progress)
    write_whole(out, packed.getvalue())
    return result
