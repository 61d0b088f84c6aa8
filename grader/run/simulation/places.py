"""Where a tensor is meant to be. The mark is on its storage, so views and parameters share it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from torch import Tensor, get_rng_state, sparse_coo, uint8

from grader.run.torch_private import sparse_values

Origin = tuple[str, int] | None  # the path and the number of one of the student's lines


class Place(NamedTuple):
    device: str
    origin: Origin = None  # for the cpu, the line that put it there


GPU, CPU, META = Place("cuda"), Place("cpu"), Place("meta")
_STATE = get_rng_state().shape  # generators hand theirs out unseen


class CannotSimulate(BaseException):
    """The simulation cannot tell what a real GPU would do."""

    met = False  # in this run, whether or not the student's code caught it

    def __init__(self) -> None:
        CannotSimulate.met = True


def place_of(tensor: Tensor) -> Place:
    """A tensor that was made out of sight, say by a hook or in a thread, could be anywhere."""
    storage = _storage(tensor)
    if place := storage.__dict__.get("place") or _plain_place(tensor, storage):
        return place
    raise CannotSimulate


def put(tensor: Tensor, place: Place) -> None:
    """Mark the result of a call."""
    if not _mark(tensor, place):
        raise CannotSimulate


def moved(tensor: Tensor, place: Place) -> Tensor:
    """The tensor in that place. If it is in another, a copy, as on real devices."""
    if not _mark(tensor, place):
        tensor = tensor.to(copy=True)
        _storage(tensor).place = place
    return tensor


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += tensors_in(value)
    return found


def _mark(tensor: Tensor, place: Place) -> bool:
    """False if it is known to be on another device."""
    storage = _storage(tensor)
    if known := storage.__dict__.get("place") or _plain_place(tensor, storage):
        return known.device in (place.device, "meta")
    storage.place = place
    return True


def _plain_place(tensor: Tensor, storage: Any) -> Place | None:
    """Where it is, if that needs no mark."""
    if tensor.is_cpu:
        from_numpy = not storage.resizable()
        return CPU if from_numpy or (tensor.dtype is uint8 and tensor.shape == _STATE) else None
    if tensor.is_meta:
        return META
    raise CannotSimulate


def _storage(tensor: Tensor) -> Any:
    try:
        return (sparse_values(tensor) if tensor.layout is sparse_coo else tensor).untyped_storage()
    except (RuntimeError, ValueError):  # such as a lazy parameter, or a wrapper of torch.func
        raise CannotSimulate from None
