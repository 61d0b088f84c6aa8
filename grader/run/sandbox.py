"""Confining a process on Linux, without a container and without root."""

import os
import pwd
import resource
import signal
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy
import psutil
import torch

from grader.errors import InputError
from grader.run import linux, sharing, syscalls
from grader.run.linux import READ_DIR, READ_FILE, TRUNCATE, WRITE_FILE
from grader.run.messages import SandboxConfig
from grader.sizes import MB

_READ = READ_FILE | READ_DIR
_WRITE = _READ | WRITE_FILE | TRUNCATE
_OWN = _WRITE | linux.MAKE_DIR | linux.MAKE_REG | linux.REMOVE_DIR | linux.REMOVE_FILE

_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"),
    *("/dev/urandom", "/etc/localtime", "/etc/mime.types", "/proc/cpuinfo", "/sys/devices/system"),
)
_SYSTEM_FOR_CUDA = ("/proc/driver", "/proc/devices", "/proc/sys/vm", "/sys/devices", "/sys/bus/pci")
_SPARE_USERS = range(20_000, 60_000)


class Sandbox:
    """Prepared once in the fork server, so that entering it costs a fork next to nothing."""

    def __init__(self, config: SandboxConfig) -> None:
        self._config = config
        scoped = config.confinement == "user" or linux.landlock_abi() >= linux.SIGNAL_SCOPE_ABI
        self._filter = syscalls.compile_filter(signals=scoped, cuda=config.cuda)
        readable = {*_libraries(), *_SYSTEM, *(_SYSTEM_FOR_CUDA if config.cuda else ())}
        roots = {Path(path).resolve() for path in readable}
        self._rules = [rule for root in roots for rule in _carve(root, config.protected)]
        self._rules += [(Path(os.devnull), _WRITE), (config.shared, _READ)]
        if config.cuda:
            self._rules += [(gpu, _WRITE | linux.IOCTL_DEV) for gpu in Path("/dev").glob("nvidia*")]
        sharing.keep_private()

    def close_files(self, scratch: Path) -> None:
        """The first half. Landlock binds only threads that start later, so this precedes CUDA."""
        linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
        if self._config.confinement == "user":
            self._become_spare_user(scratch)
        else:
            own = [(scratch, _OWN | linux.REFER), (Path("/proc/self"), _READ)]
            if self._config.cuda:  # it names its threads
                own.append((Path("/proc/self/task"), _WRITE))
            linux.landlock([*self._rules, *own])
        linux.drop_capabilities()
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)

    def close_calls(self) -> None:
        """The second half. CUDA opens sockets as it starts, so this follows it."""
        limit_memory(self._config.memory(self._config.limits))
        _lower(resource.RLIMIT_FSIZE, self._config.limits.disk_mb * MB)
        _lower(resource.RLIMIT_NOFILE, 256)
        _lower(resource.RLIMIT_CORE, 0)
        linux.load_filter(syscalls.SECCOMP_CALL, self._filter)

    def _become_spare_user(self, scratch: Path) -> None:
        """Without Landlock only file modes protect anything, so make sure that they do."""
        taken = {user.pw_uid for user in pwd.getpwall()}
        spare = [user for user in _SPARE_USERS if user not in taken]
        user = spare[os.getppid() % len(spare)]  # jobs that run side by side differ in parent
        os.chown(scratch, user, user)
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
        why = "This system has no Landlock, so submissions run as an unprivileged user"
        for path in self._config.protected:
            if path != self._config.scratch and (
                os.access(path, os.R_OK) or os.access(path, os.X_OK)
            ):
                raise InputError(f"{why}, who could read {path}. Run: chmod go-rwx {path}")
        for module in (os, torch):
            if not os.access(module.__file__ or "", os.R_OK):
                fix = "Use a Python installation that every user can read."
                raise InputError(f"{why}, who cannot read {module.__file__}. {fix}")


def limit_memory(size: int) -> None:
    """Allow this much more. CUDA reserves too much address space for RLIMIT_AS."""
    _lower(resource.RLIMIT_DATA, psutil.Process().memory_info().data + size)


def _lower(limit: int, value: int) -> None:
    _, ceiling = resource.getrlimit(limit)
    allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
    resource.setrlimit(limit, (allowed, allowed))


def _libraries() -> Iterator[str]:
    """The Python installation. Not `sys.path`, on which an editable install puts its checkout."""
    yield from (sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *site.getsitepackages())
    if site.ENABLE_USER_SITE:
        yield site.getusersitepackages()
    yield from (str(Path(module.__file__ or "").parents[1]) for module in (torch, numpy))
    yield from filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))


def _carve(path: Path, protected: Sequence[Path]) -> Iterator[tuple[Path, int]]:
    """Rules that open all of `path` to reading, except for the protected paths in it."""
    if path in protected:
        return
    if not any(secret.is_relative_to(path) for secret in protected):
        yield path, _READ
        return
    yield path, READ_DIR  # importing lists folders
    for child in path.iterdir():
        if not child.is_symlink():
            yield from _carve(child, protected)
