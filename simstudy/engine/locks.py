"""Keep a second run out of a folder while the first lives."""

import errno
import os
import warnings
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from simstudy.support.errors import InputError

LOCKS = ("lock", "lock.held")
_SECONDS = 0.2  # time enough to clear a dead run's mark and try again


def locked(store: Path) -> BaseFileLock:
    """The system releases the lock however its holder dies.

    Where a file system has no locks, a file marks the holder. That is cleared once its process is
    seen to be dead, which can be seen only on the same machine.
    """
    try:
        store.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings(action="ignore"):
            return _acquired(*(store / name for name in LOCKS))
    except Timeout as held:
        raise InputError(
            f"Another run is using {store.parent}. Wait for it, or choose another folder. If that "
            f"run has died, delete {os.path.relpath(held.lock_file)}."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write into {store.parent}: {error.strerror}. Choose another folder."
        ) from None


def _acquired(path: Path, mark: Path) -> BaseFileLock:
    try:
        return FileLock(path, timeout=_SECONDS).acquire().lock
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):  # filelock knows only ENOSYS
            raise
    return SoftFileLock(mark, timeout=_SECONDS).acquire().lock
