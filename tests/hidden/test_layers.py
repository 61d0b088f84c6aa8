import math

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
    state,
    zero_rows,
)


def strided(case, *shape):
    """A random tensor that is not contiguous."""
    return case.randn(*reversed(shape)).permute(*reversed(range(len(shape))))


def trained(case, layer, batches):
    """What each step of SGD computes and leaves behind."""
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    for step, batch in enumerate(batches, 1):
        yield f"step {step}", both_ways(case, layer, batch)
        optimizer.step()
        yield f"state after step {step}", state(layer)


def unevenness(sample):
    """The Kolmogorov-Smirnov distance from the uniform distribution on [0, 1].

    For 4,000 uniform draws or more, the chance that it exceeds 0.05 is below 1e-8.
    """
    ordered = sample.detach().flatten().sort().values
    return (ordered - torch.linspace(0, 1, len(ordered))).abs().max().item()


@pytest.mark.task("mse_loss")
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_mse_loss_shapes(compare, case, reduction):
    """Each reduction works for any shape and memory layout."""

    def scenario(mse_loss):
        for shape in [(), (1,), (7, 1), (2, 3, 5)]:
            input = strided(case, *shape) if shape else case.randn()
            tensors = {"input": input, "target": case.randn(*shape)}
            yield f"shape {shape}", called(case, mse_loss, tensors, reduction=reduction)

    compare(scenario)


@pytest.mark.task("mse_loss")
def test_mse_loss_without_gradients(compare, case):
    """The loss keeps the dtype of its arguments and leaves them unchanged."""
    compare(lambda mse_loss: mse_loss(*case.randn(2, 5, 3, dtype=torch.float32)))


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    ("arguments", "fan_in"),
    [
        pytest.param((3, 4000), 3, marks=pytest.mark.task("Linear")),
        pytest.param((2, 4000, (1, 3)), 6, marks=pytest.mark.task("Conv2d")),
    ],
)
def test_starting_values(observe, arguments, fan_in):
    """Weight and bias start as fresh uniform draws from the documented range."""
    first, second = observe(lambda Layer: [Layer(*arguments).state_dict() for _ in range(2)])
    assert first.keys() == {"weight", "bias"}, "state_dict() should hold a weight and a bias."
    for name, values in first.items():
        scaled = values * math.sqrt(fan_in)
        reach, distance = scaled.abs().max().item(), unevenness((scaled + 1) / 2)
        repeated = values.equal(second[name])
        assert 0.99 < reach < 1.0001, f"The {name} should reach from -b to b."
        assert distance < 0.05, f"The {name} should be uniform from -b to b."
        assert not repeated, f"Every new layer should draw its own {name}."


@pytest.mark.task("Linear")
def test_linear_shapes(compare, case):
    """The input may have any leading axes and any memory layout."""

    def scenario(Linear):
        for shape, out_features in [((5,), 3), ((1, 5), 1), ((2, 1, 3, 4), 4), ((3, 1), 2)]:
            layer = linear(case, Linear, shape[-1], out_features)
            yield f"shape {shape}", both_ways(case, layer, strided(case, *shape))

    compare(scenario)


@pytest.mark.task("Linear")
def test_linear_learns(compare, case):
    """An optimizer trains the layer as it trains torch's."""

    def scenario(Linear):
        layer = linear(case, Linear, 4, 3)
        yield from trained(case, layer, [case.randn(size, 4) for size in (5, 4, 3)])

    compare(scenario)


@pytest.mark.task("Linear")
def test_linear_without_bias(compare, case):
    """Without a bias, the weight is the only state, and the output keeps the input's dtype."""

    def scenario(Linear):
        layer = linear(case, Linear, 3, 7, torch.float32, bias=False)
        return layout(layer) | {"output": layer(case.randn(2, 3, dtype=torch.float32))}

    compare(scenario)


@pytest.mark.task("Dropout")
def test_dropout_is_independent(observe, case):
    """Each element is dropped with probability p, whatever happens to the others."""
    p, shape = float(case.rng.uniform(0.6, 0.8)), (20, 30, 40)

    def scenario(Dropout):
        layer = Dropout(p)
        return [layer(torch.ones(shape, device=case.device)) == 0 for _ in range(2)]

    first, second = observe(scenario)
    assert getattr(first, "shape", None) == shape, "The output should have the input's shape."
    # Each share averages at least 12,000 independent draws: Hoeffding's bound is below 1e-9.
    share, again = first.double().mean().item(), (first & second).double().mean().item()
    assert abs(share - p) < 0.025, "The share of zeros should be about p."
    assert abs(again - p**2) < 0.025, "Every call should draw a new mask."
    for axis in range(3):
        both = first.unfold(axis, 2, 2).all(dim=-1).double().mean().item()
        assert abs(both - p**2) < 0.03, "Every element should get a random draw of its own."


@pytest.mark.task("Dropout")
def test_dropout_gradient(compare, case):
    """The gradient passes through the same mask and scale as the input did."""

    def scenario(Dropout):
        layer, input = Dropout(0.6), case.randn(7, 23, requires_grad=True)
        for mode in ("train", "eval"):
            output, upstream = getattr(layer, mode)()(input), case.randn(7, 23)
            (gradient,) = torch.autograd.grad(output, input, upstream)
            factor = output.detach() / input.detach()
            seen = {"largest factor": factor.max(), "gradient error": gradient - upstream * factor}
            yield f"after {mode}()", seen

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("Dropout")
def test_dropout_inside_a_model(compare, case):
    """The layer follows the mode of the model around it, whether or not autograd is recording."""

    def scenario(Dropout):
        model = torch.nn.Sequential(Dropout())
        input = case.randn(3, 5, 7, dtype=torch.float32)
        with torch.no_grad():
            yield "evaluation", factors(model.eval(), input)
            yield "training", factors(model.train(), input)

    compare(scenario)


@pytest.mark.task("Dropout")
def test_dropout_limits(compare, case):
    """Both ends of the range of p work, and values beyond them are refused."""

    def scenario(Dropout):
        input = case.randn(101)
        for p in (0.0, 1.0):
            yield f"p={p}", {"training": Dropout(p)(input), "evaluation": Dropout(p).eval()(input)}
        for p in (-0.1, 1.1):
            yield f"p={p}", case.raised(lambda p=p: Dropout(p))

    compare(scenario)


@pytest.mark.task("Embedding")
@pytest.mark.cpu_only
def test_embedding_starting_values(observe, case):
    """A table starts as fresh standard normal draws, with zeros only in the padding row."""
    row = int(case.rng.randint(1, 100))

    def scenario(Embedding):
        return [Embedding(100, 50, **options).weight for options in ({}, {}, {"padding_idx": row})]

    plain, another, padded = observe(scenario)
    distance, repeated = unevenness(torch.special.ndtr(plain)), plain.equal(another)
    assert distance < 0.05, "The weight should be standard normal."
    assert not repeated, "Every new table should draw its own weight."
    assert zero_rows(plain) == [], "Without a padding_idx, no row should start as zeros."
    assert zero_rows(padded) == [row], "Exactly the padding row should start as zeros."


@pytest.mark.task("Embedding")
@pytest.mark.parametrize("options", [{}, {"padding_idx": 1}])
def test_embedding_shapes(compare, case, options):
    """The indices may have any shape, and the output has the dtype of the weight."""

    def scenario(Embedding):
        layer = loaded(case, Embedding(4, 3, **options), torch.float32, weight=(4, 3))
        for shape in [(), (1,), (11,), (3, 3)]:
            yield f"shape {shape}", layer(case.randint(4, *shape)).detach()
        yield "transposed", both_ways(case, layer, case.randint(4, 2, 1, 5).transpose(0, 2))

    compare(scenario)


@pytest.mark.task("Embedding")
def test_embedding_learns(compare, case):
    """Training moves the rows that were used, and never the padding row."""

    def scenario(Embedding):
        padding = int(case.rng.randint(6))
        layer = loaded(case, Embedding(6, 2, padding_idx=padding), weight=(6, 2))
        batches = [case.randint(6, size, 5).clone() for size in (3, 1, 2)]
        batches[0][:, -1] = batches[2][0, 2:] = padding
        yield from trained(case, layer, batches)

    compare(scenario)


@pytest.mark.task("LayerNorm")
@pytest.mark.parametrize(
    "pairs",
    [[((5,), 5), ((1, 7), (7,)), ((4, 4, 4), 4)], [((2, 3, 2, 5), (3, 2, 5)), ((3, 3), (3, 3))]],
)
def test_layer_norm_shapes(compare, case, pairs):
    """Any number of last axes can be normalised, with any number of axes before them."""

    def scenario(LayerNorm):
        for shape, last in pairs:
            layer = norm(case, LayerNorm, last, eps=0.1)
            yield f"{last} of {shape}", both_ways(case, layer, strided(case, *shape))

    compare(scenario)


@pytest.mark.task("LayerNorm")
def test_layer_norm_of_flat_rows(compare, case):
    """Samples that hardly vary are handled as the formula says, in evaluation mode too."""

    def scenario(LayerNorm):
        input = case.randn(3, 4) * case.tensor([[1e-3], [0], [1]]) + 2
        return norm(case, LayerNorm, 4).eval()(input)

    compare(scenario)


@pytest.mark.task("LayerNorm")
def test_layer_norm_learns(compare, case):
    """An optimizer trains a new layer as it trains torch's."""

    def scenario(LayerNorm):
        layer = loaded(case, LayerNorm((2, 3)))
        yield from trained(case, layer, [case.randn(size, 2, 3) for size in (4, 1, 2)])

    compare(scenario)


@pytest.mark.task("MaxPool2d")
@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": (3, 2)},
        {"kernel_size": 2, "stride": (3, 1)},
        {"kernel_size": (4, 3), "stride": 2, "padding": (2, 1)},
    ],
)
def test_max_pool_windows(compare, case, options):
    """One layer pools images of any size, sign and memory layout."""

    def scenario(MaxPool2d):
        layer = MaxPool2d(**options)
        for shape, offset in [((2, 3, 7, 5), -5000), ((1, 1, 3, 3), 0)]:
            yield f"shape {shape}", both_ways(case, layer, strided(case, *shape) + offset)

    compare(scenario)


@pytest.mark.task("MaxPool2d")
def test_max_pool_ties(compare, case):
    """Equal values neither change the output nor multiply the gradient."""

    def scenario(MaxPool2d):
        input = case.randint(2, 2, 2, 4, 6, dtype=torch.float32).requires_grad_()
        output = MaxPool2d(2)(input)
        case.backward(output)
        gradient = torch.zeros_like(input) if input.grad is None else input.grad
        totals = gradient.reshape(2, 2, 2, 2, 3, 2).sum(dim=(3, 5))
        return {"output": output, "total gradient of each window": totals}

    compare(scenario)


@pytest.mark.task("cross_entropy")
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy_options(compare, case, reduction):
    """Ignored rows and label smoothing work together under each reduction."""

    def scenario(cross_entropy):
        for ignored in (0, 3, -1, 255):
            classes = case.rng.permutation([0, 1, 2, 3, 4, ignored, ignored])
            options = {
                "target": case.tensor(classes, dtype=torch.int64),
                "ignore_index": ignored,
                "label_smoothing": float(case.rng.uniform(0.1, 0.4)),
                "reduction": reduction,
            }
            seen = called(case, cross_entropy, {"input": strided(case, 7, 5)}, **options)
            yield f"ignore_index={ignored}", seen

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("cross_entropy")
def test_cross_entropy_is_stable(compare, case):
    """Loss and gradient stay accurate when logits are large or far apart."""

    def scenario(cross_entropy):
        logits = case.randn(4, 4) * case.tensor([[1], [1], [1], [1000]])
        logits = logits + case.tensor([[2000], [-2000], [0], [0]])
        classes = logits.argmin(dim=1)
        return called(case, cross_entropy, {"input": logits}, target=classes, reduction="none")

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("cross_entropy")
def test_cross_entropy_shapes(compare, case):
    """The loss has the documented shape and dtype for any batch, and changes no argument."""

    def scenario(cross_entropy):
        for rows, reduction in [(1, "none"), (1, "mean"), (6, "mean")]:
            logits, classes = case.randn(rows, 6, dtype=torch.float32), case.randint(6, rows)
            yield f"{rows} rows, {reduction}", cross_entropy(logits, classes, reduction=reduction)
        classes = case.tensor([0, -100], dtype=torch.int64)
        yield "one class", cross_entropy(case.randn(2, 1), classes, reduction="none")

    compare(scenario)


@pytest.mark.task("scaled_dot_product_attention")
@pytest.mark.parametrize("options", [{}, {"is_causal": True, "scale": 1.3}])
def test_attention_shapes(compare, case, options):
    """There may be any leading axes, and more or fewer queries than keys."""

    def scenario(attention):
        for sizes in [((), 3, 5), ((2, 3), 5, 3), ((1,), 1, 4)]:
            yield f"leading axes, L, S = {sizes}", attended(case, attention, *sizes, **options)

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("scaled_dot_product_attention")
def test_attention_masks(compare, case):
    """A mask of any shape that broadcasts hides the right keys."""

    def scenario(attention):
        for shape in [(2, 1, 1, 5), (2, 3, 4, 5), (4, 5)]:
            draws = case.rng.rand(*shape)
            mask = case.tensor(draws >= draws.mean(axis=-1, keepdims=True), dtype=torch.bool)
            yield f"mask {shape}", attended(case, attention, (2, 3), 4, 5, attn_mask=mask)

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("scaled_dot_product_attention")
def test_attention_is_stable(compare, case):
    """The output stays accurate, and hidden keys stay hidden, when scores are large."""

    def scenario(attention):
        query = case.tensor([[-40, 1, 0, 0], [40, 0, 1, 0], [-40, 0, 0, 1]])
        key = case.randn(3, 4).index_fill(1, case.tensor([0], dtype=torch.int64), 100)
        return attention(query, key, case.randn(3, 2), is_causal=True)

    compare(scenario, **ROUNDED_CONSTANTS)


@pytest.mark.task("scaled_dot_product_attention")
def test_self_attention(compare, case):
    """One tensor may be query, key and value at once, and the output keeps its dtype."""

    def scenario(attention):
        tokens = case.randn(2, 5, 3, 4, dtype=torch.float32).transpose(1, 2)
        return attention(tokens, tokens, tokens, is_causal=True)

    compare(scenario)


@pytest.mark.task("BatchNorm1d")
@pytest.mark.parametrize("shapes", [[(5, 3), (3, 3), (2, 3)], [(2, 3, 3), (1, 3, 5), (4, 3, 1)]])
def test_batch_norm_learns(compare, case, shapes):
    """Outputs, gradients and running statistics follow torch's through training and evaluation."""

    def scenario(BatchNorm1d):
        layer = norm(case, BatchNorm1d, 3, eps=0.2, momentum=float(case.rng.uniform(0.2, 0.4)))
        yield from trained(case, layer, [strided(case, *shape) * 2 + 1 for shape in shapes])
        yield "evaluation", both_ways(case, layer.eval(), case.randn(*shapes[0]))
        with torch.no_grad():
            yield "training again, under no_grad", layer.train()(case.randn(*shapes[0]))
        yield "final state", state(layer)

    compare(scenario)


@pytest.mark.task("BatchNorm1d")
def test_batch_norm_from_a_checkpoint(compare, case):
    """The layer evaluates with statistics loaded from a state dict, and keeps the input's dtype."""

    def scenario(BatchNorm1d):
        layer = norm(case, BatchNorm1d, 4, torch.float32).eval()
        saved = {"running_mean": case.randn(4), "running_var": case.randn(4).abs() + 0.5}
        layer.load_state_dict(layer.state_dict() | saved)
        for shape in [(1, 4), (2, 4, 4)]:
            yield f"shape {shape}", layer(case.randn(*shape, dtype=torch.float32))
        yield "state", state(layer)

    compare(scenario)


@pytest.mark.task("BatchNorm1d")
def test_batch_norm_needs_two_values(compare, case):
    """Training refuses exactly those batches that have too few values for a variance."""

    def scenario(BatchNorm1d):
        layer = loaded(case, BatchNorm1d(1))
        yield "two values", layer(case.randn(1, 1, 2))
        for shape in [(1, 3), (1, 3, 1)]:
            layer, input = loaded(case, BatchNorm1d(3)), case.randn(*shape)
            yield f"shape {shape}", case.raised(lambda layer=layer, input=input: layer(input))

    compare(scenario)


@pytest.mark.task("Conv2d")
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 3, 7, 5), {"kernel_size": (3, 2), "stride": (3, 2), "padding": (1, 0)}),
        ((1, 2, 2, 3), {"kernel_size": 1, "stride": (1, 2), "padding": (2, 1)}),
        ((1, 1, 2, 2), {"kernel_size": 4, "padding": 1}),
    ],
)
def test_conv_geometry(compare, case, shape, options):
    """Kernel, stride and padding combine correctly, for any image size and memory layout."""

    def scenario(Conv2d):
        return both_ways(case, conv(case, Conv2d, shape[1], 2, **options), strided(case, *shape))

    compare(scenario)


@pytest.mark.task("Conv2d")
def test_conv_learns(compare, case):
    """An optimizer trains the layer as it trains torch's, on images of changing size."""

    def scenario(Conv2d):
        layer = conv(case, Conv2d, 2, 2, kernel_size=2)
        yield from trained(case, layer, [case.randn(2, 2, 3, 3), case.randn(1, 2, 4, 2)])

    compare(scenario)


@pytest.mark.task("Conv2d")
def test_conv_without_bias(compare, case):
    """Without a bias, the weight is the only state, and the output keeps the input's dtype."""

    def scenario(Conv2d):
        layer = conv(case, Conv2d, 2, 1, torch.float32, kernel_size=(1, 3), bias=False)
        return layout(layer) | {"output": layer(case.randn(3, 2, 2, 5, dtype=torch.float32))}

    compare(scenario)
