"""Writing generated files in a way that tells them from files that a person has edited."""

import hashlib
import os
from pathlib import Path


class Ledger:
    """The checksums of the files generated in one folder, kept there in `.generated`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / ".generated"
        lines = self._file.read_text("utf-8").splitlines() if self._file.exists() else []
        self.sums = {name: value for value, _, name in (line.partition("  ") for line in lines)}

    def holds(self, name: str, text: str) -> bool:
        return self._on_disk(name) == _checksum(text.encode())

    def edited(self, name: str) -> bool:
        """Whether the file exists and is not what was last generated."""
        return self._on_disk(name) not in (None, self.sums.get(name))

    def write(self, name: str, text: str) -> None:
        write_whole(self.folder / name, text.encode())
        self.sums[name] = _checksum(text.encode())
        self._save()

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
        del self.sums[name]
        self._save()

    def _save(self) -> None:
        lines = [f"{checksum}  {name}\n" for name, checksum in sorted(self.sums.items())]
        write_whole(self._file, "".join(lines).encode())

    def _on_disk(self, name: str) -> str | None:
        file = self.folder / name
        return _checksum(file.read_bytes()) if file.exists() else None


def write_whole(file: Path, data: bytes) -> None:
    """Write all of the file or none of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".draft-{os.getpid()}")
    try:
        draft.write_bytes(data)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()  # git may change line ends
