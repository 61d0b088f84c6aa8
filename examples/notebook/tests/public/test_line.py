import pytest


@pytest.mark.task("mse")
def test_loss(compare, case):
    """Matches torch's mean squared error."""
    compare(lambda mse: mse(case.randn(7), case.randn(7)))


@pytest.mark.task("slope")
def test_rises(run_cell):
    """The line rises."""
    run_cell("assert slope > 0")
