"""Make users' code reproducible even where it draws from numpy's or Python's global generator."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

_numpy: Any = np.random  # its type stubs leave these documented functions out


def global_random_state() -> object:
    """The object behind `np.random.normal` and its kin."""
    return _numpy.normal.__self__


@contextmanager
def global_streams_kept() -> Iterator[None]:
    """Hand the caller's global generators back as they were."""
    generator, state = _numpy.get_bit_generator(), random.getstate()
    try:
        yield
    finally:
        _numpy.set_bit_generator(generator)
        random.setstate(state)


def point_global_streams_at(rng: np.random.Generator) -> None:
    random.seed(rng.bit_generator.random_raw())
    _numpy.set_bit_generator(rng.bit_generator)


class SeededCalls:
    """Calls a function many times, with `rng` and the global generators seeded from a name.

    A new generator for each call would cost a tenth of a cheap test, and so would seeding
    Python's, which few functions use. So `rng` is one generator that starts afresh, and Python's
    is seeded only for the first call until a call is seen to draw from it. That call is then made
    again, so no result depends on which calls came before. Use it inside `global_streams_kept`.
    """

    def __init__(self) -> None:
        self.seed = _NamedSeed("")
        self.bits = np.random.SFC64(self.seed)  # type: ignore[arg-type]
        self.rng, self.state = np.random.Generator(self.bits), dict(self.bits.state)
        self.twin: random.Random | None = None  # in step with Python's, until a call draws from it
        self.uses_python = False

    def call(self, name: str, function: Callable[[Any], Any], argument: Any) -> Any:
        self.seed.name, self.seed.children = name, 0
        self.state["state"] = {"state": _words(name)}
        self.bits.state = self.state  # type: ignore[assignment]
        _numpy.set_bit_generator(self.bits)
        seeded = self.uses_python or self.twin is None
        if seeded:
            random.seed(name)
            self.twin = self.twin or random.Random(name)
        try:
            answer = function(argument)
        except (Exception, SystemExit):
            if not self._drew_from_python() or seeded:
                raise
        else:
            if not self._drew_from_python() or seeded:
                return answer
        return self.call(name, function, argument)

    def _drew_from_python(self) -> bool:
        self.uses_python = self.uses_python or random.random() != self.twin.random()  # type: ignore[union-attr]
        return self.uses_python


def _words(name: str) -> Any:
    """A hash is well mixed already, so it can be a generator's state as it stands."""
    return np.frombuffer(blake2b(name.encode(), digest_size=32).digest(), "<u8")


class _NamedSeed(ISpawnableSeedSequence):
    """What `rng.spawn` draws on."""

    def __init__(self, name: str) -> None:
        self.name, self.children = name, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.random.SeedSequence(_words(self.name)).generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        first, self.children = self.children, self.children + n_children
        parent = np.random.SeedSequence(_words(self.name), n_children_spawned=first)
        return parent.spawn(n_children)
