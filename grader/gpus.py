"""Which real GPUs there are, and how jobs are spread over them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from grader.course.model import Device
from grader.errors import InputError

RunsOn = Literal["cpu", "cuda", "simulated"]

_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "/dev/nvmap")  # also WSL, ROCm and Jetson


def count_gpus(choice: Device) -> int:
    """How many may be used. Where there is plainly none, torch is not imported to find out."""
    if choice not in ("auto", "cpu", "cuda"):
        raise InputError(f"The device must be auto, cpu or cuda, not {choice!r}.")
    driverless = sys.platform == "linux" and not any(Path(file).exists() for file in _DRIVERS)
    if choice == "cpu" or (choice == "auto" and driverless):
        return 0
    import torch

    if choice == "cuda" and not torch.cuda.device_count():
        why = "no GPU is visible" if torch.version.cuda else "this build of torch has no CUDA"
        raise InputError(f"--device cuda needs a CUDA GPU, but {why}. Use --device cpu or auto.")
    return torch.cuda.device_count()


def devices_for(gpus: int, *, simulate: bool = False) -> tuple[RunsOn, ...]:
    """Return where checks run. A GPU is simulated if there is none, or if that is asked for."""
    if not gpus:
        return "cpu", "simulated"
    return ("cpu", "cuda", "simulated") if simulate else ("cpu", "cuda")


def spread(room: Sequence[int], jobs: int) -> list[int]:
    """Deal jobs to GPUs in turn, the emptiest first, while they have room. One job always runs."""
    gpus = sorted(range(len(room)), key=lambda gpu: -room[gpu])
    return [gpu for turn in range(jobs) for gpu in gpus if turn < room[gpu]][:jobs] or gpus[:1]
