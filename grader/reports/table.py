"""`grades.csv`: a row for each student, a column for each task."""

import csv
import io
import re
from collections.abc import Sequence

from grader.reports.text import attention, inert, points
from grader.results import Result


def grades_table(tasks: Sequence[str], results: Sequence[Result], faults: dict[str, str]) -> str:
    """A student whom the grader failed to grade has no score, rather than a zero."""
    table = io.StringIO()
    rows = csv.writer(table)
    rows.writerow(["student", "score", "max_score", *tasks, "attention"])
    for result in results:
        scores = map(points, [result.score, result.max_score, *(t.score for t in result.tasks)])
        rows.writerow([_cell(result.student), *scores, _cell("; ".join(attention(result)))])
    for student, fault in faults.items():
        rows.writerow([_cell(student), *[""] * (len(tasks) + 2), _cell(f"Not graded: {fault}")])
    return table.getvalue()


def _cell(text: str) -> str:
    """Text that no spreadsheet takes for a formula, even one that splits cells at semicolons."""
    text = re.sub(r"[\n\t]", " ", inert(text))
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", text)
