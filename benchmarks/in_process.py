"""A pytest plugin that runs the comparison suite the usual way, in the student's own process."""

import os
import pkgutil
import runpy
from collections.abc import Callable
from typing import Any

import pytest
import torch

ANSWER = runpy.run_path(os.environ["SUBMISSION"])
REFERENCES = dict(pair.split("=") for pair in os.environ["REFERENCES"].split())


@pytest.fixture
def compare(request: pytest.FixtureRequest) -> Callable[..., None]:
    name = request.node.get_closest_marker("task").args[0]

    def run(scenario: Callable[[Any], Any], **tolerance: Any) -> None:
        expected = scenario(pkgutil.resolve_name(REFERENCES[name]))
        torch.testing.assert_close(scenario(ANSWER[name]), expected, **tolerance)

    return run
