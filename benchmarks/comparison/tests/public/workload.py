"""Each task's scenario for case `i`. They need no pytest, so that other graders can run them."""

import torch

CASES = range(6)
TOLERANCE = {"rtol": 1.3e-6, "atol": 1e-5}


def seeded(scenario, i):
    def run(implementation):
        torch.default_generator.manual_seed(i)
        return scenario(implementation, i)

    return run


def descend(Optimizer, **options):
    weight, path = torch.randn(5, 3, requires_grad=True), []
    optimizer = Optimizer([weight], **options)
    for _ in range(20):
        weight.grad = None
        (weight - 1).square().sum().backward()
        optimizer.step()
        path.append(weight.detach().clone())
    return {"steps": path}


def linear(Linear, i):
    state = {"weight": torch.rand(2 + i, 4) - 0.5, "bias": torch.rand(2 + i) - 0.5}
    x, layer = torch.randn(5, 4), Linear(4, 2 + i)
    layer.load_state_dict(state)
    output = layer(x)
    output.square().sum().backward()
    return {"output": output, "gradient": layer.weight.grad}


def batch_norm(BatchNorm, i):
    layer, batches = BatchNorm(4), [torch.randn(8 + i, 4) for _ in range(3)]
    seen = {"training": [layer(x) for x in batches]}
    return seen | ({"eval": layer.eval()(batches[-1])} if i % 2 else {})


def data_loader(DataLoader, i):
    dataset = torch.utils.data.TensorDataset(torch.randn(22, 3), torch.arange(22))
    loader = DataLoader(dataset, 3 + i, drop_last=bool(i % 2))
    return {"length": len(loader), "batches": list(loader)}


SCENARIOS = {
    "softmax": lambda f, i: f([1, 1, 5, 10, 100, 1000][i] * torch.randn(3, 4 + i), i % 2),
    "cross_entropy": lambda f, i: f(torch.randn(2 + i, 5), torch.randint(5, (2 + i,))),
    "pairwise": lambda f, i: f(torch.randn(2 + i, 4), torch.randn(3, 4)),
    "one_hot": lambda f, i: f(torch.randint(3 + i, (7,)), 3 + i).tolist(),
    "attention": lambda f, i: f(*torch.randn(3, 2, 3 + i, 8)),
    "SGD": lambda f, i: descend(f, lr=0.01, momentum=[0, 0.1, 0.5, 0.8, 0.9, 0.99][i]),
    "Adam": lambda f, i: descend(f, lr=0.01 * (i + 1), betas=(0.9 - 0.1 * i, 0.99)),
    "Linear": linear,
    "BatchNorm": batch_norm,
    "DataLoader": data_loader,
}
