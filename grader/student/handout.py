"""`grader init`: the folder that a class receives.

It is put together from what is safe, and so holds no solution, hidden suite, mistake or secret.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from grader.course.assignments import Assignment
from grader.course.exercises import exercise_files
from grader.course.model import TASK_LIST, Course, Device, Settings, Task, module_of, read_task_list
from grader.course.packaging import engine_files, files_under
from grader.errors import InputError
from grader.generated import GeneratedFiles, State, write_whole
from grader.judge.judge import Judge, judged
from grader.judge.recording import Observed, Recording
from grader.options import RunOptions
from grader.progress import Progress, counted, silent
from grader.reports.pages import render

_FROM_TEMPLATES = {
    "README.md": "README.md.j2",
    ".github/workflows/check.yml": "github.yml",
    ".gitlab-ci.yml": "gitlab.yml",
    ".gitignore": "gitignore",
}


@dataclass(frozen=True)
class Handout:
    tasks: list[Task]
    files: dict[str, State]  # for a "diverged" file, the new version is under `updates/`


def init(
    folder: str | Path,
    *,
    only: Sequence[str] = (),
    course: str | Path | None = None,
    device: Device = "auto",
    progress: Progress = silent,
) -> Handout:
    """Write a handout, or add to one and bring it up to date. No edited file is overwritten."""
    found, folder = Course.find(course), Path(folder).resolve()
    found.need_solutions("Handouts")
    if (folder / "solutions").exists() or (folder / "tests" / "hidden").exists():
        raise InputError(f"{folder} holds solutions or hidden checks. Choose another folder.")
    earlier = read_task_list(folder) if (folder / TASK_LIST).exists() else []
    chosen = {task.id for task in (*found.select(only), *earlier)}
    tasks = [task for task in found.tasks.values() if task.id in chosen]
    files = judged(found, tasks, RunOptions(device, simulate=True), lambda j: _record(j, progress))
    files |= {f"exercises/{name}": data for name, data in exercise_files(found, tasks).items()}
    files |= engine_files(_settings(found, tasks)) | _public_suites(found, tasks)
    files[TASK_LIST.as_posix()] = msgspec.json.format(msgspec.json.encode(tasks))
    for name, template in _FROM_TEMPLATES.items():
        text = render(f"handout/{template}", title=found.settings.title, first=tasks[0])
        files[name] = text.encode()
    for name in [*files, *(f"updates/{name}" for name in files)]:
        if not (folder / name).resolve().is_relative_to(folder):
            raise InputError(
                f"{folder / name} leads out of the folder through a link. Remove that."
            )
    states = GeneratedFiles(folder).update(files)
    for name, state in states.items():
        if state == "diverged" and name in files:
            write_whole(folder / "updates" / name, files[name])
    return Handout(tasks, states)


def _record(judge: Judge, progress: Progress) -> dict[str, bytes]:
    modules = list(dict.fromkeys(task.module for task in judge.tasks))

    def record(module: str) -> tuple[str, bytes]:
        tasks = [task for task in judge.tasks if task.module == module]
        scripts = [item for task in tasks for item in judge.suite.rehearse(task).scripts.items()]
        public = {c.id for task in tasks for c in judge.suite.checks(task) if not c.hidden}
        recording = Recording(
            worth={
                t.id: {c: str(w) for c, w in judge.worth(t).items() if c in public} for t in tasks
            },
            expected={
                (*key, n): [Observed(o.encoded, o.changed, o.looked_for_gpu) for o in made.accepted]
                for key, script in scripts
                for n, made in enumerate(script.comparisons)
            },
            simulated=[check for (check, where), _ in scripts if where == "simulated"],
            mistakes={
                t.id: [known for known in judge.known_mistakes(t) if known[1]] for t in tasks
            },
        )
        return Recording.file(module).as_posix(), recording.pack()

    return dict(counted(judge.in_parallel(record, modules), len(modules), "Recording", progress))


def _public_suites(course: Course, tasks: Sequence[Task]) -> dict[str, bytes]:
    modules, files = {task.module for task in tasks}, files_under(course.root, "tests/public")
    later = [f for f in files if Path(f).match("test_*.py") and module_of(Path(f)) not in modules]
    return {name: data for name, data in files.items() if name not in later}


def _settings(course: Course, tasks: Sequence[Task]) -> Settings:
    """With only the assignments that have been handed out, each as a list of tasks."""
    assignments = {}
    for name in course.settings.assignments:
        if present := tuple(task.id for task in course.select([name]) if task in tasks):
            assignments[name] = Assignment(present)
    return replace(course.settings, modules=(), assignments=assignments)
