"""The one way in which this package compiles a loop.

A kernel calls only kernels of its own file: numba's cache does not notice a change elsewhere.
Each must also give the same results as plain Python, which is how it runs under
`NUMBA_DISABLE_JIT=1` and within `small_work_uncompiled`.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import update_wrapper
from math import prod
from typing import Any

import numba
import numpy as np
from numba.extending import typeof_impl

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# Lets sums use vector instructions while NaN and infinity keep their meaning.
_REORDER_SUMS = {"reassoc", "contract", "nsz"}
# A few passes over so many bytes take plain Python less time than a kernel takes to compile.
_FEW_BYTES = 400_000
_LINE_BYTES = 64


@dataclass
class _Allowance:
    """The bytes that each kernel of these `packages` has been handed so far."""

    packages: tuple[str, ...]
    used: Counter["Kernel"] = field(default_factory=Counter)

    def admits(self, kernel: "Kernel", arguments: tuple[Any, ...]) -> bool:
        self.used[kernel] += sum(array.nbytes for array in _arrays(arguments))
        return kernel.__module__.startswith(self.packages) and self.used[kernel] <= _FEW_BYTES


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)
_in_plain_python = ContextVar("in_plain_python", default=False)


class Kernel:
    """A function that is compiled on first use, and cached where a folder is writable."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.py_func, self.targetoptions = function, options  # by the names that numba reads
        try:
            self.compiled = numba.njit(**options)(function)
        except RuntimeError:  # neither the package nor the home folder is writable
            uncached: dict[str, Any] = {**options, "cache": False}
            self.compiled = numba.njit(**uncached)(function)

    def __call__(self, *arguments: Any) -> Any:
        if _in_plain_python.get():
            return self.py_func(*arguments)
        if self.compiled is self.py_func:  # numba is switched off
            return self._run_plain(arguments)
        if (allowance := _allowance.get()) and allowance.admits(self, arguments):
            saved = [(array, array.copy()) for array in _arrays(arguments) if array.flags.writeable]
            try:
                return self._run_plain(arguments)
            except (ArithmeticError, ValueError):  # where machine code gives infinity or NaN
                for array, original in saved:
                    array[...] = original
        return self.compiled(*arguments)

    def __reduce__(self) -> str:
        """Pickled by name, as a function is."""
        return self.py_func.__qualname__

    def _run_plain(self, arguments: tuple[Any, ...]) -> Any:
        before = _in_plain_python.set(True)
        try:
            with np.errstate(all="ignore"):  # machine code wraps round and divides by 0 in silence
                return self.py_func(*arguments)
        finally:
            _in_plain_python.reset(before)


@typeof_impl.register(Kernel)
def _as_its_compiled_form(value: Kernel, context: Any) -> Any:
    return numba.typeof(value.compiled)


def _arrays(values: tuple[Any, ...]) -> Iterator[np.ndarray]:
    for value in values:
        if isinstance(value, tuple):
            yield from _arrays(value)
        elif isinstance(value, np.ndarray):
            yield value


@contextmanager
def small_work_uncompiled(*packages: str) -> Iterator[None]:
    """Run each kernel of these packages as plain Python until it has been handed many values.

    The count starts afresh and ignores the cache, so a job gives the same bits every time.
    """
    before = _allowance.set(_Allowance(packages))
    try:
        yield
    finally:
        _allowance.reset(before)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    return Kernel(function, _OPTIONS | options)


def vector_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose floating-point sums may be reordered.

    It is inlined, or a process that compiles it and one that loads it would run different copies
    of it, with different last bits.
    """
    return kernel(function, fastmath=_REORDER_SUMS, forceinline=True)


def exact_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that rounds after every operation, and so gives the same bits on any processor."""
    return kernel(function, forceinline=True)


def aligned(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """An empty array that begins where a line of the cache does, which halves a kernel's loads."""
    size = prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + _LINE_BYTES, np.uint8)
    first = -room.ctypes.data % _LINE_BYTES
    return room[first : first + size].view(dtype).reshape(shape)
