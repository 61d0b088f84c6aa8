"""Tell two spirals apart. Design a network, run `python train.py`, and hand in `model.pt` too."""

import torch
from torch import nn


def network() -> nn.Module:
    """Return an untrained network that maps points of shape (N, 2) to logits of shape (N, 2)."""
    raise NotImplementedError  # YOUR CODE HERE


def predict(points: torch.Tensor) -> torch.Tensor:
    """Return the class of each point, by the trained network."""
    model = network()
    model.load_state_dict(torch.load("model.pt", map_location="cpu"))
    raise NotImplementedError  # YOUR CODE HERE
