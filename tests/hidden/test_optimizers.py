import pytest

from support.optimizers import CLOSE, Trial, for_each, varied

SHARED = {"lr": 0.2, "eps": 0.02, "weight_decay": 0.3}
ADAM = {**SHARED, "betas": (0.6, 0.8)}
OPTIONS = {
    "SGD": {"lr": 0.2, "momentum": 0.7, "weight_decay": 0.3, "nesterov": True},
    "Adagrad": {**SHARED, "lr_decay": 0.2, "initial_accumulator_value": 0.7},
    "RMSprop": {**SHARED, "alpha": 0.9, "momentum": 0.5, "centered": True},
    "Adadelta": {**SHARED, "rho": 0.6},
    "Adam": {**ADAM, "amsgrad": True},
    "AdamW": {**ADAM, "amsgrad": True},
    "Adamax": ADAM,
}
# Without weight decay, an answer may be working on `.grad` itself rather than on a sum.
OTHER_OPTIONS = {
    "SGD": {"lr": 0.2, "momentum": 0.7, "dampening": 0.4},
    "Adagrad": {"lr": 0.3},
    "RMSprop": {"lr": 0.1, "alpha": 0.7, "momentum": 0.5},
    "Adadelta": {"rho": 0.0, "eps": 0.1},
    "Adam": {"lr": 0.3, "betas": (0.0, 0.7)},
    "AdamW": {"lr": 0.3, "betas": (0.0, 0.7), "weight_decay": 0.0},
    "Adamax": {"lr": 0.3, "betas": (0.0, 0.7)},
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


@for_each({"RMSprop": {"lr": 0.1, "alpha": 0.8, "eps": 0.02, "centered": True}})
def test_centered(compare, case, task, options):
    """Treats centering and momentum as separate options."""
    compare(Trial(case, task, varied(case, options)).reused_gradients, **CLOSE)


@pytest.mark.task("SGD")
def test_options_in_other_combinations(compare, case):
    """Gives each option its effect, and no other, whatever it is combined with."""
    for options in ({"dampening": 0.5, "weight_decay": 0.3}, {"momentum": 0.6, "nesterov": True}):
        trial = Trial(case, "SGD", varied(case, {"lr": 0.2, **options}))
        compare(trial.reused_gradients, **CLOSE)
