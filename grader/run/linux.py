"""The few Linux calls that confinement needs and that Python does not wrap."""

import ctypes
import os
import struct
from collections.abc import Iterable
from pathlib import Path

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38

# Landlock's access rights, and how many of them each version of its ABI knows.
WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE, IOCTL_DEV = 1 << 1, 1 << 2, 1 << 3, 1 << 14, 1 << 15
REMOVE_DIR, REMOVE_FILE, MAKE_DIR, MAKE_REG, REFER = 1 << 4, 1 << 5, 1 << 7, 1 << 8, 1 << 13
_RIGHTS_KNOWN = {1: 13, 2: 14, 3: 15, 4: 15}
_FILE_RIGHTS = WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_SCOPE_SOCKETS_AND_SIGNALS = 0b11
SIGNAL_SCOPE_ABI = 6


def call(function: str, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result: int = getattr(_LIBC, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def drop_capabilities() -> None:
    call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def load_filter(seccomp_call: int, program: bytes) -> None:
    """Install a compiled seccomp filter on every thread of this process."""
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    if call("syscall", seccomp_call, 1, 1, header):
        raise OSError("seccomp: a thread could not be confined")


def landlock_abi() -> int:
    """0 where there is no Landlock."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def landlock(rules: Iterable[tuple[Path, int]]) -> None:
    """Deny this process all access to files except the rights given beneath these paths."""
    abi = landlock_abi()
    known = (1 << _RIGHTS_KNOWN.get(abi, 16)) - 1
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if abi >= SIGNAL_SCOPE_ABI else 0
    ruleset = call("syscall", _CREATE_RULESET, struct.pack("QQQ", known, 0, scopes), 24, 0)
    for path, rights in rules:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:
            continue
        allowed = rights & known & (known if path.is_dir() else _FILE_RIGHTS)
        call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


_LIBC = ctypes.CDLL(None, use_errno=True)
