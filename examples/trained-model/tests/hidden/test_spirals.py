from pathlib import Path

import numpy as np
import pytest
import torch


@pytest.mark.task("predict")
def test_accuracy(observe, lend, score):
    """Classifies points that it has not seen."""
    points = lend("points.csv")

    def scenario(predict):
        return predict(torch.tensor(np.loadtxt(points, delimiter=",", dtype=np.float32)))

    labels, predicted = np.loadtxt(Path(__file__).with_name("labels.csv")), observe(scenario)
    assert predicted.shape == labels.shape
    score((predicted.numpy() == labels).mean(), name="accuracy", zero=0.6, full=0.95)
