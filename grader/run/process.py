"""One submission as the judge sees it: scenarios go in, and observations or trouble come out."""

import os
import pickle
import signal
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import psutil
from msgspec.structs import replace

from grader.errors import GraderFault, InputError
from grader.run.channel import Channel
from grader.run.launch import Child, Launcher
from grader.run.limits import TICK, LimitMonitor, Stopped
from grader.run.messages import Call, Open, Reached, Ready, Reply, RunError
from grader.run.observations import decode
from grader.sizes import MB
from grader.submission.survey import Survey

_MOST_BROKEN = 3  # top-level statements that may each end a process before we stop trying again
_REPLIES = msgspec.msgpack.Decoder(Reply | Reached)


@dataclass(frozen=True)
class Outcome:
    encoded: bytes = msgspec.msgpack.encode(None)
    changed: frozenset[int] = frozenset()
    trouble: RunError | None = None
    output: str = ""
    looked_for_gpu: bool = False

    @cached_property
    def value(self) -> Any:
        return decode(self.encoded)


class StudentProcess:
    """Keeps one process for the whole submission, and starts another whenever that one ends."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher, self.files = launcher, Open({}, {}, [])
        self._child: Child | None = None
        self._line = 0  # the top-level statement that is running
        self.broken: dict[tuple[str, int], RunError] = {}
        self.gpu_memory = 0

    def open(self, files: Open) -> Survey | RunError:
        """Take up new files. In a new process none has run yet, so its survey can be believed."""
        self.files, self.broken = files, {}
        outcome = self._ask(files) if self._child else self._start()
        return outcome.trouble or msgspec.convert(outcome.value, Survey)

    def warm_up(self) -> None:
        """Start the process ahead of need."""
        self.open(self.files)

    def _start(self) -> Outcome:
        self._child = child = self._launcher.start()
        try:
            ready = msgspec.msgpack.decode(Channel(child.socket).receive(), type=Ready)
            if ready.refusal or ready.fault:
                raise InputError(ready.refusal) if ready.refusal else GraderFault(ready.fault)
            self._watch = LimitMonitor(child, self._launcher.config)
        except (OSError, EOFError, psutil.Error) as error:
            raise GraderFault(f"A process for student code did not start: {error!r}") from None
        self.gpu_memory = ready.gpu_memory
        child.socket.settimeout(TICK)
        self._channel = Channel(child.socket, self._watch.look)
        return self._ask(self.files)

    def run(
        self,
        file: str,
        name: str,
        scenario: bytes,
        seed: int,
        simulated: bool,
        forbid: tuple[str, ...] = (),
    ) -> Outcome:
        """If a top-level statement ends the process, try again without that statement."""
        while True:
            if not self._child and (started := self._start()).trouble:
                return started
            outcome = self._ask(Call(file, name, forbid, scenario, seed, simulated, self.broken))
            where = file, self._line
            if simulated or not (outcome.trouble and self._line) or where in self.broken:
                return outcome
            if len(self.broken) == _MOST_BROKEN:
                return outcome
            self.broken[where] = replace(outcome.trouble, fatal=False)

    def close(self) -> int:
        child, self._child = self._child, None
        return child.stop() if child else 0

    def _ask(self, request: Open | Call) -> Outcome:
        nonce, self._line = os.urandom(8), 0
        self._watch.restart_clock()
        try:
            self._channel.send(pickle.dumps((nonce, request)))
            while isinstance(reply := self._receive(), Reached):
                self._line = reply.line
            if reply.nonce != nonce:
                raise ValueError("this answers no request")
            encoded, changed = bytes(reply.value), frozenset(reply.changed)
            outcome = Outcome(encoded, changed, reply.trouble, reply.output, reply.looked_for_gpu)
            _ = outcome.value  # raises if it is malformed
        except Stopped as stopped:
            kind = stopped.kind
        except (EOFError, OSError):
            kind = "crash"
        except (ValueError, msgspec.DecodeError, RecursionError):
            kind = "garbled"
        else:
            self._line = 0
            if outcome.trouble and outcome.trouble.fatal:
                self.close()
            return outcome
        code = self.close()
        if kind == "crash" and code >= 0:
            return Outcome(trouble=RunError("exit", detail=f"exit code {code}"))
        return Outcome(trouble=RunError(kind, _signal_name(-code) if kind == "crash" else ""))

    def _receive(self) -> Reply | Reached:
        limit = (self._launcher.config.limits.reply_mb + 1) * MB
        message: Reply | Reached = _REPLIES.decode(self._channel.receive(limit))
        return message


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), "")
