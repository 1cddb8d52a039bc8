"""The rule of `outputs` for a file that stands alone, and so carries its own digest."""

import os
import re
from pathlib import Path

from simstudy.support.errors import InputError
from simstudy.support.files import short_hash, write_whole

SEAL = "simstudy-seal:"  # stands once in the text, and gets the digest after it
_SEALED = re.compile(re.escape(SEAL.encode()) + rb"([0-9a-f]+)")


def write_sealed(path: Path, text: str) -> None:
    write_whole(path, text.replace(SEAL, SEAL + short_hash(text.encode()), 1).encode())


def refuse_unless_replaceable(path: Path, what: str, mark: str) -> None:
    """Every file of this kind holds `mark`. Those of version 0.1 have no seal."""
    if not os.path.lexists(path):
        return
    readable = path.is_file() and os.access(path, os.R_OK)
    content = path.read_bytes().replace(b"\r\n", b"\n") if readable else b""  # as git may leave it
    if readable and not content:
        return
    seal = _SEALED.search(content)
    if mark.encode() not in content:
        why = f"is not {what} of simstudy's"
    elif seal and seal[1].decode() != short_hash(_SEALED.sub(SEAL.encode(), content, 1)):
        why = "has been edited"
    else:
        return
    raise InputError(f"{path} {why}, so it is not replaced. Delete it, or name another file.")
