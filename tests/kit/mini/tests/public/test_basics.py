import pytest

from support import descent


@pytest.mark.task("double")
@pytest.mark.parametrize("size", [3, 4])
def test_double(compare, case, size):
    """Doubles a matrix."""
    compare(lambda double: double(case.randn(3, size, requires_grad=size == 4)))


@pytest.mark.task("softmax")
def test_softmax(compare, case):
    """Matches torch.softmax."""
    compare(lambda softmax: softmax(case.randn(3, 5), 1))


@pytest.mark.task("SGD")
def test_sgd(compare, case):
    """Tracks torch.optim.SGD."""
    compare(descent(case, 0.1))
