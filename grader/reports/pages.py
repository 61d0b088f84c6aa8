"""HTML pages, each one self-contained file."""

from collections.abc import Sequence
from functools import cache
from statistics import mean, median
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from grader.course.model import BUNDLED
from grader.reports import text
from grader.results import Result


def report_page(result: Result, *, for_instructor: bool = False) -> str:
    """Shows all that `result` holds, so give a student `result.for_student()`."""
    template = _environment().get_template("report.html.j2")
    return template.render(result=result, for_instructor=for_instructor)


def class_page(course: str, results: Sequence[Result], faults: dict[str, str]) -> str:
    scores = [result.score for result in results]
    return (
        _environment()
        .get_template("class.html.j2")
        .render(
            course=course,
            results=results,
            faults=faults,
            mean=mean(scores or [0]),
            median=median(scores or [0]),
        )
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(BUNDLED / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: text.inert(value) if type(value) is str else value,
    )
    helpers = (text.points, text.label, text.heading, text.devices, text.attention)
    environment.filters |= {helper.__name__: helper for helper in helpers}
    environment.filters["segment"] = lambda name: quote(name, safe="")
    environment.globals["MARKS"] = text.MARKS
    environment.globals["STYLE"] = Markup((BUNDLED / "templates" / "style.css").read_text("utf-8"))
    return environment
