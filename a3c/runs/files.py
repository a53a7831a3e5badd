"""Writing files so that a crash or a full disk leaves the previous version whole."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from a3c.errors import InputError, RunError

_REPLACE_ATTEMPTS = 50


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {error.strerror}. What was saved before is whole. "
            "Free some space or fix the folder's permissions, then continue with --resume."
        ) from None


def draft_of(path: Path) -> Path:
    """Only one process may write a given path at a time: they would share the draft."""
    return path.with_name(f".{path.name}.draft")


def replace_file(path: Path, content: bytes) -> None:
    draft = draft_of(path)
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            move_into_place(draft, path)
        finally:
            with suppress(OSError):
                draft.unlink()


def move_into_place(draft: Path, path: Path) -> None:
    """Windows refuses for as long as anyone, such as a virus scanner, is reading either file."""
    for _ in range(_REPLACE_ATTEMPTS - 1):
        with suppress(PermissionError):
            return os.replace(draft, path)
        time.sleep(0.1)
    return os.replace(draft, path)


def replace_json(path: Path, content: dict[str, Any]) -> None:
    replace_file(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def append_text(path: Path, text: str) -> None:
    """One write, so that the lines of two runs in one log do not interleave."""
    with writing(path), path.open("ab") as file:
        file.write(text.encode(errors="backslashreplace"))


def make_writable_folder(path: Path, flag: str) -> None:
    """Find out now, and not at the first save."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        cause = "it is a file" if path.is_file() else error.strerror
        raise InputError(f"Cannot write in {path}: {cause}. Choose another {flag}.") from None
