"""# Layers and losses

A layer is an `nn.Module`: an object that owns some tensors and computes with them in `forward`.
Here you rebuild torch's layers from plain tensor operations. Autograd supplies every gradient, as
long as the computation stays in tensors: `.item()`, `.detach()` and NumPy all cut the graph.

    class Gain(nn.Module):
        def __init__(self, size):
            super().__init__()                              # always first
            self.weight = nn.Parameter(torch.ones(size))    # learned by an optimizer
            self.register_buffer("calls", torch.tensor(0))  # remembered, but not learned

        def forward(self, input):
            if self.training:
                self.calls += 1
            return input * self.weight

    gain = Gain(3)
    gain(torch.randn(5, 3))    # call the module, and it calls forward
    list(gain.state_dict())    # ['weight', 'calls']
    gain.eval()                # gain.training is False until gain.train()

## State

A module tracks its **parameters** and **buffers**. They make up `state_dict()`, and `.to()` moves
them to another device or dtype. A tensor in a plain attribute is neither saved nor moved. Use
torch's names and shapes, and your layer can load weights that torch's layer trained.

To change state without autograd recording it, work under `torch.no_grad()`:

    with torch.no_grad():
        gain.weight.uniform_(-1, 1)    # a trailing underscore means "in place"

## Dtypes and devices

Create parameters in the default dtype; whoever uses the layer converts it. Everything in this
module returns the dtype and device of its input (of its weights, if the input holds indices), and
leaves the input as it is. So a tensor made inside `forward` must follow the input: use
`torch.zeros_like(input)` and its relatives, or pass `device=input.device`.

## Shapes

The batch comes first. Images are `(N, C, H, W)`: batch, channels, height, width. Broadcasting lines
shapes up from the right, so a vector meets the *last* axis unless you give it more axes.

    images = torch.randn(8, 3, 32, 32)
    images.mean(dim=(2, 3), keepdim=True).shape     # (8, 3, 1, 1): broadcasts against images
    (images * gain.weight[:, None, None]).shape     # one factor for each channel

Convolution and pooling look at sliding windows. A Python loop over them is right but slow.
`Tensor.unfold` gives all the windows along one axis at once, and `nn.functional.unfold` all the
patches of an image.

    torch.arange(7).unfold(0, 3, 2)    # axis 0, size 3, step 2: [[0, 1, 2], [2, 3, 4], [4, 5, 6]]
"""

import math

import torch
from torch import Tensor, nn

from grader import given, task


@given
def pair(size: int | tuple[int, int]) -> tuple[int, int]:
    """A size as (height, width). One int stands for both."""
    return (size, size) if isinstance(size, int) else size


@task(
    points=1,
    reference="torch.nn.functional.mse_loss",
    forbid=[
        "torch.nn.MSELoss",
        "torch.nn.functional.mse_loss",
        "torch.nn.functional.huber_loss",
        "torch.nn.functional.smooth_l1_loss",
    ],
    hints=[
        "Work out the error of every element first, and reduce afterwards.",
        "Without a `dim`, `.mean()` and `.sum()` reduce over all the axes.",
    ],
)
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """The squared error between predictions and targets: the usual loss for regression.

    `input` and `target` have the same shape, which may be any. `reduction` is one of:

    - "none": the squared difference of each pair of elements, in that same shape;
    - "sum": their sum, as a tensor of shape ();
    - "mean": their mean over all elements, as a tensor of shape ().

    The result has the dtype and device of `input`. Gradients reach both arguments, and neither is
    changed.

    Example: input [1., 2.] and target [0., 5.] give [1., 9.], with sum 10 and mean 5.
    """
    errors = (input - target) ** 2
    if reduction == "none":
        return errors
    return errors.sum() if reduction == "sum" else errors.mean()


@task(
    points=2,
    reference="torch.nn.Linear",
    forbid=["torch.nn.Linear", "torch.nn.functional.linear"],
    hints=[
        "Wrap a tensor in nn.Parameter and assign it to `self`, and the module tracks it.",
        "`torch.empty(...).uniform_(low, high)` draws the starting values.",
        "`@` works on the last axis of its left side, however many axes come before it. Which way "
        "round must the weight be for the sizes to meet?",
    ],
)
class Linear(nn.Module):
    """A fully connected layer: every output is a weighted sum of all the inputs.

        output[..., j] = bias[j] + sum over i of weight[j, i] * input[..., i]

    Parameters, and the only entries of `state_dict()`:

    - `weight`, of shape (out_features, in_features);
    - `bias`, of shape (out_features,). With `bias=False` there is none, and nothing is added.

    Every element of both starts as a uniform random draw between -b and b, where
    b = 1 / sqrt(in_features).

    The input has shape (..., in_features), with any number of leading axes, or none. The output has
    shape (..., out_features) and the input's dtype and device. The input is not changed.

    Example: weight [[1., 2.]] and bias [10.] turn the input [3., 4.] into [21.].
    """

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        super().__init__()
        bound = 1 / math.sqrt(in_features)
        self.weight = nn.Parameter(torch.empty(out_features, in_features).uniform_(-bound, bound))
        self.bias = (
            nn.Parameter(torch.empty(out_features).uniform_(-bound, bound)) if bias else None
        )

    def forward(self, input: Tensor) -> Tensor:
        output = input @ self.weight.T
        return output if self.bias is None else output + self.bias


@task(
    points=2,
    reference="torch.nn.Dropout",
    forbid=[
        "torch.nn.Dropout",
        "torch.nn.functional.dropout",
        "torch.feature_dropout",
        "torch.alpha_dropout",
        "torch.feature_alpha_dropout",
        "torch.ops.aten._fused_dropout",
    ],
    hints=[
        "`self.training` tells the mode, and `train()` and `eval()` set it for you.",
        "A uniform random number between 0 and 1 is below p with probability p.",
        "Multiply by a random mask and by the scale. Treat p = 1 separately, since the scale "
        "would divide by zero.",
    ],
)
class Dropout(nn.Module):
    """Zeroes random elements during training, so that a network cannot rely on any one of them.

    In training mode, each element becomes 0 with probability `p`, independently of the others and
    afresh on every call. The rest are multiplied by 1 / (1 - p), which keeps each element's
    expected value. Gradients flow through the survivors, with the same factor. At p = 1 the output
    is all zeros. In evaluation mode the output equals the input, whatever `p` is.

    The input has any shape and is not changed. The output has its shape, dtype and device. The
    constructor raises ValueError unless 0 <= p <= 1.

    Example: in training mode, Dropout(0.75) may turn [1., 2., 3., 4.] into [0., 8., 0., 0.].
    """

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"p is a probability, so it cannot be {p}")
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        keep = torch.empty_like(input).bernoulli_(1 - self.p)
        return input * keep / (1 - self.p) if self.p < 1 else input * keep


@task(
    points=3,
    reference="torch.nn.Embedding",
    forbid=[
        "torch.nn.Embedding",
        "torch.nn.EmbeddingBag",
        "torch.nn.functional.embedding",
        "torch.nn.functional.embedding_bag",
    ],
    hints=[
        "Indexing a matrix with a tensor of integers picks rows, and autograd follows it.",
        "`.detach()` gives the same values with no way back for the gradient.",
        "Choose between the rows and their detached twins with torch.where. The condition needs "
        "one more axis than the input has.",
    ],
)
class Embedding(nn.Module):
    """A table of learned vectors, looked up by index: how tokens enter a network.

    The only parameter, and the only entry of `state_dict()`, is `weight`, of shape
    (num_embeddings, embedding_dim). It starts as standard normal random draws.

    The input is an int64 tensor of any shape, with values from 0 to num_embeddings - 1, and is not
    changed. The output has shape (*input.shape, embedding_dim) and the weight's dtype and device:
    each index is replaced by its row. A row that is used twice receives both gradients.

    `padding_idx`, unless it is None, is the index (0 or more) that fills up short sequences. Its
    row starts as zeros, and its gradient is always zero. It is looked up like any other row, so if
    other values are loaded into it, the output shows them.

    Example: weight [[1., 2.], [3., 4.]] turns [1, 1, 0] into [[3., 4.], [3., 4.], [1., 2.]].
    """

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None
    ) -> None:
        super().__init__()
        table = torch.randn(num_embeddings, embedding_dim)
        if padding_idx is not None:
            table[padding_idx] = 0
        self.weight = nn.Parameter(table)
        self.padding_idx = padding_idx

    def forward(self, input: Tensor) -> Tensor:
        rows = self.weight[input]
        if self.padding_idx is None:
            return rows
        is_padding = (input == self.padding_idx)[..., None]
        return torch.where(is_padding, rows.detach(), rows)


@task(
    points=3,
    reference="torch.nn.LayerNorm",
    forbid=[
        "torch.nn.LayerNorm",
        "torch.nn.functional.layer_norm",
        "torch.nn.functional.group_norm",
        "torch.nn.functional.instance_norm",
        "torch.nn.functional.batch_norm",
        "torch.nn.functional.rms_norm",
        "torch.ops.aten._native_batch_norm_legit",
    ],
    hints=[
        "`mean` and `var` take a tuple of axes, and negative axes count from the end.",
        "Keep the reduced axes, so that the statistics broadcast against the input.",
        "By default `var` divides by n - 1. Look up its `correction` argument.",
    ],
)
class LayerNorm(nn.Module):
    """Standardises each sample by its own statistics, as transformers do.

        output = (input - mean) / sqrt(var + eps) * weight + bias

    `normalized_shape` is a tuple of the input's last sizes; an int n stands for (n,). The mean and
    the variance are taken over all those last axes together, separately for every position along
    the leading axes, of which there may be any number, or none. The variance is the biased one: it
    divides by the number of values. Training and evaluation mode behave alike.

    The parameters, and the only entries of `state_dict()`, are `weight` (ones at first) and `bias`
    (zeros at first), both of shape `normalized_shape`.

    The output has the input's shape, dtype and device. The input is not changed.

    Example: a new LayerNorm(2) turns [[1., 3.], [50., 10.]] into about [[-1., 1.], [1., -1.]].
    """

    def __init__(self, normalized_shape: int | tuple[int, ...], eps: float = 1e-5) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(normalized_shape))
        self.bias = nn.Parameter(torch.zeros(normalized_shape))
        self.eps = eps

    def forward(self, input: Tensor) -> Tensor:
        axes = tuple(range(-self.weight.ndim, 0))
        var, mean = torch.var_mean(input, dim=axes, correction=0, keepdim=True)
        return (input - mean) / torch.sqrt(var + self.eps) * self.weight + self.bias


@task(
    points=3,
    reference="torch.nn.MaxPool2d",
    forbid=[
        "torch.nn.MaxPool2d",
        "torch.nn.functional.max_pool1d",
        "torch.nn.functional.max_pool2d",
        "torch.nn.functional.max_pool3d",
        "torch.nn.functional.adaptive_max_pool2d",
        "torch.nn.functional.adaptive_max_pool3d",
        "torch.ops.aten.max_pool2d_with_indices",
        "torch.ops.aten.max_pool3d_with_indices",
        "torch.ops.aten.fractional_max_pool2d",
    ],
    hints=[
        "Pad first, with a value that can never be the largest. nn.functional.pad takes its "
        "amounts starting from the last axis.",
        "`Tensor.unfold` along the height and then along the width puts each window on two new "
        "axes at the end. `amax` reduces several axes at once.",
    ],
)
class MaxPool2d(nn.Module):
    """Shrinks images by keeping the largest value of each window, channel by channel.

    Each option is an int or a (height, width) tuple. A window of `kernel_size` starts in the top
    left corner and moves by `stride`, which is `kernel_size` if it is None. `padding`, at most half
    the kernel, adds that many rows above and below, and columns left and right. Padding never wins
    the maximum. Windows that would stick out of the padded image are left out.

    The input has shape (N, C, H, W) and is not changed. The output has its dtype and device, and
    shape (N, C, H_out, W_out), where H_out = (H + 2 * padding - kernel_size) // stride + 1, and
    W_out likewise. A window's gradient goes to its largest element. In a tie it may go to any one
    of the largest, or be split among them.

    Example: MaxPool2d(2) turns the image [[1., 5., 2., 0.], [3., 4., 8., 7.]] into [[5., 8.]].
    """

    def __init__(
        self,
        kernel_size: int | tuple[int, int],
        stride: int | tuple[int, int] | None = None,
        padding: int | tuple[int, int] = 0,
    ) -> None:
        super().__init__()
        self.kernel_size = pair(kernel_size)
        self.stride = self.kernel_size if stride is None else pair(stride)
        self.padding = pair(padding)

    def forward(self, input: Tensor) -> Tensor:
        top, left = self.padding
        windows = nn.functional.pad(input, (left, left, top, top), value=-math.inf)
        for axis, size, step in zip((2, 3), self.kernel_size, self.stride, strict=True):
            windows = windows.unfold(axis, size, step)
        return windows.amax(dim=(-2, -1))


@task(
    points=4,
    reference="torch.nn.functional.cross_entropy",
    forbid=[
        "torch.nn.CrossEntropyLoss",
        "torch.nn.NLLLoss",
        "torch.nn.functional.cross_entropy",
        "torch.nn.functional.nll_loss",
        "torch.ops.aten.cross_entropy_loss",
        "torch.ops.aten.nll_loss_forward",
        "torch.ops.aten.nll_loss2d_forward",
    ],
    hints=[
        "Never form the probabilities: a tiny one rounds to 0, and its log is -inf. torch has "
        "functions that go straight to their logs.",
        "`gather` picks one entry from each row. An ignored target may be no valid index, so "
        "replace it before you pick.",
        "Compute a loss for every row, zero the ignored ones, and only then reduce.",
    ],
)
def cross_entropy(
    input: Tensor,
    target: Tensor,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The usual loss for classification, from raw scores (logits) and the right classes.

    `input` has shape (N, C). `target` is int64 of shape (N,), and each entry is a class from 0 to
    C - 1 or equals `ignore_index`. With p = softmax(row), t = its target and s = label_smoothing:

        loss of a row = -(1 - s) * log p[t] - s * (mean of log p over all C classes)

    A row whose target equals `ignore_index` (which may itself be a class) has loss 0 and no effect
    on any gradient. At least one row is not ignored. `reduction` is one of:

    - "none": the loss of each row, shape (N,);
    - "sum": their sum, shape ();
    - "mean": their sum divided by the number of rows that are not ignored, shape ().

    Loss and gradient stay accurate for logits in the thousands. The result has the dtype and device
    of `input`, and neither argument is changed. You may use softmax, log_softmax and logsumexp.

    Example: input [[0., 0.], [0., 1000.]] and target [1, 0] give the row losses [0.6931, 1000.].
    """
    log_p = input.log_softmax(dim=1)
    ignored = target == ignore_index
    classes = target.masked_fill(ignored, 0)
    picked = log_p.gather(1, classes[:, None]).squeeze(1)
    losses = -(1 - label_smoothing) * picked - label_smoothing * log_p.mean(dim=1)
    losses = losses.masked_fill(ignored, 0)
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.sum() / (~ignored).sum()


@task(
    points=4,
    reference="torch.nn.functional.scaled_dot_product_attention",
    forbid=[
        "torch.nn.MultiheadAttention",
        "torch.nn.functional.scaled_dot_product_attention",
        "torch.nn.functional.multi_head_attention_forward",
        "torch.ops.aten._native_multi_head_attention",
        "torch.ops.aten._scaled_dot_product_attention_math",
        "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu",
    ],
    hints=[
        "One matrix product gives all the scores, of shape (..., L, S). Swap only the last two "
        "axes of the keys.",
        "Mask before the softmax. Which score turns into a weight of exactly 0?",
        "A causal mask is a lower triangle: see `tril`, and `masked_fill`.",
    ],
)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """Attention: each query receives an average of the values, weighted by how well their keys fit.

    The shapes are query (..., L, E), key (..., S, E) and value (..., S, V), with the same leading
    axes (batch, heads), or none. The output has shape (..., L, V).

        score[i, j] = scale * (query[i] . key[j])       scale is 1 / sqrt(E) if it is None
        weight[i]   = softmax of score[i] over the keys that query i may see; 0 for the others
        output[i]   = sum over j of weight[i, j] * value[j]

    A query sees every key, unless one of these is given (never both):

    - `attn_mask`, a bool tensor that broadcasts to (..., L, S), is True where query i may see key
      j. It leaves each query at least one key.
    - `is_causal` lets query i see the keys j <= i, also when L differs from S.

    The result stays accurate for scores in the thousands, and has the dtype and device of `query`.
    Gradients reach query, key and value. No argument is changed. You may use softmax.

    Example: with all scores equal and value [[2.], [4.]], two queries get [[3.], [3.]], or
    [[2.], [3.]] if `is_causal`.
    """
    if scale is None:
        scale = 1 / math.sqrt(query.shape[-1])
    scores = query @ key.mT * scale
    if is_causal:
        attn_mask = torch.ones_like(scores, dtype=torch.bool).tril()
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -math.inf)
    return scores.softmax(dim=-1) @ value


@task(
    points=5,
    reference="torch.nn.BatchNorm1d",
    forbid=[
        "torch.nn.BatchNorm1d",
        "torch.nn.modules.batchnorm",
        "torch.nn.functional.batch_norm",
        "torch.nn.functional.instance_norm",
        "torch.nn.functional.layer_norm",
        "torch.nn.functional.group_norm",
        "torch.nn.functional.rms_norm",
        "torch.ops.aten._native_batch_norm_legit",
        "torch.ops.aten._batch_norm_with_update",
        "torch.ops.aten.batch_norm_update_stats",
    ],
    hints=[
        "Start with (N, C) in training mode. The running statistics are buffers: see "
        "`register_buffer` in the lesson.",
        "Two variances are in play: see the `correction` argument of `var`. Update the buffers "
        "under `torch.no_grad()`, but keep the graph for the statistics that make the output.",
        "With the channels moved to the last axis, both kinds of input are a table of n rows and C "
        "columns, and per-channel vectors broadcast by themselves.",
    ],
)
class BatchNorm1d(nn.Module):
    """Standardises each channel over the batch, and remembers the statistics for evaluation.

    The input has shape (N, C) or (N, C, L), where C = num_features, so that a channel holds n = N
    or n = N * L values. The output has the input's shape, dtype and device, and the input is not
    changed. For each channel:

        output = (input - mean) / sqrt(var + eps) * weight + bias

    In training mode, mean and var are those of the channel's n values, with var biased (it divides
    by n), and gradients flow through both. If n is 1, raise ValueError. Each call, also one under
    `torch.no_grad()`, adds 1 to `num_batches_tracked` and updates both running statistics:

        running = (1 - momentum) * running + momentum * (the batch's statistic)

    For `running_var`, the batch's statistic is the unbiased variance (it divides by n - 1).

    In evaluation mode, mean and var are the running statistics, n may be 1, and no state changes.

    `state_dict()` holds exactly these, with their starting values:

    - parameters `weight` (ones) and `bias` (zeros), of shape (C,);
    - buffers `running_mean` (zeros) and `running_var` (ones), of shape (C,), never requiring grad;
    - the buffer `num_batches_tracked` (0), int64 of shape ().

    Example: a new BatchNorm1d(1) turns [[1.], [5.]] into about [[-1.], [1.]]. After that,
    running_mean is [0.3] and running_var is [1.7].
    """

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, num_features: int, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(num_features))
        self.bias = nn.Parameter(torch.zeros(num_features))
        self.register_buffer("running_mean", torch.zeros(num_features))
        self.register_buffer("running_var", torch.ones(num_features))
        self.register_buffer("num_batches_tracked", torch.tensor(0))
        self.eps, self.momentum = eps, momentum

    def forward(self, input: Tensor) -> Tensor:
        x = input.movedim(1, -1)  # channels last, where vectors of shape (C,) broadcast
        if self.training:
            rows = x.flatten(end_dim=-2)
            if len(rows) == 1:
                raise ValueError("training needs more than one value per channel")
            var, mean = torch.var_mean(rows, dim=0, correction=0)
            with torch.no_grad():
                self.running_mean.lerp_(mean, self.momentum)
                self.running_var.lerp_(rows.var(dim=0), self.momentum)
                self.num_batches_tracked += 1
        else:
            var, mean = self.running_var, self.running_mean
        output = (x - mean) / torch.sqrt(var + self.eps) * self.weight + self.bias
        return output.movedim(-1, 1)


@task(
    points=5,
    reference="torch.nn.Conv2d",
    forbid=[
        "torch.nn.Conv2d",
        "torch.nn.modules.conv",
        "torch.nn.functional.conv1d",
        "torch.nn.functional.conv2d",
        "torch.nn.functional.conv3d",
        "torch.convolution",
        "torch.ops.aten._slow_conv2d_forward",
        "torch.ops.aten.slow_conv_dilated2d",
        "torch.ops.aten.mkldnn_convolution",
        "torch.ops.aten.cudnn_convolution",
    ],
    hints=[
        "One output value is the dot product of one filter with one patch of the padded input, "
        "across all input channels. A loop over the output's positions is a good first version.",
        "nn.functional.unfold pads, and lays out every patch as a column: "
        "(N, in_channels * kH * kW, number of patches).",
        "Flatten each filter into a row, and the convolution is one matrix product. Then give the "
        "patches their height and width back.",
    ],
)
class Conv2d(nn.Module):
    """Slides learned filters over images: a Linear layer applied to every patch.

    `kernel_size` (kH, kW), `stride` (sH, sW) and `padding` (pH, pW) are each an int or a
    (height, width) tuple. `padded` is the input with pH rows of zeros above and below, and pW
    columns of zeros left and right.

        output[n, o, y, x] = bias[o] + sum over c, i, j of
                             weight[o, c, i, j] * padded[n, c, y * sH + i, x * sW + j]

    The input has shape (N, in_channels, H, W) and is not changed. The output has its dtype and
    device, and shape (N, out_channels, H_out, W_out), where H_out = (H + 2 * pH - kH) // sH + 1,
    and W_out likewise. Loops are allowed, though a real network would find them slow.

    Parameters, and the only entries of `state_dict()`:

    - `weight`, of shape (out_channels, in_channels, kH, kW);
    - `bias`, of shape (out_channels,). With `bias=False` there is none, and nothing is added.

    Every element of both starts as a uniform random draw between -b and b, where
    b = 1 / sqrt(in_channels * kH * kW).

    Example: without bias, the 1 x 2 filter [[1., 10.]] turns the image [[1., 2., 3.]] into
    [[21., 32.]].
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | tuple[int, int],
        stride: int | tuple[int, int] = 1,
        padding: int | tuple[int, int] = 0,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = pair(kernel_size), pair(stride), pair(padding)
        patch = (in_channels, *self.kernel_size)
        bound = 1 / math.sqrt(math.prod(patch))
        self.weight = nn.Parameter(torch.empty(out_channels, *patch).uniform_(-bound, bound))
        self.bias = (
            nn.Parameter(torch.empty(out_channels).uniform_(-bound, bound)) if bias else None
        )

    def forward(self, input: Tensor) -> Tensor:
        kernel, stride, padding = self.kernel_size, self.stride, self.padding
        patches = nn.functional.unfold(input, kernel, padding=padding, stride=stride)
        output = self.weight.flatten(1) @ patches  # (N, out_channels, number of patches)
        if self.bias is not None:
            output = output + self.bias[:, None]
        height = (input.shape[2] + 2 * padding[0] - kernel[0]) // stride[0] + 1
        return output.reshape(*output.shape[:2], height, -1)
