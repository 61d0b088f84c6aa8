"""Turning the bytes of a table, or the names in a zip, into text."""

import codecs
from dataclasses import dataclass, field

from grader.errors import InputError


@dataclass
class Decoder:
    """`given` is the user's word on what is not Unicode. `guesses` tells them of all else."""

    given: str = ""
    guesses: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        try:
            "a".encode(self.given or "utf-8")
        except LookupError:
            raise InputError(f"There is no encoding {self.given}. Try gbk or cp1250.") from None

    def encoding_of(self, data: bytes, what: str) -> str:
        """Return an encoding that keeps any byte order mark as a character."""
        for encoding in ("utf-16-le", "utf-16-be", "utf-8"):
            is_marked = encoding == "utf-8" or data.startswith(codecs.encode("\ufeff", encoding))
            if is_marked and data.decode(encoding, "replace").encode(encoding) == data:
                return encoding
        if self.given:
            return self.given
        import chardet

        guess = chardet.detect(data)["encoding"] or "utf-8"
        self.guesses.append(f"{what} read as {guess}. If names look wrong, pass --encoding.")
        return guess
