"""Measures of how well a classifier does."""

import torch

from .functional import log_softmax


def most_confident(logits: torch.Tensor, k: int) -> list[int]:
    """Return the `k` rows whose likeliest class is likeliest, in that order. Use only torch."""
    raise NotImplementedError  # YOUR CODE HERE
