import pytest


@pytest.mark.task("most_confident")
def test_example(run_test):
    """Puts the sharpest row first."""
    run_test("tests/test_metrics.py::test_the_sharpest_row_comes_first")
