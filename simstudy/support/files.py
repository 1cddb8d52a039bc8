"""Write a file so that it is whole or absent, whenever the process dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any
from uuid import uuid4

from simstudy.support.errors import RunError

PARTIAL_SUFFIX = ".partial"


def short_hash(content: bytes) -> str:
    return blake2b(content, digest_size=10).hexdigest()


def write_whole(path: Path, content: Any) -> None:
    """`content` is bytes, or any other buffer."""
    move(write_partial(path, content), path)


def write_partial(path: Path, content: Any) -> Path:
    """A hidden file beside `path`, safely on the disk and ready to be moved there."""
    partial = path.with_name(f".{uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with _making(path), partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise
    return partial


def move(source: Path, path: Path) -> None:
    with _making(path):
        source.replace(path)


def link(source: Path, path: Path) -> None:
    """A second name for a file that never changes; a copy where the disk has no such thing."""
    with _making(path):
        try:
            path.hardlink_to(source)
        except OSError:
            write_whole(path, source.read_bytes())


@contextmanager
def _making(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise RunError(
            f"Could not write {path}: {error.strerror}. What was saved before is intact. "
            "Make room or allow writing there, then run the same command again."
        ) from error
