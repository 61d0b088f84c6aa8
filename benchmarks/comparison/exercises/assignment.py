"""Ten small pieces of torch, to be rebuilt. Each has six checks, worth a point each."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn


def softmax(x: Tensor, dim: int) -> Tensor:
    """exp(x), scaled to sum to 1 along `dim`. It stays finite for large `x`.

    Off limits, under any name: torch.softmax.
    """
    raise NotImplementedError


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over the rows of -log(softmax(row)[label]).

    Off limits, under any name: torch.nn.functional.cross_entropy.
    """
    raise NotImplementedError


def pairwise(a: Tensor, b: Tensor) -> Tensor:
    """The Euclidean distance from each row of `a` to each row of `b`.

    Off limits, under any name: torch.cdist.
    """
    raise NotImplementedError


def one_hot(labels: Tensor, classes: int) -> Tensor:
    """A row for each label, with 1 in the label's column and 0 elsewhere.

    Off limits, under any name: torch.nn.functional.one_hot.
    """
    raise NotImplementedError


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """softmax(Q K^T / sqrt(d)) V, over the last two axes.

    Off limits, under any name: torch.nn.functional.scaled_dot_product_attention.
    """
    raise NotImplementedError


class SGD:
    """Each step: velocity = momentum * velocity + grad, and then param -= lr * velocity.

    Off limits, under any name: torch.optim.sgd.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, momentum: float) -> None:
        raise NotImplementedError

    def step(self) -> None:
        raise NotImplementedError


class Adam:
    """Adam with bias correction, and eps = 1e-8 outside the square root.

    Off limits, under any name: torch.optim.adam.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, betas: tuple[float, float]) -> None:
        raise NotImplementedError

    def step(self) -> None:
        raise NotImplementedError


class Linear(nn.Module):
    """x W^T + b, with parameters `weight` of shape (outputs, inputs) and `bias`.

    Off limits, under any name: torch.nn.Linear, torch.nn.functional.linear.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class BatchNorm(nn.Module):
    """Batch normalisation of (N, C) inputs, with eps 1e-5 and momentum 0.1.

    Training divides by the batch's biased variance, and tracks the unbiased one for eval.

    Off limits, under any name: torch.nn.functional.batch_norm.
    """

    def __init__(self, features: int) -> None:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class DataLoader:
    """Batches of a dataset of tuples, in order. `drop_last` leaves out a short last batch.

    Off limits, under any name: torch.utils.data.DataLoader.
    """

    def __init__(self, dataset: Any, batch_size: int, drop_last: bool) -> None:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def __iter__(self) -> Iterator[list[Tensor]]:
        raise NotImplementedError
