"""Length-prefixed messages over a socket, safe to use against a peer that stalls or lies."""

import contextlib
import socket
from collections.abc import Callable

_HEADER = 4


class Oversized(Exception):
    """The peer announced a message above the limit."""


class Channel:
    """If the socket has a timeout, `between` is called at least that often. It may raise."""

    def __init__(self, line: socket.socket, between: Callable[[], None] = lambda: None) -> None:
        self.socket = line
        self._between = between

    def send(self, message: bytes) -> None:
        rest = memoryview(len(message).to_bytes(_HEADER) + message)
        while rest:
            self._between()
            with contextlib.suppress(TimeoutError):
                rest = rest[self.socket.send(rest) :]

    def receive(self, limit: int = 2**32) -> bytes:
        size = int.from_bytes(self._read(_HEADER))
        if size > limit:
            raise Oversized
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
