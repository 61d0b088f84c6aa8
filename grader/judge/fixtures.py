"""The fixtures and marks of a course's suites, under the `grader` command and plain pytest."""

import inspect
import sys
import textwrap
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import pytest

from grader.course.layout import HIDDEN_PLAIN, RECORDED, SUITES, files_under
from grader.course.model import Course
from grader.errors import GraderFault, InputError
from grader.judge.checks import check_of
from grader.judge.compare import Tolerance
from grader.judge.compiled import Check
from grader.judge.lending import Lent
from grader.judge.running import CheckRun, Scenario
from grader.run.messages import CellCheck, SuiteCheck

if TYPE_CHECKING:
    from grader.case import Case

COURSE = pytest.StashKey[Course]()
CHECK = pytest.StashKey[Check]()  # of each item
RUN = pytest.StashKey[CheckRun]()  # of the test that is running
_ONCE = {"score", "no_loops", "run_cell", "run_test"}  # their tests run on the cpu alone


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "task(name, weight=1, points=): the task that a test checks")
    config.addinivalue_line("markers", "cpu_only: do not run the test again on a GPU")
    config.addinivalue_line("markers", "draw(kind): show a failure as an 'image' or a 'graph'")
    config.option.importmode = "importlib"  # both suites have a test_<module>.py
    patch = pytest.MonkeyPatch()
    patch.syspath_prepend(config.rootpath / "tests" / "public")  # for helpers that they share
    config.add_cleanup(patch.undo)


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    is_once = metafunc.definition.get_closest_marker("cpu_only") or _ONCE & {*metafunc.fixturenames}
    if "device" in metafunc.fixturenames and not is_once:
        metafunc.parametrize("device", ["cpu", "cuda"])


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """The files of plain checks import the student's code, and so are not for the judge."""
    others = (HIDDEN_PLAIN, RECORDED, "solutions", "exercises")
    return any(collection_path == config.rootpath / folder for folder in others) or None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    suites = [(config.rootpath / "tests" / suite).resolve() for suite in SUITES]

    @cache
    def in_suites(file: str | Path) -> bool:
        return any(Path(file).resolve().is_relative_to(suite) for suite in suites)

    try:
        for item in [item for item in items if in_suites(item.path)]:
            if COURSE not in config.stash:
                config.stash[COURSE] = Course.find(config.rootpath)
            if check := check_of(item, config.stash[COURSE]):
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


@pytest.fixture
def device() -> str:
    """Say where the check runs: "cpu", and again "cuda" unless the test is marked `cpu_only`."""
    return "cpu"


@pytest.fixture
def case(request: pytest.FixtureRequest, device: str) -> "Case":
    """Give seeded inputs on the check's device."""
    from grader.case import Case

    return Case(request.config.stash[RUN].check.seed, device)


@pytest.fixture
def compare(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`compare(scenario)` passes if the student's observations match the reference's."""

    def run(scenario: Scenario, *, rtol: float | None = None, atol: float | None = None) -> None:
        caller = getattr(inspect.currentframe(), "f_back", None)
        tolerance = Tolerance(*(None if given is None else float(given) for given in (rtol, atol)))
        request.config.stash[RUN].compare(scenario, tolerance, caller.f_lineno if caller else 0)

    return run


@pytest.fixture
def observe(request: pytest.FixtureRequest) -> Callable[[Scenario], Any]:
    """`observe(scenario)` gives the student's observations, for the test to assert on."""
    return request.config.stash[RUN].observe


@pytest.fixture
def no_loops(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`no_loops(scenario)` compares `scenario(implementation, n)`, and fails if it loops over n."""

    def run(scenario: Callable[[Any, int], Any], *, sizes: tuple[int, int] = (64, 1024)) -> None:
        check, caller = request.config.stash[RUN], getattr(inspect.currentframe(), "f_back", None)
        line = caller.f_lineno if caller else 0
        check.compare(lambda subject: scenario(subject, sizes[0]), Tolerance(), line)
        check.refuse_loops(scenario, sizes)

    return run


@pytest.fixture
def score(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`score(value, name=, zero=, full=)` earns a share of the points, and records a metric."""

    def run(value: float, *, name: str = "score", zero: float = 0, full: float = 1) -> None:
        request.config.stash[RUN].score(float(value), name, float(zero), float(full))

    return run


@pytest.fixture
def lend(request: pytest.FixtureRequest) -> Callable[[str], Lent]:
    """`lend(name)` gives a file beside the test, which inside a scenario is the path of a copy."""

    def run(name: str) -> Lent:
        file, tests = (request.path.parent / name).resolve(), request.config.rootpath / "tests"
        if not request.config.stash[RUN].check.hidden and file.is_relative_to(tests / "hidden"):
            raise GraderFault(f"A public check cannot lend {name}, which is hidden.")
        return Lent(file)

    return run


@pytest.fixture
def run_test(request: pytest.FixtureRequest) -> Callable[[str], None]:
    """`run_test("tests/test_a.py::test_b")` runs that test on the student's files."""

    def run(test: str) -> None:
        check, folder = request.config.stash[RUN], request.config.rootpath / HIDDEN_PLAIN
        check.run_plain(SuiteCheck(test, files_under(folder) if check.check.hidden else {}))

    return run


@pytest.fixture
def run_cell(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`run_cell(code)` runs a test's cell among the variables of the student's notebook."""

    def run(code: str, *, given: str = "", at: str = "", seed: Any = None, **outputs: str) -> None:
        check = request.config.stash[RUN]
        code, title = textwrap.dedent(code), check.implementation.task.title
        marks = (at, code, title) if at else (title,)
        report = check.run_plain(CellCheck(code, textwrap.dedent(given), marks, seed))
        if outputs.keys() - {"shows", "prints"}:
            raise GraderFault("`run_cell` can expect what a cell `shows`, and what it `prints`.")
        for kind, expected in outputs.items():
            if (got := report.get(kind, "")).split() != expected.split():
                source = code.strip().rpartition("\n")[2]
                raise AssertionError(f"{source}\n{kind}: {got[:800]}\nexpected: {expected[:800]}")

    return run
