"""Optimizers, gradients and models for the checks of `schedules`."""

import torch
from torch import nn

# torch's own average may round the weight of a snapshot to float32.
ROUNDED_SHARE = {"rtol": 1e-5, "atol": 1e-5}


def sgd(case, *base_rates):
    """An optimizer with one parameter group for each rate."""
    return torch.optim.SGD([{"params": case.parameters((2,)), "lr": lr} for lr in base_rates])


def rates(optimizer, scheduler):
    return {
        "lr of each group": [float(group["lr"]) for group in optimizer.param_groups],
        "get_last_lr()": [float(lr) for lr in scheduler.get_last_lr()],
    }


def stepped(optimizer, scheduler, steps):
    """The learning rates at the start and after each step."""
    yield "at the start", rates(optimizer, scheduler)
    for step in range(1, steps + 1):
        optimizer.step()
        scheduler.step()
        yield f"after step {step}", rates(optimizer, scheduler)


def with_gradients(case, *shapes, scale=1.0, dtype=torch.float64):
    parameters = case.parameters(*shapes, dtype=dtype)
    for p in parameters:
        p.grad = case.randn(*p.shape, dtype=dtype) * scale
    return parameters


def clipped(clip, parameters, passed_as=list, **options):
    """What clipping returns, and what it does to the gradient tensors that were there before."""
    before = [p.grad for p in parameters]
    total = clip(passed_as(parameters), **options)
    return {
        "returned norm": total,
        "gradients": [p.grad for p in parameters],
        "original gradient tensors, which should change in place": before,
    }


def network(case, *layers, dtype=torch.float64):
    return redrawn(case, nn.Sequential(*layers).to(case.device, dtype))


@torch.no_grad()
def redrawn(case, model):
    """The model with new random weights, as if it had trained for a while."""
    for p in model.parameters():
        p.copy_(case.randn(*p.shape))
    return model


def saved(averaged):
    """The state dict. The counter may be on any device."""
    return {k: t.cpu() if k == "n_averaged" else t for k, t in averaged.state_dict().items()}
