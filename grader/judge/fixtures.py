"""The fixtures and marks of a course's suites, under the `grader` command and plain pytest."""

import inspect
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cloudpickle
import pytest

from grader.course.model import SUITES, Course
from grader.errors import InputError
from grader.judge.checks import check_of
from grader.judge.compare import Tolerance
from grader.judge.compiled import Check
from grader.judge.running import CheckRun, Scenario

if TYPE_CHECKING:
    from grader.case import Case

COURSE = pytest.StashKey[Course]()
CHECK = pytest.StashKey[Check]()  # of each item
RUN = pytest.StashKey[CheckRun]()  # of the test that is running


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
