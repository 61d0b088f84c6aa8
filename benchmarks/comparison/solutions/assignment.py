"""Ten small pieces of torch, to be rebuilt. Each has six checks, worth a point each."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from grader import task


@task(points=6, reference="torch.softmax", forbid=["torch.softmax"], hints=["Shift, then exp."])
def softmax(x: Tensor, dim: int) -> Tensor:
    """exp(x), scaled to sum to 1 along `dim`. It stays finite for large `x`."""
    weights = torch.exp(x - x.max(dim, keepdim=True).values)
    return weights / weights.sum(dim, keepdim=True)


@task(
    points=6,
    reference="torch.nn.functional.cross_entropy",
    forbid=["torch.nn.functional.cross_entropy"],
    hints=["Look at logsumexp."],
)
def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over the rows of -log(softmax(row)[label])."""
    chosen = logits.gather(1, labels.unsqueeze(1)).squeeze(1)
    return torch.mean(torch.logsumexp(logits, 1) - chosen)


@task(points=6, reference="torch.cdist", forbid=["torch.cdist"], hints=["Broadcast."])
def pairwise(a: Tensor, b: Tensor) -> Tensor:
    """The Euclidean distance from each row of `a` to each row of `b`."""
    return (a.unsqueeze(1) - b).square().sum(2).sqrt()


@task(
    points=6,
    reference="torch.nn.functional.one_hot",
    forbid=["torch.nn.functional.one_hot"],
    hints=["Pick rows of a matrix."],
)
def one_hot(labels: Tensor, classes: int) -> Tensor:
    """A row for each label, with 1 in the label's column and 0 elsewhere."""
    return torch.eye(classes, dtype=torch.int64)[labels]


@task(
    points=6,
    reference="torch.nn.functional.scaled_dot_product_attention",
    forbid=["torch.nn.functional.scaled_dot_product_attention"],
    hints=["Scores, then weights, then a weighted sum."],
)
def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """softmax(Q K^T / sqrt(d)) V, over the last two axes."""
    scores = query @ key.mT * query.size(-1) ** -0.5
    return torch.softmax(scores, -1) @ value


@task(points=6, reference="torch.optim.SGD", forbid=["torch.optim.sgd"], hints=["Keep a velocity."])
class SGD:
    """Each step: velocity = momentum * velocity + grad, and then param -= lr * velocity."""

    def __init__(self, params: Iterable[Tensor], lr: float, momentum: float) -> None:
        self.velocities = {param: torch.zeros_like(param) for param in params}
        self.lr, self.momentum = lr, momentum

    @torch.no_grad()
    def step(self) -> None:
        for param, velocity in self.velocities.items():
            velocity.copy_(self.momentum * velocity + param.grad)
            param.sub_(velocity, alpha=self.lr)


@task(points=6, reference="torch.optim.Adam", forbid=["torch.optim.adam"], hints=["Two averages."])
class Adam:
    """Adam with bias correction, and eps = 1e-8 outside the square root."""

    def __init__(self, params: Iterable[Tensor], lr: float, betas: tuple[float, float]) -> None:
        self.moments = {p: (torch.zeros_like(p), torch.zeros_like(p)) for p in params}
        self.lr, self.betas, self.steps = lr, betas, 0

    @torch.no_grad()
    def step(self) -> None:
        self.steps += 1
        beta1, beta2 = self.betas
        for param, (mean, square) in self.moments.items():
            mean.lerp_(param.grad, 1 - beta1)
            square.lerp_(param.grad.square(), 1 - beta2)
            direction = mean / (1 - beta1**self.steps)
            scale = torch.sqrt(square / (1 - beta2**self.steps)) + 1e-8
            param.sub_(direction / scale, alpha=self.lr)


@task(
    points=6,
    reference="torch.nn.Linear",
    forbid=["torch.nn.Linear", "torch.nn.functional.linear"],
    hints=["Mind the weight's shape."],
)
class Linear(nn.Module):
    """x W^T + b, with parameters `weight` of shape (outputs, inputs) and `bias`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return torch.matmul(x, self.weight.t()) + self.bias


@task(
    points=6,
    reference="torch.nn.BatchNorm1d",
    forbid=["torch.nn.functional.batch_norm"],
    hints=["There are two variances."],
)
class BatchNorm(nn.Module):
    """Batch normalisation of (N, C) inputs, with eps 1e-5 and momentum 0.1.

    Training divides by the batch's biased variance, and tracks the unbiased one for eval.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(features))
        self.bias = nn.Parameter(torch.zeros(features))
        self.running_mean = nn.Buffer(torch.zeros(features))
        self.running_var = nn.Buffer(torch.ones(features))

    def forward(self, x: Tensor) -> Tensor:
        variance, mean = self.running_var, self.running_mean
        if self.training:
            variance, mean = torch.var_mean(x, 0, correction=0)
            self.running_mean.lerp_(mean.detach(), 0.1)
            self.running_var.lerp_(x.detach().var(0), 0.1)
        return self.weight * (x - mean) * torch.rsqrt(variance + 1e-5) + self.bias


@task(
    points=6,
    reference="torch.utils.data.DataLoader",
    forbid=["torch.utils.data.DataLoader"],
    hints=["Step through the indices."],
)
class DataLoader:
    """Batches of a dataset of tuples, in order. `drop_last` leaves out a short last batch."""

    def __init__(self, dataset: Any, batch_size: int, drop_last: bool) -> None:
        self.dataset, self.batch_size = dataset, batch_size
        spare = len(dataset) % batch_size if drop_last else 0
        self.starts = range(0, len(dataset) - spare, batch_size)

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[list[Tensor]]:
        for start in self.starts:
            indices = range(len(self.dataset))[start : start + self.batch_size]
            yield list(map(torch.stack, zip(*(self.dataset[i] for i in indices), strict=True)))
