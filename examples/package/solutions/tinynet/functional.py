"""Functions of logits, which have one row for each example."""

import torch

from grader import task


@task(points=1, reference="torch.log_softmax", forbid=["torch.log_softmax", "torch.softmax"])
def log_softmax(x: torch.Tensor, dim: int) -> torch.Tensor:
    """Return the logarithm of the softmax along `dim`, without overflow."""
    ### BEGIN SOLUTION
    shifted = x - x.amax(dim, keepdim=True)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()
    ### END SOLUTION


@task(points=3, forbid=["torch.log_softmax", "torch.nn.functional.cross_entropy"])
def cross_entropy(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return the mean of minus the log-probability of each label. Use no loop."""
    log_probabilities = log_softmax(logits, 1)
    ### BEGIN SOLUTION
    picked = log_probabilities.gather(1, labels[:, None])
    ### END SOLUTION
    return -picked.mean()
