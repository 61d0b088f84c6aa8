import pytest

from support.optimizers import CLOSE, LBFGS_CLOSE, Trial, bowls, defaults_of, for_each, regression

# Far from the defaults, under which many mistakes are too small to see.
ADAM = {"lr": 0.1, "betas": (0.8, 0.9), "eps": 0.05}
OPTIONS = {
    "NAdam": {**ADAM, "weight_decay": 0.2, "momentum_decay": 2.0, "decoupled_weight_decay": True},
    "RAdam": {**ADAM, "weight_decay": 0.2, "decoupled_weight_decay": True},
    "Rprop": {"lr": 0.1, "etas": (0.4, 1.5), "step_sizes": (0.03, 0.2)},
    "ASGD": {"lr": 0.1, "lambd": 0.5, "alpha": 0.6, "t0": 2, "weight_decay": 0.2},
    "SparseAdam": ADAM,
}
OTHER_OPTIONS = {"NAdam": {**ADAM, "weight_decay": 0.2}, "RAdam": {**ADAM, "weight_decay": 0.2}}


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


@pytest.mark.task("SparseAdam")
def test_dense_gradient(compare, case):
    """Raises RuntimeError for a dense gradient, but not for a sparse one."""

    def scenario(SparseAdam):
        (p,) = case.parameters((3, 2))
        optimizer = SparseAdam([p])
        for layout, grad in (("sparse", case.randn(3, 2).to_sparse()), ("dense", case.randn(3, 2))):
            p.grad = grad
            yield f"a {layout} gradient", case.raised(optimizer.step)

    compare(scenario)


@pytest.mark.task("LBFGS")
def test_lbfgs_constructor(compare, case):
    """Has torch's defaults, and rejects a second parameter group."""

    def two_groups(LBFGS):
        groups = [{"params": [p]} for p in case.parameters((3,), (2,))]
        return {"two groups": case.raised(lambda: LBFGS(groups))}

    names = ["lr", "max_iter", "max_eval", "tolerance_grad", "tolerance_change", "history_size"]
    compare(defaults_of(case, names), atol=0)
    compare(two_groups)


@pytest.mark.task("LBFGS", weight=2)
@pytest.mark.parametrize(
    "options", [{"max_iter": 1}, {"lr": 0.5, "max_iter": 4, "history_size": 3}]
)
def test_lbfgs_steps(compare, case, options):
    """Takes torch's path through a regression problem, and keeps its history between steps."""
    compare(regression(case, options), **LBFGS_CLOSE)


@pytest.mark.task("LBFGS")
def test_lbfgs_special_cases(compare, case):
    """Stops when it should, and does not learn from a loss that curves downwards."""
    table = {
        "with the defaults": (3, 1, {}),
        "with tolerance_grad=0.1": (1, 1, {"lr": 0.3, "tolerance_grad": 0.1}),
        "with tolerance_change=0.001": (0.01, 10, {"lr": 0.3, "tolerance_change": 1e-3}),
        "with max_eval=3": (1, 1, {"lr": 0.3, "max_eval": 3}),
        "on a hilltop": (-0.5, 1, {"max_iter": 4}),
    }
    compare(bowls(case, table), **LBFGS_CLOSE)
