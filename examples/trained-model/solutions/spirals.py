"""Tell two spirals apart. Design a network, run `python train.py`, and hand in `model.pt` too."""

import torch
from torch import nn

from grader import task


def network() -> nn.Module:
    """Return an untrained network that maps points of shape (N, 2) to logits of shape (N, 2)."""
    ### BEGIN SOLUTION
    return nn.Sequential(
        nn.Linear(2, 24), nn.Tanh(), nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 2)
    )
    ### END SOLUTION


@task(points=10, hands_in=["model.pt"], seconds=20)
def predict(points: torch.Tensor) -> torch.Tensor:
    """Return the class of each point, by the trained network."""
    model = network()
    model.load_state_dict(torch.load("model.pt", map_location="cpu"))
    ### BEGIN SOLUTION
    return model.eval()(points).argmax(1)
    ### END SOLUTION
