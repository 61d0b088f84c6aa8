"""Letting `DataLoader(num_workers=2)` work without anything that other submissions can reach.

Its workers would use files in /dev/shm, which all users share, and would connect to Unix sockets,
which most kernels cannot confine. Here locks live in anonymous memory and tensors go by pipe.
"""

import _multiprocessing  # type: ignore[import-not-found]
import ctypes
import mmap
import multiprocessing.synchronize  # reads constants from the class that is replaced below
import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch

from grader.run import linux

_SemLock = _multiprocessing.SemLock
_pages: list[mmap.mmap] = []  # a semaphore does not keep its own memory alive


def keep_private() -> None:
    multiprocessing.set_start_method("fork", force=True)
    _multiprocessing.SemLock = _anonymous_semaphore
    torch.UntypedStorage._new_shared = classmethod(_ordinary_storage)  # type: ignore[assignment]
    for kind in (torch.Tensor, torch.nn.Parameter):
        ForkingPickler.register(kind, lambda tensor: (pickle.loads, (pickle.dumps(tensor),)))


def _anonymous_semaphore(kind: int, value: int, maximum: int, name: str, unlink: bool) -> Any:
    _pages.append(mmap.mmap(-1, mmap.PAGESIZE))
    address = ctypes.addressof(ctypes.c_char.from_buffer(_pages[-1]))
    linux.call("sem_init", address, 1, value)
    return _SemLock._rebuild(address, kind, maximum, None)


def _ordinary_storage(cls: Any, size: int, *, device: str = "cpu") -> Any:
    return cls(size, device=device)
