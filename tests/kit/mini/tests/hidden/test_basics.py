import pytest

from support import descent


@pytest.mark.task("double")
@pytest.mark.parametrize("number", [7654321.0])
def test_hidden_source_marker(compare, case, number):
    """Doubles a large number."""
    compare(lambda double: double(case.tensor([number, case.rng.rand()])))


@pytest.mark.task("softmax", weight=3)
def test_large(compare, case):
    """Stays finite for large inputs."""
    compare(lambda softmax: softmax(1000 + case.randn(4, 2), 1))


@pytest.mark.task("softmax")
def test_other_axis(compare, case):
    """Works along any axis."""
    compare(lambda softmax: softmax(case.randn(4, 2), 0))


@pytest.mark.task("SGD")
def test_sgd(compare, case):
    """Tracks torch.optim.SGD at another rate."""
    compare(descent(case, 0.3))
