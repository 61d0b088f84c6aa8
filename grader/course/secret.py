"""The course secret, from which the inputs of hidden checks derive."""

import contextlib
import hmac
import os
import secrets
import tempfile

from grader.course.model import Course
from grader.errors import InputError


def read_secret(course: Course) -> bytes:
    """The secret, made on first use."""
    file = course.private / "secret"
    try:
        if not file.exists():
            with tempfile.NamedTemporaryFile("w", dir=course.private_folder()) as draft:
                print(secrets.token_hex(32), file=draft, flush=True)
                with contextlib.suppress(FileExistsError):  # of two first runs, one wins
                    os.link(draft.name, file)
        secret = file.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot use the course secret at {file}: {error}") from None
    if not secret:
        raise InputError(f"The course secret {file} is empty. Restore it, or delete the file.")
    return secret.encode()


def derive_seed(secret: bytes, check: str) -> int:
    """A seed that differs from check to check, and from which the secret cannot be recovered."""
    return int.from_bytes(hmac.digest(secret, check.encode(), "sha256")[:4])
