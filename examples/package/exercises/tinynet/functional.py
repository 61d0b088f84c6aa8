"""Functions of logits, which have one row for each example."""

import torch


def log_softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
    """Return the logarithm of the softmax along `dim`, without overflow."""
    raise NotImplementedError  # YOUR CODE HERE


def cross_entropy(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return the mean of minus the log-probability of each label. Use no loop."""
    log_probabilities = log_softmax(logits, 1)
    raise NotImplementedError  # YOUR CODE HERE
    return -picked.mean()
