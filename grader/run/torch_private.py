"""Every use of torch's private API, so that a new release has one file to be checked against."""

import re
from functools import cache
from pathlib import Path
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


@cache
def overloads_of(name: str) -> list[tuple[dict[str, bool], bool]]:
    """List an operator's overloads, from the table that torch's own kernels are generated from.

    Each has its parameters, with whether they take tensors, and whether cuda demands one device.
    """
    found = []
    for signature, body in re.findall(
        rf"(?m)^- func: {re.escape(name)}(?:\.\w+)?\((.*)\) ->.*\n((?:  .*\n)*)",
        _native_functions(),
    ):
        parameters = re.findall(
            r"(?:^|, )([\w(!)\[\]?|* >-]+) (\w+)(?==|,|$)", signature.replace("*, ", "")
        )
        has_kernel = bool(re.search(r"structured_delegate|\bCUDA\b", body))
        takes = {parameter: kind.startswith("Tensor") for kind, parameter in parameters}
        found.append((takes, has_kernel and "device_check: NoCheck" not in body))
    return found


@cache
def _native_functions() -> str:
    table = Path(torch.__file__).parents[1] / "torchgen/packaged/ATen/native/native_functions.yaml"
    return table.read_text("utf-8") if table.exists() else ""


def keep_storages_unshared() -> None:
    """Make a DataLoader's workers put their batches in ordinary memory."""

    def ordinary(cls: Any, size: int, *, device: str = "cpu") -> Any:
        return cls(size, device=device)

    torch.UntypedStorage._new_shared = classmethod(ordinary)  # type: ignore[assignment]
