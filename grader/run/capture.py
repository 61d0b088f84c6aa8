"""Turning what a scenario returned, and what it printed, into plain data of bounded size."""

import io
from collections.abc import Mapping
from typing import Any, get_args

import msgspec
import numpy as np
import torch

from grader.run.observations import MAX_DEPTH, Array, Opaque, Stored, wrap
from grader.run.torch_private import DisableTorchFunction
from grader.submission.notes import MAX_TEXT

_NUMPY = {np.dtype(name): name for name in get_args(Stored)}
_TORCH = {getattr(torch, name): name for name in get_args(Stored)}


class TooLarge(Exception):
    pass


def encode(result: Any, limit: int, *, labelled: bool) -> bytes:
    """A `labelled` result yields (label, value) pairs, each copied before the scenario goes on."""
    copier = _Copier(limit)
    if labelled:
        observed = {}
        for label, value in result:
            if label in observed:
                raise ValueError(f"the scenario yields the label {label!r} twice")
            observed[label] = copier.copy(value)
        return msgspec.msgpack.encode(observed)
    return msgspec.msgpack.encode(copier.copy(result))


class _Copier:
    def __init__(self, room: int) -> None:
        self._room = room

    def copy(self, value: Any, depth: int = 0) -> object:
        self._spend(16)
        if depth > MAX_DEPTH:
            raise TooLarge
        if type(value) is float or (type(value) is int and abs(value) < 2**63):  # the commonest
            return value
        if isinstance(value, torch.Tensor):
            device = value.device.type  # as the simulation has it, which need not see the rest
            with DisableTorchFunction():
                return self._tensor(value, device)
        if isinstance(value, np.ndarray) and (name := _NUMPY.get(value.dtype.newbyteorder("="))):
            self._spend(value.nbytes + 100)
            return wrap(
                Array(name, value.shape, "", False, name, np.asarray(value, name).tobytes())
            )
        if isinstance(value, np.bool_ | np.integer | np.floating):
            value = value.item()
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return float(value) if isinstance(value, float) or abs(value) >= 2**63 else int(value)
        if isinstance(value, str | bytes):
            self._spend(4 * len(value))
            return bytes(value) if isinstance(value, bytes) else clean(value)
        if isinstance(value, torch.dtype | torch.device):
            return str(value)
        if isinstance(value, list | tuple | range):
            return [self.copy(item, depth + 1) for item in value]
        if isinstance(value, Mapping) and all(isinstance(key, str | int) for key in value):
            return {self.copy(key): self.copy(item, depth + 1) for key, item in value.items()}
        self._spend(400)
        return wrap(Opaque(clean(type(value).__name__)[:100]))

    def _tensor(self, tensor: torch.Tensor, device: str) -> object:
        self._spend(tensor.numel() * max(tensor.element_size(), 4) + 100)
        dtype = _TORCH.get(tensor.dtype) or str(tensor.dtype).removeprefix("torch.")
        plain = tensor if tensor.layout is torch.strided else tensor.detach().to_dense()
        if plain.is_meta:  # it has a shape and a device, but no values
            plain = torch.zeros_like(plain, device="cpu")
        values = (plain if plain.dtype in _TORCH else plain.float()).numpy(force=True)
        stored, data = _NUMPY[values.dtype], values.tobytes()
        return wrap(Array(dtype, values.shape, device, tensor.requires_grad, stored, data))

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise TooLarge


def clean(text: str) -> str:
    """Text that can be encoded, even if it holds lone surrogates."""
    return str.encode(text, errors="replace").decode()


class Printed(io.RawIOBase):
    """Where `print` writes. It keeps the beginning and counts the rest."""

    def __init__(self) -> None:
        self._kept, self._size = b"", 0

    def stream(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BufferedWriter(self), "utf-8", "backslashreplace")

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        self._kept += bytes(data[: MAX_TEXT - len(self._kept)])
        self._size += len(data)
        return len(data)

    def text(self) -> str:
        text, more = self._kept.decode(errors="replace"), self._size - len(self._kept)
        return f"{text}\n[{more:,} more bytes of output were dropped]" if more else text
