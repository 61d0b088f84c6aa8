"""The commands for writing a course."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import grader
from grader.cli.shared import Device, Folder, Jobs, Selectors, stderr, stdout
from grader.points import points, total
from grader.reports.terminal import progress_bar, relative_path, say

PANEL = "For authors"
app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def new_course(
    folder: Annotated[Path, Argument(help="A new or empty folder.", file_okay=False)],
    modules: Annotated[
        list[str] | None, Option("--from", help="A bundled module to start from. Repeatable.")
    ] = None,
) -> None:
    """Start a course, with a sample task or with copies of bundled modules."""
    made = grader.new_course(folder, modules=modules or ())
    where, names = relative_path(folder), ", ".join(made.names)
    say(stdout, f"{where} is a course with {names}. In it, try: grader audit")


@app.command("import", rich_help_panel=PANEL)
def import_course(
    source: Annotated[Path, Argument(help="A source notebook, or an assignment's folder.")],
    folder: Annotated[Path, Argument(help="A new or empty folder.", file_okay=False)],
) -> None:
    """Make a course of an nbgrader or otter source, or of a solved project with a pytest suite."""
    with progress_bar(stderr) as progress:
        made = grader.import_course(source, folder, progress=progress)
    for note in made.notes:
        say(stdout, note, "yellow")
    tasks, where = made.course.select(()), relative_path(folder)
    written, worth = sum(task.written for task in tasks), total(task.points for task in tasks)
    size = (
        f"{len(tasks) - written} tasks and {written} written questions, for {points(worth)} points"
    )
    say(stdout, f"{where} is a course with {size}.", "bold")
    say(stdout, f"Students get {where}/exercises. Read it, and then run in {where}: grader audit")


@app.command(rich_help_panel=PANEL)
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


@app.command(rich_help_panel=PANEL)
def audit(
    selectors: Selectors = None,
    mutate: Annotated[bool, Option("--mutate", help="Also try mechanical mutants.")] = False,
    secrets: Annotated[int, Option(min=0, help="Also try this many other secrets.")] = 0,
    jobs: Jobs = None,
    device: Device = "auto",
    course: Folder = None,
) -> None:
    """Prove that the checks tell right answers from wrong ones. Exits with 1 on any finding."""
    with progress_bar(stderr) as progress:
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
