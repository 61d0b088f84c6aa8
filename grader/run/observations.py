"""The plain data that a scenario's result becomes, and how the judge reads it.

Observations are None, bools, numbers, strings, bytes, `Array` and `Opaque`, nested in lists and
dicts.
"""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

MAX_DEPTH = 32
_MAX_EMPTY = 2**24

Name = Annotated[str, Meta(max_length=100)]
Stored = Literal[
    "bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64",
    "float16", "float32", "float64", "complex64", "complex128",
]  # fmt: skip


class Array(Struct, frozen=True, array_like=True, tag=True):
    """A tensor, or a NumPy array if it has no device."""

    dtype: Name
    shape: Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=32)]
    device: Name
    requires_grad: bool
    stored: Stored  # `dtype`, widened if NumPy lacks it
    data: bytes

    def values(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.stored).reshape(self.shape)


class Opaque(Struct, frozen=True, array_like=True, tag=True):
    """An object that is not plain data. No reference may return one."""

    type_name: Name


def wrap(leaf: Array | Opaque) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(0, msgspec.msgpack.encode(leaf))


def decode(data: bytes) -> Any:
    """Raises ValueError unless `data` holds well-formed observations."""
    try:
        return _DECODER.decode(data)
    except (msgspec.DecodeError, RecursionError, TypeError, OverflowError) as error:
        raise ValueError(str(error)) from None


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def as_tensors(value: Any) -> Any:
    """Observations as a test wants them, with real arrays, and tensors on the cpu."""
    import torch

    if isinstance(value, list):
        return [as_tensors(item) for item in value]
    if isinstance(value, dict):
        return {key: as_tensors(item) for key, item in value.items()}
    if not isinstance(value, Array):
        return value
    if not value.device:
        return value.values().copy()
    tensor = torch.from_numpy(value.values().copy())
    dtype = vars(torch).get(value.dtype)
    tensor = tensor.to(dtype) if isinstance(dtype, torch.dtype) else tensor
    return tensor.requires_grad_(value.requires_grad)


def _unwrap(_code: int, data: memoryview) -> Array | Opaque:
    leaf: Array | Opaque = _LEAF_DECODER.decode(data)
    if isinstance(leaf, Array):
        leaf.values()  # raises if the bytes do not fit the shape
        if not leaf.data and math.prod(filter(None, leaf.shape)) > _MAX_EMPTY:
            raise ValueError("a sum over this empty array's first axis could fill the memory")
    return leaf


_LEAF_DECODER = msgspec.msgpack.Decoder(Array | Opaque)
_DECODER = msgspec.msgpack.Decoder(ext_hook=_unwrap)
