"""The student's process: it answers the judge's requests until it is killed."""

import builtins
import inspect
import io
import os
import pickle
import pkgutil
import random
import sys
import tempfile
import warnings
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import cloudpickle  # noqa: F401 (requests refer to it)
import msgspec
import numpy as np
import torch
from msgspec.structs import replace

from grader.case import changed_inputs, forget_scenario
from grader.run.capture import Printed, encode
from grader.run.channel import Channel
from grader.run.guard import Guard
from grader.run.loader import Loader
from grader.run.messages import Call, Open, Reached, Ready, Reply, RunError, SandboxConfig
from grader.run.simulation.patches import CudaPatches
from grader.run.simulation.places import CannotSimulate
from grader.sizes import MB
from grader.submission.survey import survey

_NOTHING = msgspec.Raw(msgspec.msgpack.encode(None))


def settle(config: SandboxConfig, scratch: Path, gpu: int) -> Ready:
    """Move into the scratch folder and start the GPU, on the grader's time and not a student's."""
    os.chdir(scratch)
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    os.close(null)
    if not config.cuda:
        return Ready()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[gpu] if visible else str(gpu)
    torch.ones(2, 2, device="cuda").matrix_power(2).tolist()
    free, total = torch.cuda.mem_get_info()
    torch.cuda.set_per_process_memory_fraction(min(1.0, config.limits.memory_mb * MB / total))
    return Ready(gpu_memory=free)


class Server:
    def __init__(self, channel: Channel, config: SandboxConfig) -> None:
        self._channel, self._config = channel, config
        self._pid, self._scratch = os.getpid(), os.getcwd()
        self._guard, self._printed, self._host = Guard(), Printed(), CudaPatches()
        self._loader = Loader(self._reached)
        self._loaded: tuple[tuple[str, str, bool], Any] | None = None

    def serve(self) -> None:
        warnings.simplefilter("ignore")
        sys.meta_path.append(self._loader)
        sys.breakpointhook = lambda *args, **kwargs: None
        builtins.exit = builtins.quit = sys.exit  # type: ignore[assignment]
        while True:
            nonce, request = pickle.loads(self._channel.receive())
            answer = self._open if isinstance(request, Open) else self._call
            self._send(answer(nonce, request))

    def _send(self, message: Reply | Reached) -> None:
        if os.getpid() != self._pid:  # the student's code forked, and the copy came back too
            os._exit(0)
        self._channel.send(msgspec.msgpack.encode(message))

    def _reached(self, line: int) -> None:
        self._send(Reached(line))

    def _open(self, nonce: bytes, request: Open) -> Reply:
        self._loader.read(request.files)
        self._loaded = None
        found = survey(list(self._loader.programs.values()), request.modules, request.wanted)
        return Reply(nonce, msgspec.Raw(msgspec.msgpack.encode(found)))

    def _call(self, nonce: bytes, call: Call) -> Reply:
        stream = io.TextIOWrapper(io.BufferedWriter(self._printed), "utf-8", "backslashreplace")
        sys.stdin, sys.stdout, sys.stderr = io.StringIO(), stream, stream
        value, trouble, changed = _NOTHING, None, []
        try:
            self._reset(call.seed)
            with self._host.with_gpu(self._loader.running) if call.simulated else nullcontext():
                value = self._observe(call)
            changed = changed_inputs()
        except BaseException as error:
            trouble = self._loader.describe(error)
        if self._guard.tripped:
            trouble = trouble or RunError("forbidden")
            trouble = replace(trouble, kind="forbidden", name=self._guard.tripped, detail="")
        if call.simulated and CannotSimulate.met:
            trouble, self._loaded = RunError("gap", fatal=bool(trouble and trouble.fatal)), None
        with suppress(ValueError):  # the student's code may have closed it
            stream.flush()
        return Reply(nonce, value, trouble, self._printed.take(), changed, self._host.asked)

    def _observe(self, call: Call) -> msgspec.Raw:
        implementation, scenario = self._implementation(call), pickle.loads(call.scenario)
        limit, labelled = self._config.limits.reply_mb * MB, inspect.isgeneratorfunction(scenario)
        return msgspec.Raw(encode(scenario(implementation), limit, labelled=labelled))

    def _implementation(self, call: Call) -> Any:
        self._guard.tripped = ""
        if not call.file:
            self._loaded, self._host.asked = None, False
            return pkgutil.resolve_name(call.name)
        wanted = call.file, call.name, call.simulated
        if not self._loaded or self._loaded[0] != wanted:
            self._loaded, self._host.asked = None, False
            self._guard.forbid(call.forbid)
            loaded = self._loader.load(call.file, call.name, call.broken)
            self._loaded = wanted, loaded
            self._guard.tripped = ""  # a top-level experiment is not part of the answer
            self._reset(call.seed)
        return self._loaded[1]

    def _reset(self, seed: int) -> None:
        """Undo the global switches that an earlier check may have left set."""
        os.chdir(self._scratch)
        forget_scenario()
        random.seed(seed)
        np.random.seed(seed)
        np.seterr(all="ignore")
        torch.default_generator.manual_seed(seed)
        torch.set_grad_enabled(True)
        torch.set_default_dtype(torch.float32)
        torch.set_default_device(None)
        torch.set_anomaly_enabled(False)
        if torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(False)
        if self._config.cuda:
            torch.cuda.manual_seed(seed)
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
