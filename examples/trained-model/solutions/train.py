"""Train the network on `train.csv`, and save it as `model.pt`."""

import numpy as np
import torch
from spirals import network

rows = torch.tensor(np.loadtxt("train.csv", delimiter=",", dtype=np.float32))
torch.manual_seed(0)
model = network()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(1500):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(rows[:, :2]), rows[:, 2].long()).backward()
    optimizer.step()
torch.save(model.state_dict(), "model.pt")
