import pytest
import torch

from support.layers import (
    ROUNDED_CONSTANTS,
    attended,
    both_ways,
    called,
    conv,
    factors,
    layout,
    linear,
    loaded,
    norm,
    ranges,
    state,
    zero_rows,
)


@pytest.mark.task("mse_loss")
@pytest.mark.parametrize(
    ("shape", "options"),
    [((4, 3), {}), ((4, 3), {"reduction": "sum"}), ((5, 1), {"reduction": "none"})],
)
def test_mse_loss(compare, case, shape, options):
    """The loss and the gradients of both arguments match torch's."""

    def scenario(mse_loss):
        tensors = {"input": case.randn(*shape), "target": case.randn(*shape)}
        return called(case, mse_loss, tensors, **options)

    compare(scenario)


@pytest.mark.task("Linear")
@pytest.mark.cpu_only
def test_linear_starts(compare):
    """A new Linear(16, 2500) has the right parameters, spread over the right range."""

    def scenario(Linear):
        layer = Linear(16, 2500)
        return layout(layer) | ranges(layer)

    compare(scenario)


@pytest.mark.task("Linear")
@pytest.mark.parametrize(
    ("shape", "out_features", "options"),
    [((4, 3), 5, {}), ((2, 4, 3), 3, {}), ((4, 3), 2, {"bias": False})],
)
def test_linear(compare, case, shape, out_features, options):
    """With the same weights, the output and the gradients match torch's."""

    def scenario(Linear):
        layer = linear(case, Linear, shape[-1], out_features, **options)
        return both_ways(case, layer, case.randn(*shape))

    compare(scenario)


@pytest.mark.task("Dropout")
@pytest.mark.parametrize("p", [0.2, 1.0])
def test_dropout_modes(compare, case, p):
    """Elements are zeroed or scaled up in training mode, and left alone in evaluation mode."""

    def scenario(Dropout):
        layer, input = Dropout(p), case.randn(10, 20)
        yield "training", factors(layer, input)
        yield "after eval()", factors(layer.eval(), input)
        yield "after train()", factors(layer.train(), input)

    compare(scenario)


@pytest.mark.task("Dropout")
def test_dropout_rate(compare, case):
    """Dropout(0.3) zeroes about 30% of the elements, and other ones on the next call."""

    def scenario(Dropout):
        layer, input = Dropout(0.3), torch.ones(100, 200, device=case.device)
        first, second = layer(input.clone()) == 0, layer(input.clone()) == 0
        return {
            "share of zeros, rounded": round(first.double().mean().item(), 1),
            "share zeroed in both calls, rounded": round(
                (first & second).double().mean().item(), 1
            ),
        }

    compare(scenario)


@pytest.mark.task("Embedding")
@pytest.mark.cpu_only
def test_embedding_starts(compare):
    """A new table is standard normal, except for a padding row of zeros."""

    def scenario(Embedding):
        layer = Embedding(400, 100, padding_idx=0)
        weight = layer.weight.detach()
        return layout(layer) | {
            "rows of zeros": zero_rows(weight),
            "mean, rounded": round(weight.mean().item(), 1),
            "standard deviation, rounded": round(weight.std().item(), 1),
        }

    compare(scenario)


@pytest.mark.task("Embedding")
@pytest.mark.parametrize("options", [{}, {"padding_idx": 0}, {"padding_idx": 2}])
def test_embedding(compare, case, options):
    """Rows are looked up, and gradients add up in every row but the padding row."""

    def scenario(Embedding):
        layer = loaded(case, Embedding(5, 4, **options), weight=(5, 4))
        return both_ways(case, layer, case.tensor([[2, 0, 4], [4, 1, 2]], dtype=torch.int64))

    compare(scenario)


@pytest.mark.task("LayerNorm")
def test_layer_norm_starts(compare, case):
    """A new layer has the right parameters, and standardises each row."""

    def scenario(LayerNorm):
        layer = LayerNorm(5).to(case.device)
        return {"state": state(layer), "output": layer(case.randn(3, 5, dtype=torch.float32))}

    compare(scenario)


@pytest.mark.task("LayerNorm")
@pytest.mark.parametrize(
    ("normalized_shape", "options"), [(4, {}), (4, {"eps": 0.5}), ((3, 4), {})]
)
def test_layer_norm(compare, case, normalized_shape, options):
    """On an input of shape (2, 3, 4), the output and the gradients match torch's."""

    def scenario(LayerNorm):
        layer = norm(case, LayerNorm, normalized_shape, **options)
        return both_ways(case, layer, case.randn(2, 3, 4))

    compare(scenario)


@pytest.mark.task("MaxPool2d")
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 2},
        {"kernel_size": 3, "stride": 2, "padding": 1},
        {"kernel_size": (2, 3), "stride": (1, 2), "padding": (0, 1)},
    ],
)
def test_max_pool(compare, case, options):
    """On mostly negative images of shape (2, 3, 5, 6), output and gradient match torch's."""
    compare(lambda MaxPool2d: both_ways(case, MaxPool2d(**options), case.randn(2, 3, 5, 6) - 1))


@pytest.mark.task("cross_entropy")
@pytest.mark.parametrize(
    ("target", "options"),
    [
        ([2, 0, 1, 2], {}),
        ([2, 0, 1, 2], {"label_smoothing": 0.2, "reduction": "none"}),
        ([2, -100, 0, -100], {}),
    ],
)
def test_cross_entropy(compare, case, target, options):
    """For four rows of three classes, the loss and its gradient match torch's."""

    def scenario(cross_entropy):
        classes = case.tensor(target, dtype=torch.int64)
        return called(case, cross_entropy, {"input": case.randn(4, 3)}, target=classes, **options)

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("cross_entropy")
def test_cross_entropy_of_large_logits(compare, case):
    """The summed loss and its gradient stay finite for logits of 1000."""

    def scenario(cross_entropy):
        logits = {"input": case.tensor([[1000, 999, 0], [0, 1000, -1000]])}
        classes = case.tensor([1, 2], dtype=torch.int64)
        return called(case, cross_entropy, logits, target=classes, reduction="sum")

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("scaled_dot_product_attention")
@pytest.mark.parametrize("options", [{}, {"scale": 0.7}, {"is_causal": True}])
def test_attention(compare, case, options):
    """For a batch of three sequences of length 4, output and gradients match torch's."""
    compare(lambda attend: attended(case, attend, (3,), 4, 4, **options), **ROUNDED_CONSTANTS)


@pytest.mark.task("scaled_dot_product_attention")
def test_attention_with_a_mask(compare, case):
    """Each query sees only the keys where its row of the mask is True."""

    def scenario(attention):
        mask = case.tensor([[1, 0, 1], [0, 1, 0]], dtype=torch.bool)
        return attended(case, attention, (4,), 2, 3, attn_mask=mask)

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("BatchNorm1d")
@pytest.mark.cpu_only
def test_batch_norm_starts(compare):
    """A new layer has torch's parameters and buffers, with their starting values."""
    compare(lambda BatchNorm1d: {"state": state(BatchNorm1d(3))})


@pytest.mark.task("BatchNorm1d")
@pytest.mark.parametrize(("shape", "options"), [((4, 3), {}), ((2, 3, 5), {"eps": 0.5})])
def test_batch_norm_in_training(compare, case, shape, options):
    """In training mode, the output and the gradients match torch's."""

    def scenario(BatchNorm1d):
        return both_ways(case, norm(case, BatchNorm1d, 3, **options), case.randn(*shape))

    compare(scenario)


@pytest.mark.task("BatchNorm1d")
def test_batch_norm_over_time(compare, case):
    """Training updates the running statistics, and evaluation uses them and leaves them alone."""

    def scenario(BatchNorm1d):
        layer = norm(case, BatchNorm1d, 3)
        for batch in (1, 2):
            layer(case.randn(4, 3, requires_grad=True))
            yield f"state after training batch {batch}", state(layer)
        yield "evaluation", both_ways(case, layer.eval(), case.randn(4, 3))
        yield "state after evaluation", state(layer)

    compare(scenario)


@pytest.mark.task("Conv2d")
@pytest.mark.cpu_only
def test_conv_starts(compare):
    """A new Conv2d(4, 2500, 2) has the right parameters, spread over the right range."""

    def scenario(Conv2d):
        layer = Conv2d(4, 2500, 2)
        return layout(layer) | ranges(layer)

    compare(scenario)


@pytest.mark.task("Conv2d")
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 3},
        {"kernel_size": 3, "stride": 2, "padding": 1},
        {"kernel_size": (2, 3), "stride": (2, 1), "padding": (0, 1), "bias": False},
    ],
)
def test_conv(compare, case, options):
    """On images of shape (2, 2, 4, 5), the output and the gradients match torch's."""

    def scenario(Conv2d):
        return both_ways(case, conv(case, Conv2d, 2, 3, **options), case.randn(2, 2, 4, 5))

    compare(scenario)
