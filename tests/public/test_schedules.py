import math

import pytest
import torch
from torch import nn

from support.schedules import (
    ROUNDED_SHARE,
    clipped,
    network,
    redrawn,
    saved,
    sgd,
    stepped,
    with_gradients,
)

STEP, LINEAR, COSINE = map(pytest.mark.task, ["StepLR", "LinearLR", "CosineAnnealingLR"])


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("base_rates", "options"),
    [
        pytest.param([1.0], {"step_size": 3}, marks=STEP),
        pytest.param([1.0, 0.4], {"step_size": 2, "gamma": 0.5}, marks=STEP),
        pytest.param([0.6], {}, marks=LINEAR),
        pytest.param(
            [1.0, 0.4], {"start_factor": 0.2, "end_factor": 0.8, "total_iters": 3}, marks=LINEAR
        ),
        pytest.param([1.0], {"T_max": 7}, marks=COSINE),
        pytest.param([1.0, 0.4], {"T_max": 4, "eta_min": 0.1}, marks=COSINE),
    ],
)
def test_schedule(compare, case, base_rates, options):
    """Each group's learning rate matches torch's, at the start and for seven steps."""

    def scenario(Scheduler):
        optimizer = sgd(case, *base_rates)
        yield from stepped(optimizer, Scheduler(optimizer, **options), 7)

    compare(scenario)


@pytest.mark.task("clip_grad_norm_")
@pytest.mark.parametrize(
    "options", [{"max_norm": 1.0}, {"max_norm": 100.0}, {"max_norm": 0.5, "norm_type": math.inf}]
)
def test_clipping(compare, case, options):
    """Gradients are scaled down together if they are too long, and their norm is returned."""
    compare(lambda clip: clipped(clip, with_gradients(case, (2, 3), (4,)), **options))


@pytest.mark.task("clip_grad_norm_")
def test_clipping_a_generator(compare, case):
    """The parameters may come from a generator, and one of them may have no gradient."""

    def scenario(clip):
        parameters = with_gradients(case, (2, 3), (4,)) + case.parameters((2,))
        return clipped(clip, parameters, passed_as=iter, max_norm=1.0)

    compare(scenario)


@pytest.mark.task("AveragedModel")
def test_averaging(compare, case):
    """After each update, the copy holds the mean of the snapshots, and the model is unchanged."""

    def scenario(AveragedModel):
        model = network(case, nn.Linear(3, 2))
        averaged = AveragedModel(model)
        yield "state at the start", saved(averaged)
        for update in (1, 2, 3):
            averaged.update_parameters(redrawn(case, model))
            yield f"update {update}", {"average": saved(averaged), "model": model.state_dict()}

    compare(scenario, **ROUNDED_SHARE)


@pytest.mark.task("AveragedModel")
def test_averaging_with_buffers(compare, case):
    """BatchNorm's statistics are copied rather than averaged, and the copy makes predictions."""

    def scenario(AveragedModel):
        model = network(case, nn.Linear(3, 2), nn.BatchNorm1d(2))
        averaged = AveragedModel(model)
        for update in (1, 2):
            redrawn(case, model)(case.randn(5, 3))
            averaged.update_parameters(model)
            yield f"update {update}", saved(averaged)
        with torch.no_grad():
            yield "prediction", averaged.eval()(case.randn(4, 3))

    compare(scenario, **ROUNDED_SHARE)
