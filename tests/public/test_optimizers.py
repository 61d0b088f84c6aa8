import pytest

from support.optimizers import CLOSE, Trial, defaults_of, for_each

# Far from the defaults, under which many mistakes are too small to see.
SHARED = {"lr": 0.1, "eps": 0.05, "weight_decay": 0.2}
ADAM = {**SHARED, "betas": (0.8, 0.9)}
OPTIONS = {
    "SGD": {"lr": 0.1, "momentum": 0.8, "dampening": 0.3, "weight_decay": 0.2, "nesterov": False},
    "Adagrad": {**SHARED, "lr_decay": 0.3, "initial_accumulator_value": 0.4},
    "RMSprop": {**SHARED, "alpha": 0.8, "momentum": 0.6, "centered": True},
    "Adadelta": {**SHARED, "rho": 0.7},
    "Adam": {**ADAM, "amsgrad": True},
    "AdamW": {**ADAM, "amsgrad": True},
    "Adamax": ADAM,
}
OTHER_OPTIONS = {
    "SGD": {"lr": 0.1, "momentum": 0.8, "nesterov": True},
    "RMSprop": {**SHARED, "alpha": 0.8},
    "Adam": ADAM,
    "AdamW": ADAM,
}


@for_each({task: list(options) for task, options in OPTIONS.items()})
def test_defaults(compare, case, task, options):
    """Has torch's defaults, and takes torch's steps with them."""
    compare(defaults_of(case, options), atol=0)
    compare(Trial(case, task, {}).steps, **CLOSE)


@for_each(OPTIONS, OTHER_OPTIONS)
def test_steps(compare, case, task, options):
    """Follows the formula step by step, and skips a parameter while its gradient is None."""
    trial = Trial(case, task, options)
    compare(trial.steps, **CLOSE)
    compare(trial.missing_gradients, **CLOSE)


@for_each(OPTIONS)
def test_groups_and_resuming(compare, case, task, options):
    """Obeys each group's options and a changing learning rate, and resumes from a state_dict."""
    trial = Trial(case, task, options)
    compare(trial.groups, **CLOSE)
    compare(trial.resume, **CLOSE)


@for_each(OPTIONS)
def test_training_loop(compare, case, task, options):
    """Works with a closure, and with gradients that are overwritten in place or left alone."""
    trial = Trial(case, task, options)
    compare(trial.closure, **CLOSE)
    compare(trial.reused_gradients, **CLOSE)


@pytest.mark.task("SGD")
def test_nesterov_needs_plain_momentum(compare, case):
    """Rejects Nesterov momentum that has no momentum, or has dampening."""

    def scenario(SGD):
        def attempt(**options):
            return case.raised(lambda: SGD(case.parameters((3,)), nesterov=True, **options))

        return {
            "without momentum": attempt(),
            "with dampening": attempt(momentum=0.9, dampening=0.1),
            "with momentum alone": attempt(momentum=0.9),
        }

    compare(scenario)
