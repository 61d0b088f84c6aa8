import copy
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


def step_options(rng):
    return {"step_size": int(rng.randint(3, 6)), "gamma": rng.uniform(0.5, 0.9)}


def linear_options(rng):
    start, end = rng.uniform(0.05, 0.3), rng.uniform(0.6, 0.9)
    return {"start_factor": start, "end_factor": end, "total_iters": int(rng.randint(6, 10))}


def cosine_options(rng):
    return {"T_max": int(rng.randint(5, 9)), "eta_min": rng.uniform(0.01, 0.1)}


each_scheduler = pytest.mark.parametrize(
    "draw",
    [
        pytest.param(step_options, marks=STEP),
        pytest.param(linear_options, marks=LINEAR),
        pytest.param(cosine_options, marks=COSINE),
    ],
)


@pytest.mark.cpu_only
@each_scheduler
def test_long_schedule(compare, case, draw):
    """Every parameter group follows the schedule from its own rate, however long training lasts."""

    def scenario(Scheduler):
        optimizer = sgd(case, *case.rng.uniform(0.2, 2, size=3).tolist())
        yield from stepped(optimizer, Scheduler(optimizer, **draw(case.rng)), 26)

    compare(scenario)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"step_size": 1, "gamma": 1.5}, marks=STEP),
        pytest.param({"start_factor": 1.0, "end_factor": 0.0, "total_iters": 3}, marks=LINEAR),
        pytest.param({"start_factor": 0.01, "total_iters": 1}, marks=LINEAR),
        pytest.param({"T_max": 1}, marks=COSINE),
    ],
)
def test_extreme_schedule(compare, case, options):
    """The schedule is right at the edges of what its options allow."""

    def scenario(Scheduler):
        optimizer = sgd(case, case.rng.uniform(0.2, 2))
        yield from stepped(optimizer, Scheduler(optimizer, **options), 5)

    compare(scenario)


@pytest.mark.cpu_only
@each_scheduler
def test_resumed_schedule(compare, case, draw):
    """A new optimizer and scheduler carry on from the state dicts of the old ones."""

    def scenario(Scheduler):
        options, checkpoint = draw(case.rng), None
        for run in (1, 2):
            optimizer = sgd(case, 0.9, 0.3)
            scheduler = Scheduler(optimizer, **options)
            if checkpoint:
                optimizer.load_state_dict(checkpoint[0])
                scheduler.load_state_dict(checkpoint[1])
            yield f"run {run}", dict(stepped(optimizer, scheduler, 4))
            checkpoint = copy.deepcopy([optimizer.state_dict(), scheduler.state_dict()])

    compare(scenario)


@pytest.mark.task("clip_grad_norm_")
def test_clipping_norms(compare, case):
    """Every kind of norm is measured over all the gradients together."""

    def scenario(clip):
        for norm_type in (1.0, 3.0, math.inf):
            parameters = with_gradients(case, (3, 3), (), (2, 1, 4))
            parameters[1].grad.fill_(-case.rng.uniform(5, 6))
            options = {"max_norm": case.rng.uniform(0.5, 2), "norm_type": norm_type}
            yield f"norm_type={norm_type}", clipped(clip, parameters, tuple, **options)

    compare(scenario)


@pytest.mark.task("clip_grad_norm_")
def test_clipping_one_tensor(compare, case):
    """A single tensor may stand for the parameters, and the norm has its dtype."""

    def scenario(clip):
        parameters = with_gradients(case, (3, 5), dtype=torch.float32)
        parameters[0].grad = case.randn(5, 3, dtype=torch.float32).clone().T
        return clipped(clip, parameters, lambda only: only[0], max_norm=0.7)

    compare(scenario)


@pytest.mark.task("clip_grad_norm_")
def test_clipping_next_to_nothing(compare, case):
    """Gradients that are tiny, zero or missing are handled as documented."""

    def scenario(clip):
        yield "tiny", clipped(clip, with_gradients(case, (5,), (4,), scale=0.01), max_norm=0.002)
        yield "zero", clipped(clip, with_gradients(case, (3,), scale=0), max_norm=1.0)
        for label, parameters in [("missing", case.parameters((2,))), ("no parameters", [])]:
            total = clip(parameters, max_norm=1.0)
            yield label, {"returned norm": total.cpu().float() if torch.is_tensor(total) else total}

    compare(scenario)


@pytest.mark.task("clip_grad_norm_")
def test_clipping_in_training(compare, case):
    """A partly frozen model trains with clipping as it does with torch's."""

    def scenario(clip):
        model = network(case, nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2))
        model[0].weight.requires_grad_(False)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step, size in enumerate([10, 0.001, 3], 1):
            optimizer.zero_grad()
            case.backward(model(case.randn(5, 3)) * size)
            total = clip(model.parameters(), max_norm=1.5)
            optimizer.step()
            yield f"step {step}", {"returned norm": total, "model": model.state_dict()}

    compare(scenario)


@pytest.mark.task("AveragedModel")
def test_averaging_in_training(compare, case):
    """The average changes only when it is updated, while the model goes on training beside it."""

    def scenario(AveragedModel):
        model = network(case, nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Sequential(nn.Linear(4, 2)))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        averaged = AveragedModel(model)
        for step in range(1, 9):
            optimizer.zero_grad()
            case.backward(model(case.randn(6, 3)))
            optimizer.step()
            if step % 2 == 0:
                averaged.update_parameters(model)
            yield f"step {step}", {"average": saved(averaged), "model": model.state_dict()}

    compare(scenario, **ROUNDED_SHARE)


@pytest.mark.task("AveragedModel")
def test_resumed_averaging(compare, case):
    """A new average carries on from the state dict of the old one, for frozen parameters too."""

    def scenario(AveragedModel):
        model = network(case, nn.Linear(2, 3), dtype=torch.float32)
        model[0].bias.requires_grad_(False)
        old, new = AveragedModel(model), AveragedModel(model)
        for _ in range(case.rng.randint(2, 6)):
            old.update_parameters(redrawn(case, model))
        new.load_state_dict(old.state_dict())
        new.update_parameters(redrawn(case, model))
        return {"old": saved(old), "new": saved(new)}

    compare(scenario)


@pytest.mark.task("AveragedModel")
def test_calling_the_average(compare, case):
    """Calling the average passes every argument to the averaged copy."""

    def scenario(AveragedModel):
        model = nn.Bilinear(2, 3, 4).to(case.device, torch.float64)
        averaged = AveragedModel(model)
        for _ in range(2):
            averaged.update_parameters(redrawn(case, model))
        left, right = case.randn(5, 2), case.randn(5, 3)
        with torch.no_grad():
            return {"by position": averaged(left, right), "by name": averaged(left, input2=right)}

    compare(scenario, **ROUNDED_SHARE)
