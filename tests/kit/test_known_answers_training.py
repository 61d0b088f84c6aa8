"""The training solutions reproduce the well-known figures of the thermometer problem."""

import pytest
import torch

from solutions import training

T_C = torch.tensor([0.5, 14.0, 15.0, 28.0, 11.0, 8.0, 3.0, -4.0, 6.0, 13.0, 21.0])
T_U = torch.tensor([35.7, 55.9, 58.2, 81.9, 56.3, 48.9, 33.9, 21.8, 48.4, 60.4, 68.4])


def by_hand(t_u, lr, epochs):
    params, losses = training.fit_by_hand(torch.tensor([1.0, 0.0]), t_u, T_C, lr, epochs)
    return params.tolist(), losses


def with_sgd(t_u, lr, epochs):
    params = torch.tensor([1.0, 0.0], requires_grad=True)
    losses = training.fit_with_optimizer(params, t_u, T_C, torch.optim.SGD([params], lr), epochs)
    return params.tolist(), losses


def test_gradient_at_the_start():
    gradient = training.thermometer_gradient(torch.tensor([1.0, 0.0]), T_U, T_C)
    assert gradient.tolist() == pytest.approx([4517.2969, 82.6000], rel=1e-6)


@pytest.mark.parametrize("fit", [by_hand, with_sgd])
def test_one_step(fit):
    params, _ = fit(T_U, lr=1e-5, epochs=1)
    assert params == pytest.approx([0.95483, -0.000826], rel=1e-5)


@pytest.mark.parametrize("fit", [by_hand, with_sgd])
def test_convergence_on_scaled_readings(fit):
    params, losses = fit(0.1 * T_U, lr=1e-2, epochs=5000)
    assert [losses[499], losses[4999]] == pytest.approx([7.8601, 2.9276], abs=1e-4)
    assert params == pytest.approx([5.3671, -17.3012], abs=1e-4)
