"""Letting `DataLoader(num_workers=2)` work without anything that other submissions can reach.

Its workers would use files in /dev/shm, which all users share, and would connect to Unix sockets,
which most kernels cannot confine. Here locks live in anonymous memory and tensors go by pipe.
"""

import ctypes
import mmap
import pickle
from multiprocessing.reduction import ForkingPickler

import torch

from grader import cpython
from grader.run import linux, torch_private

_pages: list[mmap.mmap] = []  # a semaphore does not keep its own memory alive


def keep_private() -> None:
    cpython.place_semaphores(_anonymous_semaphore)
    torch_private.keep_storages_unshared()
    for kind in (torch.Tensor, torch.nn.Parameter):
        ForkingPickler.register(kind, lambda tensor: (pickle.loads, (pickle.dumps(tensor),)))


def _anonymous_semaphore(value: int) -> int:
    _pages.append(mmap.mmap(-1, mmap.PAGESIZE))
    address = ctypes.addressof(ctypes.c_char.from_buffer(_pages[-1]))
    linux.call("sem_init", address, 1, value)
    return address
