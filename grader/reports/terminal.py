"""Feedback in the terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from grader.reports.text import MARKS, attention, devices, heading, inert, label, points
from grader.results import Result, TaskResult

_MOST_FAILURES = 3
_MOST_OUTPUT_LINES = 8
_MOST_ATTENTION = 10


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    """All text goes through here, so none of it is read as markup or as an escape sequence."""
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
        untouched = [task for task in tasks if _is_untouched(task)]
        for task in tasks:
            if task not in untouched or len(untouched) == 1:
                _show_task(console, task, folder)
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


def _show_task(console: Console, task: TaskResult, folder: str) -> None:
    line = f"{MARKS[task.status]} {task.id}   {points(task.score)}/{points(task.max_score)}"
    if task.status == "passed":
        return say(console, line, "green")
    line += f"   {folder}{task.location}" * bool(task.location)
    line += f"   {label(task.status)}" * (task.status != "failed")
    say(console, line, "dim" if task.status == "not_attempted" else "bold red")
    if not _is_untouched(task):
        for text, style, indent in _explanation(task):
            say(console, text, style, indent)


def _explanation(task: TaskResult) -> Iterator[tuple[str, str, int]]:
    for check in task.failures[:_MOST_FAILURES]:
        assert check.failure
        if task.location:
            yield heading(check) + " [hidden]" * check.hidden, "bold", 2
        advice = "" if task.diagnosis else check.failure.advice
        yield f"{check.failure.cause} {advice}".strip(), "", 4
        yield from ((frame, "cyan", 4) for frame in check.failure.trace)
        yield from (
            (line, "", 4) for line in check.failure.detail.splitlines()[:_MOST_OUTPUT_LINES]
        )
        printed = check.output.splitlines()
        yield from ((f"printed: {line[:200]}", "dim", 4) for line in printed[:_MOST_OUTPUT_LINES])
    if task.diagnosis:
        yield f"Your results match a known mistake: {task.diagnosis.name}.", "bold yellow", 2
        yield task.diagnosis.says, "yellow", 4
