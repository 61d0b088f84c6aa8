import pytest


@pytest.mark.cpu_only
@pytest.mark.task("uniform")
def test_spread(observe):
    """Is spread evenly."""
    numbers = observe(lambda uniform: uniform(4000))
    assert numbers.shape == (4000,)
    assert (numbers.sort().values - numbers.new_tensor(range(4000)) / 4000).abs().max() < 0.05, (
        "The numbers are not uniform."
    )
