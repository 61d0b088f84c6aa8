import pytest
import torch

from support.optimizers import CLOSE, LBFGS_CLOSE, Trial, bowls, for_each, regression, varied

ADAM = {"lr": 0.2, "betas": (0.7, 0.99), "eps": 0.02}
OPTIONS = {
    "NAdam": {**ADAM, "weight_decay": 0.3, "momentum_decay": 3.0, "decoupled_weight_decay": True},
    "RAdam": {**ADAM, "weight_decay": 0.3, "decoupled_weight_decay": True},
    "Rprop": {"lr": 0.2, "etas": (0.6, 1.7), "step_sizes": (0.09, 0.5)},
    "ASGD": {"lr": 0.2, "lambd": 0.4, "alpha": 0.9, "t0": 1.5, "weight_decay": 0.3},
    "SparseAdam": ADAM,
}
OTHER_OPTIONS = {
    "NAdam": {"lr": 0.3, "betas": (0.5, 0.7)},
    "RAdam": {"lr": 0.3, "betas": (0.0, 0.6)},  # rho never reaches 5
    "Rprop": {"lr": 0.9, "step_sizes": (0.1, 0.4)},  # even the first step is clamped
    "ASGD": {"lr": 0.3, "lambd": 0.2, "t0": 0},
    "SparseAdam": {"lr": 0.3, "betas": (0.0, 0.7)},
}


@for_each(OPTIONS, OTHER_OPTIONS)
def test_reused_gradients(compare, case, task, options):
    """Neither changes a gradient nor relies on it after the step."""
    compare(Trial(case, task, varied(case, options)).reused_gradients, **CLOSE)


@for_each(OPTIONS)
def test_missing_gradients(compare, case, task, options):
    """Leaves a parameter and its state alone while its gradient is None."""
    compare(Trial(case, task, varied(case, options)).missing_gradients, **CLOSE)


@for_each(OPTIONS)
def test_groups(compare, case, task, options):
    """Works with parameter groups and a learning-rate scheduler."""
    compare(Trial(case, task, varied(case, options)).groups, **CLOSE)


@for_each(OPTIONS)
def test_closure_and_resuming(compare, case, task, options):
    """Trains through a closure, and carries on from a state_dict in a new optimizer."""
    trial = Trial(case, task, varied(case, options))
    compare(trial.closure, **CLOSE)
    compare(trial.resume, **CLOSE)


@for_each(OPTIONS)
def test_odd_parameters(compare, case, task, options):
    """Handles parameters of any shape and dtype, and gives its state their dtype."""
    compare(Trial(case, task, varied(case, options)).odd_parameters, rtol=1e-4, atol=1e-5)


@pytest.mark.task("LBFGS")
@pytest.mark.parametrize("resume", [False, True])
def test_lbfgs_history(compare, case, resume):
    """Keeps the right history from step to step, also through a state_dict."""
    options = {"lr": 0.5, "max_iter": 5, "history_size": int(case.rng.randint(2, 5))}
    compare(regression(case, varied(case, options), resume=resume), **LBFGS_CLOSE)


@pytest.mark.task("LBFGS")
def test_lbfgs_float32(compare, case):
    """Works in the parameters' dtype."""
    options = varied(case, {"lr": 0.4, "max_iter": 1, "history_size": 1})
    compare(regression(case, options, dtype=torch.float32), rtol=1e-3, atol=1e-4)


@pytest.mark.task("LBFGS")
def test_lbfgs_stopping(compare, case):
    """Obeys each of the rules for stopping."""
    table = {
        "flat from the start": (1, 0.1, {"tolerance_grad": 0.12}),
        "small gradient": (1, 1, {"lr": 0.2, "tolerance_grad": 0.2}),
        "small slope": (1, 0.05, {"lr": 0.3, "tolerance_change": 1e-2}),
        "small move": (1e4, -1, {"lr": 0.3, "tolerance_change": 1e-2}),
        "small change of loss": (0.01, 10, {"lr": 0.2, "tolerance_change": 2e-3}),
        "one evaluation": (1, 1, {"lr": 0.3, "max_eval": 1}),
        "few evaluations": (1, 1, {"lr": 0.3, "max_eval": 4}),
        "few iterations": (1, 1, {"lr": 0.3, "max_iter": 3}),
    }
    compare(bowls(case, varied(case, table)), **LBFGS_CLOSE)


@pytest.mark.task("LBFGS")
def test_lbfgs_curvature(compare, case):
    """Learns only from enough curvature, and carries on when the loss rises."""
    exact = {"max_iter": 1, "tolerance_change": 0}
    table = {
        "hilltop": (-0.4, 0.1, {"max_iter": 4}),
        "overshooting": (1, 1, {"lr": 2.4, "max_iter": 4}),
        "y.s just below the threshold": (0.5, 1.7e-5, exact),
        "y.s just above the threshold": (0.5, 2.3e-5, exact),
    }
    compare(bowls(case, varied(case, table)), **LBFGS_CLOSE)
