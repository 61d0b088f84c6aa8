"""A small course for testing the engine."""

import torch

from grader import task


@task(points=2, hints=["Add it to itself."])
def double(x):
    """Return twice `x`, and leave `x` as it is."""
    return x + x  # SOLUTION-MARKER


@task(points=2, reference="torch.softmax", forbid=["torch.softmax"], hints=["Shift first."])
def softmax(x, dim):
    """Softmax along `dim`."""
    e = (x - x.amax(dim, keepdim=True)).exp()
    return e / e.sum(dim, keepdim=True)


@task(points=4, reference="torch.optim.SGD", forbid=["torch.optim.sgd"], hints=["Go downhill."])
class SGD(torch.optim.Optimizer):
    """Plain gradient descent."""

    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                p -= group["lr"] * p.grad
