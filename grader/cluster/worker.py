"""What runs in a Dask worker's own process. It only passes submissions on to its processes."""

import os
import pickle
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from queue import LifoQueue
from typing import Any

from distributed import get_worker

from grader.cluster.job import Job, Versions, refusal, required_versions
from grader.course.dependencies import lacking
from grader.errors import GraderFault, InputError
from grader.gpus import count_gpus
from grader.results import Result
from grader.run.channel import Channel
from grader.run.launch import ONE_THREAD
from grader.submission.files import Submission
from grader.versions import packages_digest


def describe(dependencies: tuple[str, ...]) -> tuple[Versions, int, str, list[str]]:
    return required_versions(), count_gpus("auto"), packages_digest(), lacking(dependencies)


class WorkerPool:
    """It has a process for each of a worker's threads, started on demand.

    This is the result of a task, so Dask lets go of it, and the processes end, with the run.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._lock = job, threading.Lock()
        self._idle: LifoQueue[WorkerProcess] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerPool, (self._job,)  # another worker starts its own

    def grade(self, submission: Submission, tasks: list[str]) -> Result | str:
        name = f"{get_worker().name}"
        if refused := refusal(
            name, required_versions(), self._job.versions
        ):  # it may have joined late
            raise InputError(refused)
        try:
            idle = self._processes()
            process = idle.get()
            try:
                return process.grade(submission, tasks)
            finally:
                idle.put(process)
        except (InputError, GraderFault) as error:
            raise type(error)(f"On the worker {name}: {error}") from None

    def _processes(self) -> "LifoQueue[WorkerProcess]":
        with self._lock:
            if not self._idle:
                first = WorkerProcess(self._job, None)
                others = [WorkerProcess(self._job, gpu) for gpu in first.start()[1:]]
                self._idle = LifoQueue()
                for process in (*others, first):
                    self._idle.put(process)
            return self._idle


class WorkerProcess:
    def __init__(self, job: Job, gpu: int | None) -> None:
        self._job, self._gpu = job, gpu
        self._stop: weakref.finalize[..., WorkerProcess] | None = None

    def start(self) -> list[int]:
        worker, (ours, theirs) = get_worker(), socket.socketpair()
        folder = tempfile.mkdtemp(prefix="course-", dir=worker.local_directory)
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "grader.cluster.process", str(theirs.fileno()), folder],
                env=os.environ | ONE_THREAD,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # so that it outlives a killed worker, to clean up
            )
        self._channel = Channel(ours)
        self._stop = weakref.finalize(self, _stop, ours, process, folder)
        try:
            gpus: list[int] = self._ask((self._job, self._gpu, worker.state.nthreads))
        except (EOFError, ConnectionError):
            raise GraderFault("Its judge did not start. See the worker's log.") from None
        self._gpu = gpus[0]
        return gpus

    def grade(self, submission: Submission, tasks: list[str]) -> Result | str:
        """A judge that dies is replaced, and the submission gets a second try."""
        for _ in range(2):
            if not (self._stop and self._stop.alive):
                self.start()
            try:
                return self._ask((submission, tasks))  # type: ignore[no-any-return]
            except (EOFError, ConnectionError):
                assert self._stop
                self._stop()
        return "A worker's judge was killed, twice."

    def _ask(self, request: object) -> Any:
        self._channel.send(pickle.dumps(request))
        if isinstance(reply := pickle.loads(self._channel.receive()), Exception):
            raise reply
        return reply


def _stop(line: socket.socket, process: subprocess.Popen[bytes], folder: str) -> None:
    def clean_up() -> None:
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)

    line.close()
    threading.Thread(target=clean_up, daemon=True).start()  # the worker's loop must not wait
