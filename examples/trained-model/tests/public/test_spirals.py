import numpy as np
import pytest
import torch


@pytest.mark.task("predict")
@pytest.mark.cpu_only
def test_fits(observe):
    """Tells apart the two spirals of the training set better than a line can."""

    def scenario(predict):
        rows = torch.tensor(np.loadtxt("train.csv", delimiter=",", dtype=np.float32))
        return predict(rows[:, :2]), rows[:, 2]

    predicted, labels = observe(scenario)
    assert predicted.shape == labels.shape
    assert (predicted == labels).float().mean() > 0.7
