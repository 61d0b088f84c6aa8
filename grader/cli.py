"""The `grader` command: a thin layer over the functions that the package exports."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

import grader
from grader.errors import GraderFault, InputError
from grader.reports.terminal import say, show_class, show_result

if TYPE_CHECKING:
    from grader.grading import Grades

app = typer.Typer(
    help="PyTorch exercises and their autograder.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
stdout, stderr = Console(), Console(stderr=True)

Devices = StrEnum("Devices", ["auto", "cpu", "cuda"])
Device = Annotated[Devices, typer.Option(help="auto adds cuda if there is a GPU; cuda needs one.")]
Course = Annotated[
    Path | None, typer.Option(help="The course's folder. Default: here, above, or the bundled one.")
]
Trusted = Annotated[
    bool, typer.Option("--trusted", help="Go on even if this system cannot confine submissions.")
]
Selectors = Annotated[list[str] | None, typer.Argument(help="Tasks or modules. Default: all.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Default: the usable cores.")]
Out = Annotated[Path, typer.Option(help="The folder for grades and reports.", file_okay=False)]


@app.command()
def check(
    selectors: Selectors = None,
    submission: Annotated[Path | None, typer.Option(help="Default: exercises/.")] = None,
    hidden: Annotated[bool, typer.Option("--hidden", help="Run hidden checks too.")] = False,
    json: Annotated[Path | None, typer.Option(help="Write the result.", dir_okay=False)] = None,
    html: Annotated[Path | None, typer.Option(help="Write a report.", dir_okay=False)] = None,
    device: Device = Devices.auto,
    course: Course = None,
    trusted: Trusted = False,
) -> None:
    """Check one submission. Exits with 0 if everything passed, and with 1 if not."""
    from grader.course.model import Course
    from grader.reports.pages import report_page

    found = Course.find(course)
    submission = submission or found.root / "exercises"
    result = grader.check(
        *selectors or (),
        submission=submission,
        course=found.root,
        hidden=hidden,
        device=device.value,  # type: ignore[arg-type]
        trusted=trusted,
    )
    folder = submission if submission.is_dir() else submission.parent
    show_result(stdout, result, f"{_near(folder)}/".removeprefix("./"))
    safe = result.for_student(full_feedback=found.settings.feedback == "full")
    for file, content in [(json, safe.to_json), (html, lambda: report_page(safe).encode())]:
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content())
    raise typer.Exit(0 if result.passed else 1)


@app.command()
def grade(
    source: Annotated[Path, typer.Argument(help="A folder or archive with an entry per student.")],
    out: Out,
    only: Annotated[list[str] | None, typer.Option(help="A task or module. Repeatable.")] = None,
    jobs: Jobs = None,
    device: Device = Devices.auto,
    course: Course = None,
    trusted: Trusted = False,
) -> None:
    """Grade a class with public and hidden checks, each submission confined."""
    with _progress_bar() as progress:
        grades = grader.grade(
            source,
            out,
            only=only or (),
            course=course,
            jobs=jobs,
            device=device.value,  # type: ignore[arg-type]
            trusted=trusted,
            progress=progress,
        )
    _conclude(grades, out)


@app.command()
def demo(out: Out = Path("demo-reports"), course: Course = None) -> None:
    """Make a varied sample class and grade it."""
    with _progress_bar() as progress:
        grades = grader.demo(out, course=course, progress=progress)
    _conclude(grades, out)


@app.command()
def build(
    check: Annotated[bool, typer.Option("--check", help="Change nothing; only compare.")] = False,
    course: Course = None,
) -> None:
    """Generate the stubs in exercises/ from solutions/. Exits with 1 unless all are up to date."""
    states = grader.build(course=course, check=check)
    remedies = {
        "outdated": "is out of date. Run: grader build",
        "edited": "has been edited, so it is left alone. To regenerate it, move it away first.",
    }
    for name, state in states.items():
        if state != "current":
            say(stdout, f"exercises/{name} {remedies.get(state, f'was {state}.')}")
    if remedies.keys() & states.values():
        raise typer.Exit(1)
    say(stdout, "The stubs are up to date.")


@app.command()
def audit(
    selectors: Selectors = None,
    mutate: Annotated[bool, typer.Option("--mutate", help="Also try mechanical mutants.")] = False,
    secrets: Annotated[int, typer.Option(min=0, help="Also try this many other secrets.")] = 0,
    jobs: Jobs = None,
    device: Device = Devices.auto,
    course: Course = None,
) -> None:
    """Prove that the checks tell right answers from wrong ones. Exits with 1 on any finding."""
    with _progress_bar() as progress:
        found = grader.audit(
            *selectors or (),
            course=course,
            mutate=mutate,
            secrets=secrets,
            jobs=jobs,
            device=device.value,  # type: ignore[arg-type]
            progress=progress,
        )
    for finding in found.findings:
        say(stdout, finding, "red")
    say(stdout, found.summary(), "bold")
    raise typer.Exit(1 if found.findings else 0)


def main() -> None:
    for threads in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # the judge forks
        os.environ[threads] = "1"
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="grader")
    except (InputError, OSError) as error:
        say(stderr, f"Error: {error}", "red")
        sys.exit(2)
    except GraderFault as fault:
        say(stderr, f"The grader failed, through no fault of a student. {fault}", "red")
        sys.exit(3)
    except Exception:
        stderr.print_exception()
        sys.exit(3)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None]]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Refreshed by hand, since a thread that draws would be caught midway when the judge forks.
    bar = Progress(
        *columns,
        console=stderr,
        auto_refresh=False,
        transient=True,
        disable=not stderr.is_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    with bar:
        task = bar.add_task("Grading", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)


def _conclude(grades: "Grades", out: Path) -> None:
    show_class(stdout, grades.results)
    for file in grades.kept:
        say(stdout, f"A file that had been edited is kept as {_near(file)}", "yellow")
    say(stdout, f"Class page  {_near(out / 'index.html')}\nGrades      {_near(out / 'grades.csv')}")
    if grades.faults:
        raise GraderFault(" ".join(f"\n{s} was not graded: {f}" for s, f in grades.faults.items()))


def _near(path: Path) -> str:
    """A path as short as it can be written from here."""
    path = path.resolve()
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()
