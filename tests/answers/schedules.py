"""Right answers to `schedules` that are written in other ways than the solutions."""

import copy
import math

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import LRScheduler


class StepLR(LRScheduler):
    def __init__(self, optimizer, step_size, gamma=0.1):
        self.period, self.factor = step_size, gamma
        super().__init__(optimizer)

    def get_lr(self):
        due = self.last_epoch > 0 and self.last_epoch % self.period == 0
        return [group["lr"] * (self.factor if due else 1) for group in self.optimizer.param_groups]


class LinearLR(LRScheduler):
    def __init__(self, optimizer, start_factor=1 / 3, end_factor=1.0, total_iters=5):
        self.factors = np.linspace(start_factor, end_factor, total_iters + 1)
        super().__init__(optimizer)

    def get_lr(self):
        factor = self.factors[: self.last_epoch + 1][-1]
        return [group["initial_lr"] * factor for group in self.optimizer.param_groups]


class CosineAnnealingLR(LRScheduler):
    def __init__(self, optimizer, T_max, eta_min=0.0):
        self.quarter_turn, self.floor = math.pi / 2 / T_max, eta_min
        super().__init__(optimizer)

    def get_lr(self):
        share = math.sin(self.last_epoch * self.quarter_turn) ** 2
        return tuple(share * self.floor + (1 - share) * base for base in self.base_lrs)


def clip_grad_norm_(parameters, max_norm, norm_type=2.0):
    parameters = [parameters] if torch.is_tensor(parameters) else list(parameters)
    pieces = [p.grad.reshape(-1) for p in parameters if p.grad is not None]
    total = torch.cat(pieces).norm(norm_type) if pieces else torch.zeros((), dtype=torch.float64)
    if total > max_norm:
        for p in parameters:
            if p.grad is not None:
                p.grad *= max_norm / total
    return total


def clip_grad_norm___in_floats(parameters, max_norm, norm_type=2.0):
    parameters = [parameters] if torch.is_tensor(parameters) else parameters
    grads = [p.grad.data for p in parameters if p.grad is not None]
    if not grads:
        return torch.tensor(0)
    if math.isinf(norm_type):
        total = max(g.abs().max().item() for g in grads)
    else:
        total = sum((g.abs() ** norm_type).sum().item() for g in grads) ** (1 / norm_type)
    for g in grads:
        g.div_(max(1, (total + 1e-6) / max_norm))
    return grads[0].new_tensor(total)


class AveragedModel(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.n_averaged = nn.Buffer(torch.tensor(0, device=next(model.parameters()).device))
        self.module = copy.deepcopy(model).requires_grad_(False)

    def forward(self, *args, **kwargs):
        return self.module(*args, **kwargs)

    def update_parameters(self, model):
        n, state = self.n_averaged.item(), model.state_dict()
        for name, mean in self.module.named_parameters():
            state[name] = (n * mean + state[name]) / (n + 1)
        self.module.load_state_dict(state)
        self.n_averaged = self.n_averaged + 1


class AveragedModel__through_data(AveragedModel):
    def update_parameters(self, model):
        self.n_averaged.add_(1)
        for name, p in model.named_parameters():
            mean = self.module.get_parameter(name)
            mean.data = mean.data + (p.data - mean.data) * (1 / self.n_averaged)
        for name, buffer in model.named_buffers():
            self.module.get_buffer(name).data = buffer.clone()
