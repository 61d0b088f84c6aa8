"""The pytest plugin that gives a course's suites their fixtures: `pytest -p grader.judge.plugin`.

The `grader` command supplies the course and the submissions. Under plain pytest, the options do.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import pytest

from grader.course.model import Course
from grader.errors import GraderFault, InputError
from grader.judge.bench import Bench
from grader.judge.checks import SUITES, Check
from grader.judge.compare import Tolerance
from grader.judge.exam import Exam
from grader.judge.references import Scenario
from grader.options import RunOptions
from grader.run.process import StudentProcess
from grader.submission.files import read_submission

if TYPE_CHECKING:
    from grader.case import Case

COURSE = pytest.StashKey[Course]()
EXAM = pytest.StashKey[Exam]()
CHECK = pytest.StashKey[Check]()
_ON_ITS_OWN = pytest.StashKey[bool]()  # plain pytest, without the `grader` command


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("grader").addoption
    add("--submission", type=Path, help="what to check (default: solutions/, else exercises/)")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto", help="cuda requires a GPU")
    add("--trusted", action="store_true", help="allow hidden checks where there is no sandbox")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "task(name, weight=1): the task that a test checks")
    config.addinivalue_line("markers", "cpu_only: do not run the test again on a GPU")
    config.addinivalue_line("markers", "draw(kind): show a failure as an 'image' or a 'graph'")
    config.option.importmode = "importlib"  # both suites have a test_<module>.py
    patch = pytest.MonkeyPatch()
    patch.syspath_prepend(config.rootpath / "tests" / "public")  # for helpers that they share
    config.add_cleanup(patch.undo)


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "device" in metafunc.fixturenames and not metafunc.definition.get_closest_marker("cpu_only"):
        metafunc.parametrize("device", ["cpu", "cuda"])


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    suites = [(config.rootpath / "tests" / suite).resolve() for suite in SUITES]

    @cache
    def in_suites(file: str | Path) -> bool:
        return any(Path(file).resolve().is_relative_to(suite) for suite in suites)

    try:
        for item in [item for item in items if in_suites(item.path)]:
            if COURSE not in config.stash:
                config.stash[COURSE] = Course.find(config.rootpath)
            if check := Check.of(item, config.stash[COURSE]):
                item.stash[CHECK] = check
            else:
                items.remove(item)
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    # The student's process cannot import the suites, so their helpers must travel by value.
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, type(sys)) else None
        if file and "tests" in file and in_suites(file):
            config.add_cleanup(partial(sys.modules.pop, name))  # type: ignore[arg-type]
            if name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                config.add_cleanup(partial(cloudpickle.unregister_pickle_by_value, module))


def pytest_runtest_setup(item: pytest.Item) -> None:
    if CHECK not in item.stash:
        return
    if EXAM not in item.config.stash:
        try:
            item.config.stash[EXAM] = _exam_from_options(item.session)
            item.config.stash[_ON_ITS_OWN] = True
        except (InputError, GraderFault) as error:
            pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
    if _ON_ITS_OWN in item.config.stash:
        exam = item.config.stash[EXAM]
        exam.begin(exam.bench.runs_of(item.stash[CHECK])[0])
        item.user_properties.append(("device", exam.check.where))


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if _ON_ITS_OWN in config.stash and "cuda" not in config.stash[EXAM].bench.devices:
        terminalreporter.line("cuda: not run. The tests marked [cuda] used a simulated GPU.")


def _exam_from_options(session: pytest.Session) -> Exam:
    config, options = session.config, session.config.option
    course = config.stash[COURSE]
    checks = [item.stash[CHECK] for item in session.items if CHECK in item.stash]
    own = course.root / ("exercises" if course.is_handout else "solutions")
    work = read_submission((options.submission or own).resolve())
    if work.problem:
        raise InputError(work.problem)
    confine = bool(options.submission) and not options.trusted and any(c.hidden for c in checks)
    tasks = list(dict.fromkeys(check.task for check in checks))
    bench = Bench(course, RunOptions(options.device, confine=confine))
    config.add_cleanup(bench.close)
    runner = StudentProcess(bench.launcher)
    config.add_cleanup(runner.close)  # type: ignore[arg-type]
    return Exam(bench, runner, work.files, tasks)


@pytest.fixture
def device() -> str:
    """Where the check runs: "cpu", and again "cuda" unless the test is marked `cpu_only`."""
    return "cpu"


@pytest.fixture
def case(request: pytest.FixtureRequest, device: str) -> "Case":
    """Seeded inputs on the check's device."""
    from grader.case import Case

    exam = request.config.stash[EXAM]
    return Case(exam.references.seed(exam.check), device)


@pytest.fixture
def compare(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`compare(scenario)` passes if the student's observations match the reference's."""

    def run(scenario: Scenario, *, rtol: float | None = None, atol: float | None = None) -> None:
        request.config.stash[EXAM].compare(scenario, Tolerance(rtol, atol))

    return run


@pytest.fixture
def observe(request: pytest.FixtureRequest) -> Callable[[Scenario], Any]:
    """`observe(scenario)` gives the student's observations, for the test to assert on."""
    return request.config.stash[EXAM].observe
