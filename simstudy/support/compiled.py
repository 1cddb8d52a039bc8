"""The one way in which this package compiles a loop.

A kernel calls only kernels of its own file: numba's cache does not notice a change elsewhere.
"""

from collections.abc import Callable
from typing import Any

import numba

# Lets sums use vector instructions while NaN and infinity keep their meaning.
_REORDER_SUMS = {"reassoc", "contract", "nsz"}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use, caching the machine code where a folder is writable."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package nor the home folder is writable
        return numba.njit(**options)(function)


def vector_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose floating-point sums may be reordered.

    It is inlined, or a process that compiles it and one that loads it would run different copies
    of it, with different last bits.
    """
    return kernel(function, fastmath=_REORDER_SUMS, forceinline=True)


def exact_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that rounds after every operation, and so gives the same bits on any processor."""
    return kernel(function, forceinline=True)
