import torch
from tinynet.metrics import most_confident


def test_the_sharpest_row_comes_first():
    logits = torch.tensor([[5.0, 5.0], [0.0, 3.0], [1.0, 0.0]])
    assert most_confident(logits, 2) == [1, 2]
