"""The workload is fixed, torch's seeds and tolerances included, so that graders can be compared."""

import pytest
import torch

pytestmark = [pytest.mark.cpu_only, pytest.mark.parametrize("i", range(6))]
task = pytest.mark.task


@pytest.fixture
def agrees(compare, i):
    def run(scenario):
        def seeded(implementation):
            torch.default_generator.manual_seed(i)
            return scenario(implementation)

        compare(seeded, rtol=1.3e-6, atol=1e-5)

    return run


def descend(make_optimizer):
    weight, path = torch.randn(5, 3, requires_grad=True), []
    optimizer = make_optimizer([weight])
    for _ in range(20):
        weight.grad = None
        (weight - 1).square().sum().backward()
        optimizer.step()
        path.append(weight.detach().clone())
    return {"steps": path}


@task("softmax")
def test_softmax(agrees, i):
    """Matches torch.softmax, at small and large scales."""
    scale = [1, 1, 5, 10, 100, 1000][i]
    agrees(lambda softmax: softmax(scale * torch.randn(3, 4 + i), i % 2))


@task("cross_entropy")
def test_cross_entropy(agrees, i):
    """Matches torch's cross_entropy."""
    agrees(lambda loss: loss(torch.randn(2 + i, 5), torch.randint(5, (2 + i,))))


@task("pairwise")
def test_pairwise(agrees, i):
    """Matches torch.cdist."""
    agrees(lambda pairwise: pairwise(torch.randn(2 + i, 4), torch.randn(3, 4)))


@task("one_hot")
def test_one_hot(agrees, i):
    """Matches torch's one_hot."""
    agrees(lambda one_hot: one_hot(torch.randint(3 + i, (7,)), 3 + i).tolist())


@task("attention")
def test_attention(agrees, i):
    """Matches torch's scaled_dot_product_attention."""
    agrees(lambda attention: attention(*torch.randn(3, 2, 3 + i, 8)))


@task("SGD")
def test_sgd(agrees, i):
    """Tracks torch.optim.SGD for 20 steps."""
    momentum = [0, 0.1, 0.5, 0.8, 0.9, 0.99][i]
    agrees(lambda SGD: descend(lambda params: SGD(params, lr=0.01, momentum=momentum)))


@task("Adam")
def test_adam(agrees, i):
    """Tracks torch.optim.Adam for 20 steps."""
    options = {"lr": 0.01 * (i + 1), "betas": (0.9 - 0.1 * i, 0.99)}
    agrees(lambda Adam: descend(lambda params: Adam(params, **options)))


@task("Linear")
def test_linear(agrees, i):
    """Matches nn.Linear, and so does the weight's gradient."""

    def scenario(Linear):
        state = {"weight": torch.rand(2 + i, 4) - 0.5, "bias": torch.rand(2 + i) - 0.5}
        x, layer = torch.randn(5, 4), Linear(4, 2 + i)
        layer.load_state_dict(state)
        output = layer(x)
        output.square().sum().backward()
        return {"output": output, "gradient": layer.weight.grad}

    agrees(scenario)


@task("BatchNorm")
def test_batch_norm(agrees, i):
    """Matches nn.BatchNorm1d in training, and in every other case in eval too."""

    def scenario(BatchNorm):
        layer, batches = BatchNorm(4), [torch.randn(8 + i, 4) for _ in range(3)]
        seen = {"training": [layer(x) for x in batches]}
        return seen | ({"eval": layer.eval()(batches[-1])} if i % 2 else {})

    agrees(scenario)


@task("DataLoader")
def test_data_loader(agrees, i):
    """Has the right length, and yields the right batches."""

    def scenario(DataLoader):
        dataset = torch.utils.data.TensorDataset(torch.randn(22, 3), torch.arange(22))
        loader = DataLoader(dataset, 3 + i, drop_last=bool(i % 2))
        return {"length": len(loader), "batches": list(loader)}

    agrees(scenario)
