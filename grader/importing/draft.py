"""A course as an importer has understood it, and the files that it becomes."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import PurePosixPath

import tomli_w

from grader.course.layout import HIDDEN_PLAIN
from grader.submission.documents import QUESTION, is_document, parts_of


@dataclass
class DraftCheck:
    name: str
    description: str
    hidden: bool
    points: float
    calls: list[str]  # of `run_cell` or of `run_test`, as source
    skipped: str = ""  # why it does not count


@dataclass
class DraftTask:
    file: str
    label: str
    name: str  # what it defines
    checks: list[DraftCheck] = field(default_factory=list)
    seconds: int = 0

    @property
    def points(self) -> float:
        return round(sum(check.points for check in self.checks if not check.skipped), 2)


@dataclass
class Draft:
    title: str
    files: dict[str, bytes] = field(default_factory=dict)  # for `solutions/`
    hidden_files: dict[str, bytes] = field(default_factory=dict)
    tasks: list[DraftTask] = field(default_factory=list)
    given: list[str] = field(default_factory=list)
    locked: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the instructor

    @property
    def has_questions(self) -> bool:
        parts = (p for n, data in self.files.items() if is_document(n) for p in parts_of(n, data))
        return any(QUESTION.search(part.text) for part in parts)

    def course_files(self) -> dict[str, bytes]:
        files = {f"solutions/{name}": data for name, data in self.files.items()}
        files |= {f"{HIDDEN_PLAIN}/{name}": data for name, data in self.hidden_files.items()}
        tasks, suites = [task for task in self.tasks if task.points], defaultdict(list)
        for task in tasks:
            for check in task.checks:
                suite = "hidden" if check.hidden else "public"
                file = f"tests/{suite}/test_{PurePosixPath(task.file).stem}.py"
                suites[file].append(_test(task, check))
        files |= {
            f: "\n\n\n".join(["import pytest", *tests]).encode() + b"\n"
            for f, tests in suites.items()
        }
        return files | {"pyproject.toml": self._settings(tasks).encode()}

    def _settings(self, tasks: list[DraftTask]) -> str:
        own = {"title": self.title, "given": self.given, "locked": self.locked}
        project = {"name": identifier(self.title).strip("_") or "course", "version": "1"}
        tables = [
            tomli_w.dumps({"project": project | {"dependencies": self.requirements}}),
            tomli_w.dumps(
                {"tool": {"grader": {key: value for key, value in own.items() if value}}}
            ),
        ]
        for file in dict.fromkeys(task.file for task in tasks):
            lines = (_line(task) for task in tasks if task.file == file)
            tables.append(
                tomli_w.dumps({"tool": {"grader": {"tasks": {file: {}}}}}) + "".join(lines)
            )
        return "\n".join(tables)


def identifier(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII)


def unique(label: str, taken: Collection[str]) -> str:
    label = label if re.fullmatch(r"[\w-]+", label, re.ASCII) else identifier(label)
    labels = chain([label], (f"{label}_{number}" for number in count(2)))
    return next(candidate for candidate in labels if candidate not in taken)


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")


def literal(code: str) -> str:
    """Write code as a string that reads as it was written, indented to stand in a test."""
    lines = code.strip("\n").split("\n")
    if (
        "'''" in code
        or re.search(r"(?m)^[ \t]+$|\\$|\t", code)
        or all(line[:1] in " " for line in lines)
    ):
        return repr(code)
    body = "".join(f"        {line}\n" if line else "\n" for line in lines)
    prefix = "r" if "\\" in code else ""
    return f"{prefix}'''\n{body}        '''"


def _line(task: DraftTask) -> str:
    fields: dict[str, object] = {"points": task.points}
    fields |= {"name": task.name} if task.name != task.label else {}
    fields |= {"seconds": task.seconds} if task.seconds else {}
    key = tomli_w.dumps({task.label: 0}).removesuffix(" = 0\n")
    return f"{key} = {{ {', '.join(tomli_w.dumps(fields).splitlines())} }}\n"


def _test(task: DraftTask, check: DraftCheck) -> str:
    skip = [f"@pytest.mark.skip(reason={check.skipped!r})"] if check.skipped else []
    summary = " ".join(check.description.replace("\\", "/").replace('"', "'").split())
    return "\n".join(
        [
            *skip,
            f'@pytest.mark.task("{task.label}", points={check.points!r})',
            f"def test_{check.name}({check.calls[0].partition('(')[0]}):",
            f'    """{summary}"""',
            *(f"    {call}" for call in check.calls),
        ]
    )
