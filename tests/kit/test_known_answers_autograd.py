"""The autograd solutions give the figures of the classic first exercises."""

import numpy as np
import pytest
import torch

from solutions import autograd

AFTER_500_EPOCHS = pytest.approx((1.95761357, 5.08223998), abs=1e-8)
LEAST_SQUARES = (1.94426643, 5.10697899)


@pytest.fixture
def regression():
    """80 of 100 noisy points on the line 2 + 5x, and a random line to start from."""
    rng = np.random.RandomState(7)
    x = rng.rand(100, 1)
    y = 2 + 5 * x + 0.2 * rng.randn(100, 1)
    train = rng.permutation(100)[:80]
    a, b = np.random.RandomState(7).randn(2).tolist()
    return x[train], y[train], a, b


def test_gradients_of_a_line():
    assert autograd.line_gradients(1, 2, 3) == (2, 1, 1)


def test_gradient_of_a_mean():
    assert autograd.gradient_of_mean(torch.ones(2, 2)).tolist() == [[4.5, 4.5], [4.5, 4.5]]


def test_regression_in_numpy(regression):
    assert autograd.fit_line_numpy(*regression, lr=0.1, epochs=500) == AFTER_500_EPOCHS


def test_regression_with_autograd(regression):
    x, y, a, b = (torch.tensor(value, dtype=torch.float64) for value in regression)
    autograd.fit_line_autograd(x, y, a.requires_grad_(), b.requires_grad_(), lr=0.1, epochs=500)
    assert (a.item(), b.item()) == AFTER_500_EPOCHS


def test_regression_converges_to_least_squares(regression):
    line = autograd.fit_line_numpy(*regression, lr=0.1, epochs=5000)
    assert line == pytest.approx(LEAST_SQUARES, abs=1e-8)


def test_gradients_vanish_at_least_squares(regression):
    x, y, _, _ = regression
    assert autograd.regression_gradients(x, y, *LEAST_SQUARES) == pytest.approx((0, 0), abs=1e-7)
