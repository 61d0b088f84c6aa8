"""The students' reports in one zip, under the names that their LMS expects."""

import io
import zipfile
from collections import Counter
from pathlib import Path

from grader.exports.graded import final_grades
from grader.generated import write_whole
from grader.progress import Progress, counted, silent


def export_feedback(
    out: str | Path,
    *,
    to: str | Path | None = None,
    course: str | Path | None = None,
    progress: Progress = silent,
) -> Path:
    """A group's members each get their own, by id: a report may tell of its reader's extension."""
    out, target, packed = Path(out), Path(to or Path(out) / "feedback.zip"), io.BytesIO()
    _, standings = final_grades(out, course, progress)
    graded = [s.student for s in standings.students if s.result and not s.student.unmatched]
    entries = {student.id: student.entry for student in graded if student.entry}
    members = Counter(entry.id for entry in entries.values())
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for student, entry in counted(entries.items(), len(entries), "Packing", progress):
            name = entry.feedback_name if members[entry.id] == 1 else ""
            archive.write(
                out / "students" / student / "report.html", name or f"{student}/report.html"
            )
    write_whole(target, packed.getvalue())
    return target
