"""What cuda does when tensors on the cpu and on the GPU meet in one call.

A call is refused only if it is certain that cuda refuses it. A call that is not listed cannot be
simulated.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from grader.run.simulation.places import (
    GPU,
    META,
    CannotSimulate,
    Origin,
    Place,
    place_of,
    tensors_in,
)
from grader.run.torch_private import overloads_of

_FOLLOW_THE_FIRST = """
    copy_ fill_ expand_as view_as reshape_as resize_as_ is_same_size is_set_to result_type
    new_full new_zeros new_ones new_empty new_tensor full_like _has_compatible_shallow_copy_type
"""
_OPERATORS = "add sub mul div truediv floordiv mod pow eq ne lt le gt ge and or xor maximum minimum"
_JOINS = "cat concat concatenate stack hstack vstack dstack column_stack"
_TAKE_NO_NUMBERS = "cross_entropy nll_loss embedding quantile"  # their parts check the devices
_STRICT = """
    matmul mm bmm mv dot outer inner addmm addmv baddbmm einsum tensordot cdist dist linear bilinear
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d embedding
    batch_norm layer_norm group_norm instance_norm rms_norm scaled_dot_product_attention
    cross_entropy nll_loss mse_loss l1_loss binary_cross_entropy binary_cross_entropy_with_logits
    smooth_l1_loss huber_loss kl_div cosine_similarity pairwise_distance
    gather scatter scatter_add scatter_reduce index_select index_add index_copy index_fill
    masked_fill masked_select masked_scatter where max min equal allclose isclose
    take_along_dim multi_head_attention_forward
"""


class Misplaced(Exception):
    """A real GPU would raise here too. `origin` is where the tensor on the cpu came from."""

    origin: Origin = None


class Mixed(Misplaced, RuntimeError):
    def __init__(self, stray: Place) -> None:
        super().__init__("Expected all tensors to be on the same device, but found cuda:0 and cpu")
        self.origin = stray.origin


class CpuOnly(Misplaced, TypeError):
    def __init__(self, what: str) -> None:
        super().__init__(f"{what} works on the cpu only, but got a tensor on cuda:0")


class WrongGenerator(Misplaced, RuntimeError):
    def __init__(self) -> None:
        super().__init__("Expected a 'cuda' device type for generator but found 'cpu'")


def where_they_meet(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Place:
    """Where the result of a call belongs, whose tensors are not all on one device."""
    tensors = tensors_in((*args, *kwargs.values()))
    first = place_of(tensors[0])
    if name in _FOLLOW_THE_FIRST.split() or _takes_one_tensor(name):
        return first
    if any(place_of(tensor) is META for tensor in tensors):
        return META  # torch's own rules apply
    if name in ("__getitem__", "__setitem__"):
        _check_indexing(*args)
        return first
    on_gpu = [tensor for tensor in tensors if place_of(tensor) is GPU]
    on_cpu = [tensor for tensor in tensors if place_of(tensor) is not GPU]
    stray, operator = place_of(max(on_cpu, key=Tensor.dim)), _operator(name)
    in_place = name.startswith("__i") or (not name.endswith("__") and name.endswith("_"))
    if name in _JOINS.split() or (operator and in_place and first is not GPU and len(args) == 2):
        if any(place_of(tensor) is GPU for tensor in tensors_in(args)):
            raise Mixed(stray)
        raise CannotSimulate
    if name in _TAKE_NO_NUMBERS.split() or _demands_one_device(name, args, kwargs):
        raise Mixed(stray)
    if not any(tensor.dim() for tensor in on_cpu) and not (in_place and first is not GPU):
        return GPU  # a single number on the cpu may join in
    # A single number on the GPU may be just an argument, such as `alpha`, and is then read.
    if (operator and len(tensors) == 2) or (_is_strict(name) and any(t.dim() for t in on_gpu)):
        raise Mixed(stray)
    raise CannotSimulate


@cache
def _takes_one_tensor(name: str) -> bool:
    """Tell whether any further tensor can only be standing for a number, such as a size."""
    return {sum(takes.values()) for takes, _ in overloads_of(name)} == {1}


def _demands_one_device(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Tell whether each overload that takes all of these as tensors checks their devices."""
    checked = []
    for takes, is_checked in overloads_of(name):
        given = dict(zip(takes, args, strict=False)) | kwargs
        fits = all(
            takes.get(key) == bool(tensors_in([v])) for key, v in given.items() if v is not None
        )
        if fits and len(args) <= len(takes) and ("out" in takes) == ("out" in kwargs):
            checked.append(is_checked)
    return bool(checked) and all(checked)


def check_together(ours: Sequence[Tensor | None], theirs: Sequence[Tensor | None]) -> None:
    """A gradient must be on the device of its tensor."""
    for pair in zip(ours, theirs, strict=False):
        places = {
            place_of(t).device: place_of(t) for t in pair if isinstance(t, Tensor) and t.dim()
        }
        if places.keys() == {"cpu", "cuda"}:
            raise Mixed(places["cpu"])


def _check_indexing(tensor: Tensor, index: Any, value: Any = None) -> None:
    """Indices may stay on the cpu, and assigning takes them from anywhere.

    Assigning to a slice copies, from wherever the value is.
    """
    indices = [found for found in tensors_in([index]) if found.dim()]
    is_reading = value is None
    if is_reading and place_of(tensor) is not GPU and any(place_of(i) is GPU for i in indices):
        raise Mixed(place_of(tensor))
    has_list = any(
        isinstance(part, list) for part in (index if isinstance(index, tuple) else [index])
    )
    if (indices or has_list) and isinstance(value, Tensor) and value.numel() > 1:
        check_together([tensor], [value])


def _operator(name: str) -> bool:
    """Whether it is one such as `add`, `add_`, `__radd__` or `__iadd__`."""
    bare = name.strip("_")
    return not {bare, bare[name.startswith("__") :]}.isdisjoint(_OPERATORS.split())


@cache
def _is_strict(name: str) -> bool:
    bare = name.strip("_").replace("rmatmul", "matmul")
    operation = getattr(torch.ops.aten, bare, None)
    overloads = [getattr(operation, found) for found in getattr(operation, "overloads", list)()]
    return bare in _STRICT.split() or any(torch.Tag.pointwise in o.tags for o in overloads)
