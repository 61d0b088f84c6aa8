"""HTML pages, each one self-contained file."""

import operator
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from urllib import parse

import jinja2
from markupsafe import Markup

from grader.course.layout import BUNDLED
from grader.points import points
from grader.reports import drawing, text
from grader.results import Result, quote
from grader.submission.source import Source


def report_page(result: Result, code: dict[str, Source] | None = None) -> str:
    """Shows all that `result` holds. With the student's `code`, it is the instructor's page."""
    return render("report.html.j2", result=result, code=code)


def inline_feedback(result: Result) -> str:
    return render("inline.html.j2", result=result)


def listing(code: dict[str, Source]) -> str:
    """Several files as one text."""
    texts = {f: s if isinstance(s, str) else "\n\n".join(s) for f, s in code.items()}
    return "\n".join(f"# {' '.join(file.split())}\n{source}" for file, source in texts.items())


def render(template: str, **values: object) -> str:
    """Values are escaped as HTML, except in the files of a handout or an autograder."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(BUNDLED / "templates"),
        autoescape=lambda name: not str(name).startswith(("handout/", "gradescope/")),
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: text.escape_controls(value) if type(value) is str else value,
    )
    helpers: list[Callable[..., object]] = [points, text.label, text.heading, text.devices]
    helpers += [text.device, text.unsimulated, text.story, text.numbered, text.remarks, quote]
    helpers += [drawing.chart, drawing.diagram]
    environment.filters |= {helper.__name__: helper for helper in helpers}
    environment.tests["contains"] = operator.contains
    environment.filters["segment"] = lambda name: parse.quote(name, safe="")
    style, script = (
        (BUNDLED / "templates" / f).read_text("utf-8") for f in ("style.css", "grid.js")
    )
    environment.globals |= {
        "MARKS": text.MARKS,
        "STYLE": Markup(style),
        "SCRIPT": Markup(script),
        "SCRIPT_HASH": b64encode(sha256(script.encode()).digest()).decode(),  # no other may run
    }
    return environment
