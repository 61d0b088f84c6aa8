"""The `grader` command: a thin layer over the functions that the package exports."""

import atexit
import gc
import os
import sys
from contextlib import nullcontext

import typer

from grader.cli import authors, instructors, students
from grader.cli.shared import stderr, workflow_commands
from grader.errors import GraderFault, InputError
from grader.reports import github
from grader.reports.terminal import say
from grader.run.launch import ONE_THREAD

app = typer.Typer(
    help="PyTorch exercises and their autograder.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for commands in (students, instructors, authors):
    app.add_typer(commands.app)


def main() -> None:
    os.environ.update(ONE_THREAD)  # the judge forks
    gc.set_threshold(100_000)  # or importing torch sets off one full collection after another
    atexit.register(gc.freeze)  # and so does leaving
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with github.commands_off(workflow_commands) if github.is_running() else nullcontext():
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
