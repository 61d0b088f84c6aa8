"""The lesson goes here."""

import torch

from grader import task


@task(points=2, reference="torch.relu", forbid=["torch.relu"], hints=["Look at torch.where."])
def relu(x: torch.Tensor) -> torch.Tensor:
    """Return `x` with its negative elements set to 0. Leave `x` as it is."""
    return torch.where(x > 0, x, 0)
