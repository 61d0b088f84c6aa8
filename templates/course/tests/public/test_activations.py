import pytest


@pytest.mark.task("relu")
@pytest.mark.parametrize("shape", [(5,), (3, 7)])
def test_values_and_gradient(compare, case, shape):
    """Matches torch.relu, and so does its gradient."""

    def scenario(relu):
        x = case.randn(*shape, requires_grad=True)
        y = relu(x)
        case.backward(y)
        return {"output": y, "gradient": x.grad}

    compare(scenario)
