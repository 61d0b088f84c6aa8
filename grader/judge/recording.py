"""What a handout knows in place of the solutions: observations, recorded when it was made."""

import gzip
from pathlib import Path

import msgspec
from msgspec import Struct

from grader.course.model import RECORDED
from grader.errors import InputError
from grader.judge.diagnosis import Known


class Observed(Struct, array_like=True):
    encoded: bytes
    changed: frozenset[int]
    looked_for_gpu: bool = False


class Recording(Struct):
    """One module's public checks."""

    worth: dict[str, dict[str, str]]  # by task and check, as exact fractions
    expected: dict[tuple[str, str, int], list[Observed]]  # by check, device and scenario
    mistakes: dict[str, Known]  # by task
    simulated: list[str] = []  # the checks that the solutions pass on the simulated GPU

    def pack(self) -> bytes:
        return gzip.compress(msgspec.msgpack.encode(self), mtime=0)

    @staticmethod
    def file(module: str) -> Path:
        return RECORDED / f"{module}.msgpack.gz"

    @classmethod
    def read(cls, root: Path, module: str) -> "Recording":
        try:
            packed = gzip.decompress((root / cls.file(module)).read_bytes())
            return msgspec.msgpack.decode(packed, type=cls)
        except (OSError, EOFError, msgspec.DecodeError) as error:
            problem = f"{cls.file(module)} cannot be read ({error})"
            raise InputError(f"{problem}. Restore it from the handout.") from None
