"""A second module, with a random task."""

import torch

from grader import task


@task(points=2, hints=["Look at torch.rand."])
def uniform(count):
    """Return `count` random numbers, spread evenly from 0 to 1."""
    return torch.rand(count)
