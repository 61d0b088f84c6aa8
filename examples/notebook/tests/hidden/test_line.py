import pytest


@pytest.mark.task("slope")
def test_slope(compare):
    """The slope is that of the best line."""
    compare(lambda slope: slope, atol=0.01)
