"""Pack a value as plain bytes, with the user's code inside, for another process to run."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any

import cloudpickle

from simstudy.usercode.fingerprint import Fingerprint
from simstudy.usercode.global_streams import global_random_state
from simstudy.usercode.sources import Bundle, local_sources


@dataclass(frozen=True)
class Unpacked:
    value: Any
    bundle: Bundle

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """The value, while the modules that came with it can be imported."""
        with self.bundle.importable():
            yield self.value


@dataclass(frozen=True)
class Packed:
    """Unpickling this runs none of the user's code; `opened` does."""

    content: bytes

    def opened(self) -> AbstractContextManager[Any]:
        return _unpack(self.content).opened()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A copy of it would give every worker the same draws, out of reach of our seeding.
        if value is global_random_state():
            return global_random_state, ()
        return super().reducer_override(value)


def pack(value: Any, found: Fingerprint) -> Packed:
    """The user's functions go by value, so that workers need not be able to import them."""
    own = [sys.modules[name] for name in found.modules - {"__main__"} if name in sys.modules]
    own = [m for m in own if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        _Pickler(content := BytesIO()).dump(value)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    sources = local_sources(found.modules, sys.path) if found.modules else {}
    return Packed(pickle.dumps((Bundle(sources | found.sources), content.getvalue())))


@lru_cache(maxsize=256)
def _unpack(packed: bytes) -> Unpacked:
    bundle, content = pickle.loads(packed)
    with bundle.importable():
        return Unpacked(pickle.loads(content), bundle)
