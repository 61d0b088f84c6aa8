"""The workload is fixed, torch's seeds and tolerances included, so that graders can be compared."""

import pytest
from workload import CASES, SCENARIOS, TOLERANCE, seeded


@pytest.mark.parametrize("i", CASES)
@pytest.mark.parametrize("task", [pytest.param(t, marks=pytest.mark.task(t)) for t in SCENARIOS])
def test_matches_torch(compare, task, i):
    """Gives what torch's own version gives."""
    compare(seeded(SCENARIOS[task], i), **TOLERANCE)
