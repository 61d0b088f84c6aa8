"""Measures of how well a classifier does."""

import torch

from grader import task

from .functional import log_softmax


@task(points=2, forbid=["sorted", "list.sort", "numpy"])
def most_confident(logits: torch.Tensor, k: int) -> list[int]:
    """Return the `k` rows whose likeliest class is likeliest, in that order. Use only torch."""
    ### BEGIN SOLUTION
    return log_softmax(logits, 1).amax(1).topk(k).indices.tolist()
    ### END SOLUTION
