"""Holding a student's processes to their limits, from outside."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from grader.run.launch import Child
from grader.run.messages import Kind, SandboxConfig
from grader.sizes import MB

TICK = 0.1
_WALL_FACTOR = 30  # how many times slower than an idle machine a busy one may be
_MAX_FILES = 10_000
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


class Stopped(Exception):
    def __init__(self, kind: Kind) -> None:
        self.kind = kind


class LimitMonitor:
    """Charges time spent computing or asleep, but not time spent waiting for a free core."""

    def __init__(self, child: Child, config: SandboxConfig) -> None:
        self._child, self._config, self.limits = child, config, config.limits
        process = psutil.Process(child.pid)
        self._resident, self._threads = process.memory_info().rss, process.num_threads()
        self._cpu_seen = {child.pid: _cpu(process)}
        self._looked = time.monotonic()
        self.restart_clock()
        self.given: list[int] = []  # the sizes of the files that do not count against it

    def restart_clock(self) -> None:
        self._cpu = self._asleep = self._wall = 0.0

    def look(self) -> None:
        """Raises Stopped past a limit. Cheap to call often, since it looks only once a tick."""
        if time.monotonic() - self._looked < TICK:
            return
        self._looked, before = time.monotonic(), self._cpu
        limits, threads, memory, states = self.limits, 0, 0, {}
        for pid in self._group():
            with contextlib.suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
                cpu = _cpu(process)
                self._cpu += max(0, cpu - self._cpu_seen.get(pid, 0))
                self._cpu_seen[pid], states[pid] = cpu, process.status()
                threads += process.num_threads()
                memory += max(0, process.memory_info().rss - self._resident)
            if threads - self._threads > limits.processes:
                raise Stopped("processes")
        self._wall += TICK
        if self._cpu == before and not any(state in _BUSY for state in states.values()):
            self._asleep += TICK
        if states.get(self._child.pid, psutil.STATUS_ZOMBIE) == psutil.STATUS_ZOMBIE:
            raise Stopped("crash")
        if memory > self._config.memory(limits):
            raise Stopped("memory")
        room, most = limits.disk_mb * MB + sum(self.given), _MAX_FILES + len(self.given)
        if _is_over(self._child.scratch, room, most):
            raise Stopped("disk")
        if self._asleep > limits.seconds:
            raise Stopped("blocked")
        if self._cpu > limits.seconds or self._wall > limits.seconds * _WALL_FACTOR:
            raise Stopped("timeout")

    def _group(self) -> Iterator[int]:
        if not hasattr(os, "getpgid"):
            yield self._child.pid
            return
        for pid in psutil.pids():
            with contextlib.suppress(OSError):
                if os.getpgid(pid) == self._child.pid:
                    yield pid


def _cpu(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def _is_over(scratch: Path, room: int, most: int) -> bool:
    folders, count = [os.fspath(scratch)], 0
    while folders and room >= 0 and count <= most:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    count += 1
                    room -= entry.stat(follow_symlinks=False).st_size
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):  # removed just now
            continue
        except OSError:  # too deep to measure
            return True
    return room < 0 or count > most
