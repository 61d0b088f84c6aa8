"""`grader.check` inside Jupyter or Colab, on the cells that have been run.

Those cells are judged as a handed-in notebook is, so the two cannot disagree, and an endless loop
or a crash leaves the kernel as it was.
"""

import atexit
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import asdict

from grader.course.model import Course, Device, Task
from grader.judge.bench import Bench
from grader.judge.judge import judged_on
from grader.options import RunOptions
from grader.reports.pages import inline_feedback
from grader.results import Result
from grader.submission.files import Submission
from grader.submission.program import Program, Source

_benches: dict[tuple[Path, Device], Bench] = {}  # kept warm from one check to the next


class Shown(Result, frozen=True):
    def _ipython_display_(self) -> None:
        """Its feedback is already under the cell."""


def in_notebook() -> bool:
    return _shell() is not None


def check(course: Course, tasks: Sequence[Task], device: Device) -> Result:
    from IPython.display import display

    key, work = (course.root, device), Submission(_files(course, tasks))
    bench = _benches.pop(key, None)
    if not bench or bench.course != course:
        bench = Bench(course, RunOptions(device))
        atexit.register(bench.close)
    result = judged_on(bench, tasks, lambda judge: judge.grade("notebook", work))
    bench.references.scripts.clear()  # the next check collects the suites anew
    _benches[key] = bench  # not after an interrupt, which may leave it in mid-conversation
    plain = "\n".join(f"{task.id}: {task.status}" for task in result.tasks)
    display({"text/html": inline_feedback(result), "text/plain": plain}, raw=True)
    return Shown(**asdict(result))


def _shell() -> Any:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def _files(course: Course, tasks: Sequence[Task]) -> dict[str, Source]:
    """The cells, unless a definition came from a file by `%run` or `import`, and their helpers."""
    shell, files = _shell(), dict[str, Source]()
    for file in Path.cwd().glob("*.py"):
        if file.stem in sys.modules and file.stem not in course.names:
            files[file.name] = file.read_text("utf-8-sig", "replace")
    cells = shell.history_manager.input_hist_raw[1:]
    history = Program("", cells)
    for task in tasks:  # what was deleted, or never came to be, is not live
        written = None if task.name in shell.user_ns else history.definition(task.name)
        if written and not written.error:
            cells = [*cells, f"def {task.name}(): raise NotImplementedError"]
    for task in tasks:
        if file_of_own := _file_of(shell.user_ns.get(task.name), course):
            files[f"{task.module}.py"] = file_of_own.read_text("utf-8-sig", "replace")
        else:
            files[f"{task.module}.ipynb"] = cells
    return files


def _file_of(definition: object, course: Course) -> Path | None:
    members = vars(definition).values() if isinstance(definition, type) else [definition]
    for function in filter(inspect.isfunction, members):
        file = Path(inspect.unwrap(function).__code__.co_filename).resolve()
        own = file.parent == Path.cwd() or file.parent.parent == course.root
        if own and file.is_file():
            return file
    return None
