"""What a compiled function refers to. Nested functions and classes count as part of it."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType

from simstudy.usercode.sources import imported_by

_IMPORT = dis.opmap["IMPORT_NAME"]


@lru_cache(maxsize=4096)
def words(code: CodeType) -> frozenset[str]:
    """Its global and attribute names, and its short texts, which may name attributes or files."""
    parts = list(_nested(code))
    constants = (c for part in parts for c in part.co_consts)
    flat = (one for c in constants for one in (c if isinstance(c, tuple) else [c]))
    texts = (text for text in flat if isinstance(text, str) and "\n" not in text)
    return frozenset(texts).union(*(part.co_names for part in parts))


def globals_used(code: CodeType) -> list[str]:
    return [s.argval for s in _instructions(code) if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")]


def imports(code: CodeType, package: str) -> list[str]:
    """An import follows two constants: its leading dots, and the names that it takes."""
    if not any(_IMPORT in part.co_code[::2] for part in _nested(code)):  # `dis` is slow
        return []
    steps = list(_instructions(code))
    return [
        name
        for dots, taken, step in zip(steps, steps[1:], steps[2:], strict=False)
        if step.opcode == _IMPORT
        for name in imported_by(dots.argval, step.argval, taken.argval or (), package)
    ]


def undocumented(function: FunctionType) -> CodeType:
    """Its code with the docstring blanked. Python keeps that as the first constant."""
    code = function.__code__
    first, *rest = code.co_consts or (None,)
    documented = isinstance(first, str) and (function.__doc__ or "\0")[:8] == first[:8]
    return code.replace(co_consts=("", *rest)) if documented else code


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for part in _nested(code):
        yield from (step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG")
