"""# Tensors

A tensor is a grid of numbers with a **shape**, a **dtype** (the kind of number) and a **device**
(where its memory is: `"cpu"`, or `"cuda"` for a GPU). The `"meta"` device keeps shapes but no
values, so you can practise with devices on any machine.

    import torch

    x = torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    x.shape, x.dtype, x.device                # (2, 3), torch.float32, cpu
    torch.zeros(4, dtype=torch.int64, device=x.device)
    moved = x.to("meta")                      # x itself stays where it was

## New tensors, and old ones changed

Most operations return a new tensor. Those whose names end in `_`, and operators such as `*=`,
write into an existing one. Assigning to a name never changes a tensor.

    y = x                                     # a second name for the same tensor
    y = y * 2                                 # y now names a new tensor, and x is as before
    y.mul_(10)                                # in place
    torch.mul(x, 3, out=y)                    # into memory that exists already

## Views and copies

Indexing with integers and slices gives a **view**: another way to look at the same memory.
Indexing with a tensor or a list gives a copy, and so does `clone()`.

    x[0, 1:]                                  # [2., 3.], a view
    x[(x < 2) | (x > 5)]                      # [1., 6.], a copy: a bool tensor is a mask
    torch.where(x > 3, x, -x)                 # chooses element by element
    x.gather(1, torch.tensor([[2], [0]]))     # [[3.], [4.]]: a position for each row

`view` and `reshape` keep the elements in reading order and only regroup them. `permute` and
`transpose` reorder the axes. `view` never copies, so it fails on some layouts of memory.

    x.reshape(3, 2)                           # [[1., 2.], [3., 4.], [5., 6.]]
    x.permute(1, 0)                           # [[1., 4.], [2., 5.], [3., 6.]]

## Broadcasting

When shapes differ, torch lines them up **from the right** and stretches axes of size 1. That saves
loops, but hides bugs: `(N, 1)` minus `(N,)` is `(N, N)`, with no error. `unsqueeze(dim)` adds an
axis of size 1 and `squeeze(dim)` removes one. A negative `dim` counts from the end.

    x.sum(dim=1)                              # shape (2,): the axis is gone
    x / x.sum(dim=1, keepdim=True)            # (2, 3) / (2, 1): each row now sums to 1

## NumPy and gradients

`x.numpy()` and `torch.from_numpy(array)` share memory; `torch.tensor(array)` copies. NumPy knows
only the cpu, and its floats default to float64 where torch's default to float32.

If a tensor has `requires_grad=True`, torch records what is computed from it, in order to find
gradients later. `detach()` gives the same values without that record. Where a task says
"differentiable", keep to tensor operations: `.item()` and NumPy lose the record.

Unless a task says otherwise, leave its inputs unchanged and return a result on their device.
"""

from typing import Any

import torch
from numpy.typing import NDArray

from grader import task


@task(
    points=1,
    hints=[
        "The functions that make tensors all take `dtype=` and `device=`.",
        "torch.zeros and torch.ones have a sibling that takes any value.",
    ],
)
def filled(
    shape: tuple[int, ...], value: float, dtype: torch.dtype, device: torch.device | str
) -> torch.Tensor:
    """Return a new tensor of this shape, dtype and device, whose every element is `value`.

    `value` is a Python float for a floating dtype, and an int for an integer one. `shape` may be
    `()`, for a single number, or contain a 0. Writing to one element must not change another.

        filled((2, 3), 7, torch.int32, "cpu")  # [[7, 7, 7], [7, 7, 7]]
    """
    return torch.full(shape, value, dtype=dtype, device=device)


@task(
    points=1,
    hints=[
        "Which ways of adding make a new tensor, and which write into an old one?",
        "`+=` and `add_` work in place. The plain operator does not.",
    ],
)
def add_new(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Return the sum of `x` and `y` in a new tensor, and leave both as they are.

    They have the same dtype, and shapes that broadcast together. Differentiable.

        add_new(torch.tensor([[10], [20]]), torch.tensor([1, 2]))  # [[11, 12], [21, 22]]
    """
    return x + y


@task(
    points=1,
    hints=[
        "`out = ...` gives the name a new meaning. The caller's tensor does not notice.",
        "Most functions of torch take a keyword argument that says where the result should go.",
    ],
)
def add_into(x: torch.Tensor, y: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    """Overwrite the memory of `out` with the sum of `x` and `y`, and return `out` itself.

    All three have the same shape and dtype, and none requires grad. `out` may hold anything
    beforehand, even NaN. It may be a view of a larger tensor, or be `x` or `y`.

        out = torch.empty(2)
        add_into(torch.tensor([1.0, 2.0]), torch.tensor([10.0, 20.0]), out)
        out  # [11., 22.]
    """
    return torch.add(x, y, out=out)


@task(
    points=1,
    hints=[
        "`x = x + y` makes a new tensor, which the caller never sees.",
        "Use a method that ends in `_`, or an operator that ends in `=`, on `x` but not on `y`.",
    ],
)
def add_in_place(x: torch.Tensor, y: torch.Tensor, alpha: float = 1) -> torch.Tensor:
    """Add `alpha` times `y` to `x`, in the memory of `x`, and return `x` itself.

    Both have the same floating dtype, and neither requires grad. `y` broadcasts to the shape of
    `x`, and stays as it is. `x` may be a view of a larger tensor.

        x = torch.tensor([1.0, 2.0])
        add_in_place(x, torch.tensor([10.0, 20.0]), alpha=0.5)
        x  # [6., 12.]
    """
    return x.add_(y, alpha=alpha)


@task(
    points=1,
    hints=[
        "Give one index for each axis. A bare `:` takes a whole axis.",
        "An integer index removes its axis and gives a view. A list of indices gives a copy.",
    ],
)
def column(x: torch.Tensor, j: int) -> torch.Tensor:
    """Return column `j` of the (rows, columns) matrix `x`, as a view of shape (rows,).

    Writing to the result changes `x`, and the other way round. A negative `j` counts from the
    end. `x` may itself be a view, such as a transpose.

        column(torch.tensor([[1, 2, 3], [4, 5, 6]]), 1)  # [2, 5]
    """
    return x[:, j]


@task(
    points=1,
    hints=[
        "np.array(...) copies whatever it is given.",
        "Tensors have a method that hands their memory to NumPy. Call nothing else before it.",
    ],
)
def share_with_numpy(x: torch.Tensor) -> NDArray[Any]:
    """Return a NumPy array with the shape and dtype of `x` that shares its memory.

    Writing to either changes the other. `x` is on the cpu, does not require grad and has a dtype
    that NumPy knows. It may be a view, such as a transpose.

        x = torch.zeros(2)
        array = share_with_numpy(x)
        x += 1
        array  # [1., 1.]
    """
    return x.numpy()


@task(
    points=1,
    hints=[
        "torch.tensor(...) copies whatever it is given, and so does a change of dtype.",
        "The lesson names the function that wraps an array's memory in a tensor.",
    ],
)
def share_with_torch(array: NDArray[Any]) -> torch.Tensor:
    """Return a cpu tensor with the shape and dtype of `array` that shares its memory.

    Writing to either changes the other. `array` may be a view, such as a transpose or every
    second column, but not a reversed one.

        array = np.zeros(2)
        x = share_with_torch(array)
        array += 1
        x  # [1., 1.], float64
    """
    return torch.from_numpy(array)


@task(
    points=2,
    hints=[
        "Three things make `.numpy()` refuse: a gradient record, a GPU and bfloat16.",
        "Deal with each in turn. For a plain cpu tensor none of those steps copies anything.",
    ],
)
def to_numpy(x: torch.Tensor) -> NDArray[Any]:
    """Return the values of `x` as a NumPy array of the same shape that shares no memory with it.

    `x` is a dense tensor of floats, integers or bools on the cpu or a GPU. It may require grad,
    and then still does afterwards. Keep its dtype, except that bfloat16, which NumPy lacks,
    becomes float32. A tensor of shape () gives an array of shape (), not a number.

        to_numpy(torch.ones(2, requires_grad=True) * 3)  # array([3., 3.], dtype=float32)
    """
    if x.dtype == torch.bfloat16:
        x = x.float()
    return x.detach().cpu().numpy().copy()


@task(
    points=1,
    hints=[
        "A comparison gives a tensor of bools, and such a mask can be used as an index.",
        "Combine two masks with `&`, not `and`, and put each comparison in parentheses.",
    ],
)
def select_between(x: torch.Tensor, low: float, high: float) -> torch.Tensor:
    """Return the elements of `x` that are at least `low` and less than `high`, in reading order.

    `x` has any shape. The result has one axis, which may be empty, and the dtype of `x`. NaN lies
    in no range. Differentiable.

        select_between(torch.tensor([[4, 1], [2, 5]]), 2, 5)  # [4, 2]
    """
    return x[(x >= low) & (x < high)]


@task(
    points=1,
    hints=[
        "Subtract them as they are, and look at the shape that you get.",
        "Remove the axis of size 1 first. Say which axis you mean, because N may be 1 too.",
    ],
)
def residuals(predictions: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return each prediction minus its target, with shape (N,).

    `predictions` has shape (N, 1), as a model with one output gives it, and `targets` has shape
    (N,) and the same dtype. N may be 1. Differentiable.

        residuals(torch.tensor([[3.0], [5.0]]), torch.tensor([1.0, 6.0]))  # [2., -1.]
    """
    return predictions.squeeze(1) - targets


@task(
    points=2,
    hints=[
        "Two things happen here: axes change places, and two axes become one.",
        "reshape can merge neighbouring axes, but only permute or transpose can move the channels.",
    ],
)
def pixel_rows(images: torch.Tensor) -> torch.Tensor:
    """Turn (N, C, H, W) images into (N, H * W, C): a row for each pixel, holding its channels.

    Pixels come in reading order, so `result[n, h * W + w, c]` is `images[n, c, h, w]`. Any size
    may be 1, and `images` may be a view, such as a crop. The result has the same dtype, and may
    be a view or a copy. Differentiable.

        pixel_rows(torch.tensor([[[[1, 2, 3]], [[7, 8, 9]]]]))  # [[[1, 7], [2, 8], [3, 9]]]
    """
    n, c, h, w = images.shape
    return images.permute(0, 2, 3, 1).reshape(n, h * w, c)


@task(
    points=2,
    forbid=[
        "torch.nn.functional.batch_norm",
        "torch.nn.functional.group_norm",
        "torch.nn.functional.instance_norm",
        "torch.nn.functional.layer_norm",
    ],
    hints=[
        "The mean and the variance have to broadcast against `x`, whichever axis they came from.",
        "Use `keepdim=True`. torch.var divides by n - 1 unless you set its `correction`.",
    ],
)
def standardize(x: torch.Tensor, dim: int, eps: float = 1e-5) -> torch.Tensor:
    """Shift and scale `x` to mean 0 and variance 1 along the axis `dim`, which may be negative.

        result = (x - mean) / sqrt(variance + eps)

    The variance is the mean of the squared deviations: it divides by n, not n - 1. Values that
    are constant along `dim` become 0, up to rounding. The result has the shape and floating dtype
    of `x`. Differentiable.

        standardize(torch.tensor([[1.0, 10.0], [3.0, 30.0]]), dim=0)  # about [[-1, -1], [1, 1]]
    """
    mean = x.mean(dim, keepdim=True)
    variance = x.var(dim, correction=0, keepdim=True)
    return (x - mean) / (variance + eps).sqrt()


@task(
    points=2,
    hints=[
        "`scores[:, labels]` takes every label from every row. You want one for each row.",
        "gather needs an index with as many axes as `scores`, and returns the shape of that index.",
        "Give `labels` a last axis of size 1, gather along it, and then remove just that axis.",
    ],
)
def pick(scores: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return, for each example, the score of the class that its label names.

    `scores` has shape (..., C), with one or more leading axes of any size, and `labels` has shape
    (...) and holds int64 values from 0 to C - 1. The result has the shape of `labels` and the
    dtype of `scores`. Differentiable.

        pick(torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]), torch.tensor([2, 0]))  # [3., 4.]
    """
    return scores.gather(-1, labels.unsqueeze(-1)).squeeze(-1)


@task(
    points=2,
    reference="torch.nn.functional.one_hot",
    forbid=["torch.nn.functional.one_hot"],
    hints=[
        "Position c of the new axis answers the question: is this label equal to c?",
        "Give the labels a last axis of size 1, and broadcast them against all the class numbers.",
    ],
)
def one_hot(tensor: torch.Tensor, num_classes: int = -1) -> torch.Tensor:
    """Replace each label by a row of zeros that has a 1 at the label's position.

    `tensor` has any shape (...), even (), and holds at least one int64 label, each from 0 to
    `num_classes` - 1. The result has shape (..., num_classes), dtype int64 and the same device.
    If `num_classes` is -1, use one more than the largest label.

        one_hot(torch.tensor([2, 0]), num_classes=4)  # [[0, 0, 1, 0], [1, 0, 0, 0]]
    """
    if num_classes == -1:
        num_classes = int(tensor.max()) + 1
    classes = torch.arange(num_classes, device=tensor.device)
    return (tensor.unsqueeze(-1) == classes).long()


@task(
    points=3,
    hints=[
        "A mean is a sum divided by a count, and the sum of a mask is a count.",
        "NaN times 0 is still NaN, so replace the unwanted elements instead of multiplying them.",
        "Where the count is 0 the sum is 0 too. Which count would give the right answer there?",
    ],
)
def masked_mean(x: torch.Tensor, mask: torch.Tensor, dim: int) -> torch.Tensor:
    """Average `x` along the axis `dim`, counting only the elements where `mask` is True.

    `mask` is a bool tensor with the shape of `x`, and `dim` may be negative. The result has the
    floating dtype of `x`, and its shape without that axis. Where nothing counts, the mean is 0.
    Differentiable. Elements that do not count may be NaN or infinite: they have no effect on the
    result, and their gradient is 0.

        x = torch.tensor([[1.0, 3.0, 99.0], [4.0, 5.0, 6.0]])
        mask = torch.tensor([[True, True, False], [False, False, False]])
        masked_mean(x, mask, dim=1)  # [2., 0.]
    """
    total = torch.where(mask, x, 0).sum(dim)
    count = mask.sum(dim)
    return total / count.clamp(min=1)


@task(
    points=3,
    reference="torch.cdist",
    forbid=[
        "torch.cdist",
        "torch.pdist",
        "torch.pairwise_distance",
        "torch.ops.aten._cdist_forward",
        "torch.ops.aten._euclidean_dist",
    ],
    hints=[
        "First build every difference between a point of `x1` and one of `x2`: shape (N, M, D).",
        "Shapes (N, 1, D) and (M, D) broadcast to that. Then reduce the last axis.",
    ],
)
def pairwise_distances(x1: torch.Tensor, x2: torch.Tensor) -> torch.Tensor:
    """Return the Euclidean distance from each of N points to each of M points, with shape (N, M).

        result[i, j] = sqrt(sum over d of (x1[i, d] - x2[j, d]) ** 2)

    `x1` has shape (N, D) and `x2` has shape (M, D), where any size may be 1. They and the result
    have the same floating dtype. Equal points are at distance 0, up to rounding, and never NaN.
    Differentiable wherever no two points are equal.

        pairwise_distances(torch.tensor([[0.0, 0.0], [3.0, 0.0]]), torch.tensor([[3.0, 4.0]]))
        # [[5.], [4.]]
    """
    differences = x1.unsqueeze(1) - x2
    return differences.square().sum(dim=-1).sqrt()


@task(
    points=3,
    reference="torch.softmax",
    forbid=[
        "torch.softmax",
        "torch.log_softmax",
        "torch.ops.aten._safe_softmax",
        "torch.ops.aten._masked_softmax",
    ],
    hints=[
        "exp(1000) is infinite. What happens to the formula if every score is shifted alike?",
        "Shift each slice so that its own largest score is 0. Reduce with `keepdim=True`.",
    ],
)
def softmax(input: torch.Tensor, dim: int) -> torch.Tensor:
    """Turn scores into probabilities that sum to 1 along the axis `dim`, which may be negative.

        result[i] = exp(input[i]) / (sum over j of exp(input[j]))

    The result has the shape and floating dtype of `input`. It must be right even where exp would
    overflow or underflow, as for scores near 1000 or -1000. A score of -inf gets probability 0;
    each slice along `dim` has at least one finite score. Differentiable.

        softmax(torch.tensor([1000.0, 1000.0, -torch.inf]), dim=0)  # [0.5, 0.5, 0.]
    """
    shifted = input - input.amax(dim, keepdim=True)
    weights = shifted.exp()
    return weights / weights.sum(dim, keepdim=True)


@task(
    points=3,
    hints=[
        "`.to(device)` returns the moved tensor. It does not move the one that you call it on.",
        "Handle a tensor, then each kind of container by calling yourself on its items.",
        "A named tuple has `_fields`, and its class takes the items as separate arguments.",
    ],
)
def move_batch(batch: Any, device: torch.device | str) -> Any:
    """Return `batch` with every tensor in it on `device`.

    `batch` is a tensor, or dicts, lists, tuples and named tuples nested to any depth. Each
    container comes back as the same type, with its keys and their order. Anything else, such as
    a string, a number, a NumPy array or None, is passed through as it is.

    Tensors keep their dtype, and moving them is differentiable. One that is on `device` already
    need not be copied. Leave `batch` and the containers inside it unchanged.

        move_batch({"x": [torch.ones(2)], "name": "cat"}, "meta")
        # {"x": [a tensor on meta], "name": "cat"}
    """
    if isinstance(batch, torch.Tensor):
        return batch.to(device)
    if isinstance(batch, dict):
        return {key: move_batch(value, device) for key, value in batch.items()}
    if isinstance(batch, list | tuple):
        items = [move_batch(item, device) for item in batch]
        return type(batch)(*items) if hasattr(batch, "_fields") else type(batch)(items)
    return batch
