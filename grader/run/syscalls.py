"""The system calls that a confined process may make. Any other fails with EPERM.

There is no `socket`, `connect` or `execve`, no way to leave the process group, to make a link, or
to reach into another process.
"""

import errno
import fcntl
import os
import socket
import tempfile
import termios
from collections.abc import Iterator

import pyseccomp as seccomp
from pyseccomp import EQ, MASKED_EQ, Arg

SECCOMP_CALL: int = seccomp.resolve_syscall(seccomp.Arch.NATIVE, "seccomp")

_ALLOWED = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek sendfile
    close close_range dup dup2 dup3 pipe pipe2 eventfd2 fsync fdatasync ftruncate fadvise64 flock
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink
    readlinkat getdents64 getcwd chdir fchdir rename renameat renameat2 unlink unlinkat rmdir
    mmap munmap mremap mprotect madvise msync mincore brk membarrier get_mempolicy mbind
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
    sendto recvfrom recvmsg getsockname getsockopt shutdown
    clone fork vfork wait4 waitid exit exit_group futex set_robust_list set_tid_address rseq
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sigaltstack
    restart_syscall pause alarm setitimer getitimer nanosleep clock_nanosleep
    clock_gettime clock_getres gettimeofday time times getrusage sysinfo uname getrandom getcpu
    getpid getppid gettid getpgrp getuid geteuid getgid getegid getgroups getrlimit
    sched_yield sched_getaffinity sched_get_priority_max sched_get_priority_min
"""
_SIGNALS = "kill tkill tgkill"
_WITHOUT_EFFECT = "chmod fchmod fchmodat utimensat"  # `shutil.copy` needs these to succeed
_ABSENT = "clone3 openat2 copy_file_range"  # libraries then use an older call
_UNSUPPORTED = "fallocate listxattr llistxattr flistxattr"

_FCNTLS = (
    *(fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD),
    *(fcntl.F_GETFL, fcntl.F_SETFL, fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW),
)
_IOCTLS = (termios.FIONBIO, termios.FIONREAD, termios.FIOCLEX, termios.FIONCLEX, termios.TCGETS)
_NVIDIA_IOCTL_TYPES = (ord("F"), 0)  # the driver, and its unified memory
_THREAD_NAME_PRCTLS = (15, 16)


def compile_filter(*, signals: bool, cuda: bool) -> bytes:
    """`signals` says that something else keeps them from reaching outside the submission."""
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for action, names in [
        (seccomp.ALLOW, _ALLOWED + _SIGNALS if signals else _ALLOWED),
        (seccomp.ERRNO(0), _WITHOUT_EFFECT),
        (seccomp.ERRNO(errno.ENOSYS), _ABSENT),
        (seccomp.ERRNO(errno.EOPNOTSUPP), _UNSUPPORTED),
    ]:
        for name in names.split():
            if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:
                rules.add_rule(action, name)
    for name, condition in _conditional(cuda):
        rules.add_rule(seccomp.ALLOW, name, condition)
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


def _conditional(cuda: bool) -> Iterator[tuple[str, Arg]]:
    for name, flags in [("open", 1), ("openat", 2)]:
        # Before its third version, Landlock lets O_TRUNC empty a file that is opened to read.
        yield name, Arg(flags, MASKED_EQ, os.O_TRUNC, 0)
        yield name, Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_WRONLY)
        yield name, Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_RDWR)
    for name, mode in [("mkdir", 1), ("mkdirat", 2)]:  # the grader must be able to look inside
        yield name, Arg(mode, MASKED_EQ, 0o700, 0o700)
    # A datagram socket could write to any address without connecting.
    yield "socketpair", Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM)
    yield "prlimit64", Arg(0, EQ, 0)
    yield from (("prctl", Arg(0, EQ, option)) for option in _THREAD_NAME_PRCTLS)
    yield from (("fcntl", Arg(1, EQ, command)) for command in _FCNTLS)
    yield from (("ioctl", Arg(1, EQ, request)) for request in _IOCTLS)
    if cuda:
        yield from (("ioctl", Arg(1, MASKED_EQ, 0xFF00, t << 8)) for t in _NVIDIA_IOCTL_TYPES)
