"""Every use of torch's private API, so that a new release has one file to be checked against."""

from typing import Any

import torch
from torch._C import DisableTorchFunction

__all__ = ["DisableTorchFunction"]

START_CUDA = torch.cuda, "_lazy_init"  # these two are what the simulation replaces
GROUP_BY_DEVICE = torch._C, "_group_tensors_by_device_and_dtype"
PARSE_TO, SET_GRAD_ENABLED = "_parse_to", "_set_grad_enabled"  # as a torch function mode sees them


def import_compiler() -> None:
    """Import what the first optimizer would import, which takes as long as torch itself."""
    import torch._dynamo  # noqa: F401


def remove_overrides(library: torch.library.Library) -> None:
    library._destroy()


def sparse_values(tensor: torch.Tensor) -> torch.Tensor:
    """Return the values of a sparse tensor, even of one that is not coalesced."""
    return tensor._values()


def keep_storages_unshared() -> None:
    """Make a DataLoader's workers put their batches in ordinary memory."""

    def ordinary(cls: Any, size: int, *, device: str = "cpu") -> Any:
        return cls(size, device=device)

    torch.UntypedStorage._new_shared = classmethod(ordinary)  # type: ignore[assignment]
