"""Pack jobs as plain bytes, with the user's code inside, for another process to run."""

import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from typing import Any

import cloudpickle

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.engine.jobs import Job
from simstudy.study.cells import Cell
from simstudy.support.errors import InputError
from simstudy.usercode.fingerprint import Fingerprint
from simstudy.usercode.global_streams import global_random_state
from simstudy.usercode.sources import Bundle, local_sources


@dataclass(frozen=True)
class PackedJob:
    scenario: bytes
    methods: tuple[tuple[bytes, float], ...]  # each with its alpha
    n: int
    seed: int
    start: int
    stop: int

    @contextmanager
    def opened(self) -> Iterator[Job]:
        """The job, while the modules that came with it can be imported."""
        with ExitStack() as stack:
            records = []
            for packed in (self.scenario, *(method for method, _ in self.methods)):
                bundle, record = _unpack(packed)
                stack.enter_context(bundle.importable())
                records.append(record)
            pairs = zip(records[1:], self.methods, strict=True)
            cells = (Cell(records[0], self.n, m, self.seed, alpha) for m, (_, alpha) in pairs)
            yield Job(tuple(cells), self.start, self.stop)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A copy of it would give every worker the same draws, out of reach of our seeding.
        if value is global_random_state():
            return global_random_state, ()
        return super().reducer_override(value)


def pack(record: Scenario | Method, found: Fingerprint) -> bytes:
    """The user's functions go by value, so that workers need not be able to import them."""
    own = [sys.modules[name] for name in found.modules - {"__main__"} if name in sys.modules]
    own = [m for m in own if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        _Pickler(content := BytesIO()).dump(_bare(record))
    except Exception as error:
        raise InputError(
            f"{record.name!r} cannot be sent to workers: {error}. Create that object inside the "
            "function, name the function as 'file.py:function', or use 0 workers."
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    sources = local_sources(found.modules, sys.path) if found.modules else {}
    return pickle.dumps((Bundle(sources | found.sources), content.getvalue()))


def _bare(record: Any) -> Any:
    """Only what drawing and testing need."""
    if isinstance(record, Method):
        return replace(record, settings={}, swept={})
    unused = ("truth", "without_link", "only", "example", "remake", "settings")
    return replace(record, **dict.fromkeys(unused))


@lru_cache(maxsize=256)
def _unpack(packed: bytes) -> tuple[Bundle, Any]:
    bundle, content = pickle.loads(packed)
    with bundle.importable():
        return bundle, pickle.loads(content)
