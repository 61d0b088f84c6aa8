import pytest


@pytest.mark.task("log_softmax")
@pytest.mark.parametrize("dim", [0, 1])
def test_values(compare, case, dim):
    """Matches torch, also for large logits."""
    compare(lambda log_softmax: log_softmax(case.randn(4, 5) + 1000, dim))


@pytest.mark.task("cross_entropy")
def test_loss(compare, case):
    """Gives the mean loss of a batch."""
    compare(lambda cross_entropy: cross_entropy(case.randn(6, 3), case.randint(3, 6)))


@pytest.mark.task("cross_entropy")
def test_whole_batch(no_loops, case):
    """Handles the whole batch at once."""
    no_loops(lambda cross_entropy, n: cross_entropy(case.randn(n, 3), case.randint(3, n)))
