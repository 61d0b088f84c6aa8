"""The `grader` command: a thin layer over the functions that the package exports."""

import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.console import Console
from typer import Argument, Option

import grader
from grader.course.model import Course
from grader.errors import GraderFault, InputError
from grader.ledger import write_whole
from grader.reports import github
from grader.reports.junit import junit_xml
from grader.reports.pages import report_page
from grader.reports.terminal import near, progress_bar, say, show_class, show_result

if TYPE_CHECKING:
    from grader.grading import Grades

app = typer.Typer(
    help="PyTorch exercises and their autograder.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
stdout, stderr = Console(), Console(stderr=True)
_workflow_commands: list[str] = []


def _complete(ctx: typer.Context, incomplete: str) -> list[str]:
    with suppress(InputError):
        found = Course.find(ctx.params.get("course"))
        names = [*found.names, *found.tasks] if incomplete else list(found.names)
        return [name for name in names if name.startswith(incomplete)]
    return []


Selectors = Annotated[
    list[str] | None, Argument(help="Tasks or modules. Default: all.", autocompletion=_complete)
]
Only = Annotated[
    list[str] | None, Option(help="A task or a module. Repeatable.", autocompletion=_complete)
]
Device = Annotated[
    Literal["auto", "cpu", "cuda"], Option(help="auto adds cuda if there is a GPU; cuda needs one.")
]
Folder = Annotated[
    Path | None, Option(help="The course's folder. Default: here, above, or the bundled one.")
]
Trusted = Annotated[
    bool, Option("--trusted", help="Go on even if this system cannot confine submissions.")
]
Jobs = Annotated[int | None, Option(min=1, help="Default: the usable cores.")]
Out = Annotated[Path, Option(help="The folder for grades and reports.", file_okay=False)]


@app.command(rich_help_panel="For students")
def watch(selectors: Selectors = None, device: Device = "auto", course: Folder = None) -> None:
    """Show the next task, and check it on every save."""
    grader.watch(*selectors or (), course=course, device=device)


@app.command(rich_help_panel="For students")
def check(
    selectors: Selectors = None,
    submission: Annotated[Path | None, Option(help="Default: exercises/.")] = None,
    hidden: Annotated[bool, Option("--hidden", help="Run hidden checks too.")] = False,
    json: Annotated[Path | None, Option(help="Write the result.", dir_okay=False)] = None,
    html: Annotated[Path | None, Option(help="Write a report.", dir_okay=False)] = None,
    junit: Annotated[Path | None, Option(help="Write JUnit XML.", dir_okay=False)] = None,
    device: Device = "auto",
    course: Folder = None,
    trusted: Trusted = False,
) -> None:
    """Check one submission. Exits with 0 if everything passed, and with 1 if not."""
    found = Course.find(course)
    submission = submission or found.root / "exercises"
    result = grader.check(
        *selectors or (),
        submission=submission,
        course=found.root,
        hidden=hidden,
        device=device,
        trusted=trusted,
    )
    folder = f"{near(submission if submission.is_dir() else submission.parent)}/".removeprefix("./")
    show_result(stdout, result, folder)
    safe = result.for_student(full_feedback=found.settings.feedback == "full")
    if json:
        write_whole(json, safe.to_json())
    if html:
        write_whole(html, report_page(safe).encode())
    if junit:
        write_whole(junit, junit_xml(safe))
    if github.is_running():
        github.write_summary(safe)
        _workflow_commands.extend(github.annotations(safe, folder))
    raise typer.Exit(0 if result.passed else 1)


@app.command(rich_help_panel="For students")
def hint(task: Annotated[str, Argument(autocompletion=_complete)], course: Folder = None) -> None:
    """Give the next hint for a task."""
    *earlier, latest = grader.hint(task, course=course)
    for text in earlier:
        say(stdout, text, "dim")
    say(stdout, latest)


@app.command(rich_help_panel="For students")
def pack(
    out: Annotated[Path, Option(help="The zip.", dir_okay=False)] = Path("submission.zip"),
    device: Device = "auto",
    course: Folder = None,
) -> None:
    """Write the zip to hand in, after checking that very zip."""
    show_result(stdout, grader.pack(out, course=course, device=device))
    say(stdout, f"Hand in {near(out)}", "bold")


@app.command(rich_help_panel="For instructors")
def demo(out: Out = Path("demo-reports"), course: Folder = None) -> None:
    """Make a varied sample class and grade it."""
    with progress_bar(stderr, "Grading") as progress:
        grades = grader.demo(out, course=course, progress=progress)
    _conclude(grades, out)


@app.command(rich_help_panel="For instructors")
def init(
    folder: Annotated[Path, Argument(help="A new folder, or an earlier handout.", file_okay=False)],
    only: Only = None,
    device: Device = "auto",
    course: Folder = None,
) -> None:
    """Write a handout, or bring one up to date. Edited files are left as they are."""
    with progress_bar(stderr, "Recording") as progress:
        made = grader.init(folder, only=only or (), course=course, device=device, progress=progress)
    for name, state in made.files.items():
        if state == "diverged":
            say(
                stdout,
                f"{name} has been edited and is kept. See updates/ for a newer one.",
                "yellow",
            )
    say(stdout, f"The handout in {near(folder)} has {len(made.tasks)} tasks.")


@app.command(rich_help_panel="For instructors")
def grade(
    source: Annotated[Path, Argument(help="A folder or archive with an entry per student.")],
    out: Out,
    only: Only = None,
    jobs: Jobs = None,
    device: Device = "auto",
    course: Folder = None,
    trusted: Trusted = False,
) -> None:
    """Grade a class with public and hidden checks, each submission confined."""
    with progress_bar(stderr, "Grading") as progress:
        grades = grader.grade(
            source,
            out,
            only=only or (),
            course=course,
            jobs=jobs,
            device=device,
            trusted=trusted,
            progress=progress,
        )
    _conclude(grades, out)


@app.command(rich_help_panel="For authors")
def build(
    check: Annotated[bool, Option("--check", help="Change nothing; only compare.")] = False,
    course: Folder = None,
) -> None:
    """Generate exercises/ from solutions/. Exits with 1 unless all of it is up to date."""
    states = grader.build(course=course, check=check)
    edited = "has been edited, so it is left alone. To regenerate it, move it away first."
    stale = {"outdated": "is out of date. Run: grader build", "edited": edited, "diverged": edited}
    for name, state in states.items():
        if state != "current":
            say(stdout, f"exercises/{name} {stale.get(state, f'was {state}.')}")
    if stale.keys() & states.values():
        raise typer.Exit(1)
    say(stdout, "The stubs are up to date.")


@app.command(rich_help_panel="For authors")
def audit(
    selectors: Selectors = None,
    mutate: Annotated[bool, Option("--mutate", help="Also try mechanical mutants.")] = False,
    secrets: Annotated[int, Option(min=0, help="Also try this many other secrets.")] = 0,
    jobs: Jobs = None,
    device: Device = "auto",
    course: Folder = None,
) -> None:
    """Prove that the checks tell right answers from wrong ones. Exits with 1 on any finding."""
    with progress_bar(stderr, "Auditing") as progress:
        found = grader.audit(
            *selectors or (),
            course=course,
            mutate=mutate,
            secrets=secrets,
            jobs=jobs,
            device=device,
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
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with github.commands_off(_workflow_commands) if github.is_running() else nullcontext():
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


def _conclude(grades: "Grades", out: Path) -> None:
    show_class(stdout, grades.results)
    for file in grades.kept:
        say(stdout, f"A file that had been edited is kept as {near(file)}", "yellow")
    say(stdout, f"Class page  {near(out / 'index.html')}\nGrades      {near(out / 'grades.csv')}")
    if grades.faults:
        raise GraderFault(" ".join(f"\n{s} was not graded: {f}" for s, f in grades.faults.items()))
