"""Length-prefixed messages over a socket, safe to use against a peer that stalls or lies."""

import contextlib
import socket
import struct
from collections.abc import Callable

_HEADER = struct.Struct("!4sI")
_MARK = b"\xc1tg1"  # tells a message from stray bytes, whose "length" we would wait for


class Channel:
    """If the socket has a timeout, `between` is called at least that often. It may raise."""

    def __init__(self, line: socket.socket, between: Callable[[], None] = lambda: None) -> None:
        self.socket = line
        self._between = between

    def send(self, message: bytes) -> None:
        rest = memoryview(_HEADER.pack(_MARK, len(message)) + message)
        while rest:
            self._between()
            with contextlib.suppress(TimeoutError):
                rest = rest[self.socket.send(rest) :]

    def receive(self, limit: int = 2**32) -> bytes:
        mark, size = _HEADER.unpack(self._read(_HEADER.size))
        if mark != _MARK or size > limit:
            raise ValueError("this is no message, or too long a one")
        return self._read(size)

    def _read(self, size: int) -> bytes:
        parts = []
        while size:
            self._between()
            with contextlib.suppress(TimeoutError):
                parts.append(self.socket.recv(size))
                if not parts[-1]:
                    raise EOFError
                size -= len(parts[-1])
        return b"".join(parts)
