import pytest
import torch


@pytest.mark.task("relu")
def test_keeps_dtype(compare, case):
    """Works on any shape, and keeps the dtype."""
    compare(lambda relu: relu(case.randn(2, 3, 4, dtype=torch.float32)))
