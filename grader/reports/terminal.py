"""Feedback in the terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from grader.reports.text import MARKS, Role, attention, devices, explanation, inert, label, points
from grader.results import Result, TaskResult

_LOOKS: dict[Role, tuple[str, int]] = {  # style and indent
    "check": ("bold", 2),
    "cause": ("", 4),
    "code": ("cyan", 4),
    "output": ("dim", 4),
    "diagnosis": ("bold yellow", 2),
    "advice": ("yellow", 4),
}
_PLAIN_MARKS = str.maketrans("✓✗⧗⊘·", "+xT/-")
_MOST_ATTENTION = 10


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    """All text goes through here, so none of it is read as markup or as an escape sequence."""
    if not console.encoding.startswith("utf"):
        text = text.translate(_PLAIN_MARKS)
    line = Text(inert(text), style)
    if indent and console.is_terminal:
        console.print(Padding(line, (0, 0, 0, indent), expand=False))
    else:
        lines = line.split(allow_blank=True)
        console.print(Text("\n").join(Text(" " * indent) + part for part in lines), soft_wrap=True)


def show_result(console: Console, result: Result, folder: str = "") -> None:
    """`folder` is what to put before the submission's file names, so that editors can open them."""
    if result.problem:
        say(console, result.problem, "bold red")
    for module, group in groupby(result.tasks, lambda task: task.id.partition(".")[0]):
        tasks = list(group)
        if not any(task.location for task in tasks) and len(tasks) > 1:
            say(console, f"{MARKS['not_attempted']} {module}   no definitions were found", "dim")
            continue
        untouched = [task for task in tasks if _is_untouched(task)]
        for task in tasks:
            if task not in untouched or len(untouched) == 1:
                show_task(console, task, folder)
        if len(untouched) > 1:
            names = ", ".join(task.id.partition(".")[2] for task in untouched)
            say(console, f"{MARKS['not_attempted']} {module}   not attempted: {names}", "dim")
    for note in result.notes:
        say(console, f"Note: {note}", "yellow")
    passed = sum(task.status == "passed" for task in result.tasks)
    score = f"{points(result.score)}/{points(result.max_score)} points"
    summary = f"\n{score}, {passed} of {len(result.tasks)} tasks passed ({devices(result)})"
    say(console, summary, "bold green" if result.passed else "bold")
    if result.hidden_points:
        say(console, f"Hidden checks carry {points(result.hidden_points)} more points.")


def show_class(console: Console, results: Sequence[Result]) -> None:
    if not results:
        return
    mean = sum(result.score for result in results) / len(results)
    score = f"mean {points(mean)}/{points(results[0].max_score)}"
    say(console, f"Graded {len(results)} submissions, {score} ({devices(results[0])})", "bold")
    flagged = [(result.student, found) for result in results if (found := attention(result))]
    for student, found in flagged[:_MOST_ATTENTION]:
        say(console, f"{student}: {'; '.join(found[:2])}".replace("\n", " "), "yellow", 2)
    if len(flagged) > _MOST_ATTENTION:
        say(console, f"and {len(flagged) - _MOST_ATTENTION} more on the class page", "yellow", 2)


def _is_untouched(task: TaskResult) -> bool:
    return task.status == "not_attempted" and bool(task.location)


def show_task(console: Console, task: TaskResult, folder: str, *, offer_hint: bool = True) -> None:
    line = f"{MARKS[task.status]} {task.id}   {points(task.score)}/{points(task.max_score)}"
    if task.status == "passed":
        return say(console, line, "green")
    line += f"   {folder}{task.location}" * bool(task.location)
    line += f"   {label(task.status)}" * (task.status != "failed")
    say(console, line, "bold" if task.status == "not_attempted" else "bold red")
    if not _is_untouched(task):
        for role, text in explanation(task):
            say(console, text, *_LOOKS[role])
        if offer_hint and task.hints and task.location:
            say(console, f"grader hint {task.id}", "dim", 2)


def near(path: Path) -> str:
    """A path as short as it can be written from here."""
    path = path.resolve()
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


@contextmanager
def progress_bar(console: Console, doing: str) -> Iterator[Callable[[int, int], None]]:
    """Refreshed by hand, since a thread that draws would be caught midway when the judge forks."""
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total, refresh=True)
