"""HTML pages, each one self-contained file."""

from collections.abc import Callable, Sequence
from functools import cache
from statistics import mean, median
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from grader.course.model import BUNDLED
from grader.reports import drawing, text
from grader.results import Result


def report_page(result: Result, *, for_instructor: bool = False) -> str:
    """Shows all that `result` holds, so give a student `result.for_student()`."""
    return render("report.html.j2", result=result, for_instructor=for_instructor)


def inline_feedback(result: Result) -> str:
    return render("inline.html.j2", result=result)


def class_page(course: str, results: Sequence[Result], faults: dict[str, str]) -> str:
    scores = [result.score for result in results] or [0]
    figures = {"mean": mean(scores), "median": median(scores)}
    return render("class.html.j2", course=course, results=results, faults=faults, **figures)


def render(template: str, **values: object) -> str:
    """Values are escaped as HTML, except in the handout's files."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(BUNDLED / "templates"),
        autoescape=lambda name: not str(name).startswith("handout/"),
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: text.inert(value) if type(value) is str else value,
    )
    helpers: list[Callable[..., object]] = [text.points, text.label, text.heading, text.devices]
    helpers += [text.attention, text.story, drawing.chart, drawing.diagram]
    environment.filters |= {helper.__name__: helper for helper in helpers}
    environment.filters["segment"] = lambda name: quote(name, safe="")
    environment.globals["MARKS"] = text.MARKS
    environment.globals["STYLE"] = Markup((BUNDLED / "templates" / "style.css").read_text("utf-8"))
    return environment
