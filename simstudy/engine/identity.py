"""Name each cell by everything that its rows depend on, so that unlike rows never meet."""

from functools import cached_property

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.core.streams import stream_signature
from simstudy.engine.shipping import pack
from simstudy.study.cells import Cell
from simstudy.support.files import short_hash
from simstudy.support.version import __version__
from simstudy.usercode.fingerprint import Fingerprint, fingerprint

Record = Scenario | Method

# What a run in this process made of a digest, and the digest before that run.
_before_running: dict[str, str] = {}


def _fingerprint(record: Record) -> Fingerprint:
    if isinstance(record, Method):
        return fingerprint((record.test, record.signals))
    return fingerprint((record.draw, record.stream_name, record.signature))


class Identities:
    """Looks at each record once. Make one for each run: users' code may change between runs."""

    def __init__(self) -> None:
        # Holding the record keeps its id from being used again.
        self._prints: dict[int, tuple[Record, Fingerprint]] = {}
        self._packed: dict[int, bytes] = {}

    @cached_property
    def streams(self) -> str:
        return stream_signature()

    def of(self, record: Record) -> Fingerprint:
        if id(record) not in self._prints:
            found = _fingerprint(record)
            found.digest = _before_running.get(found.digest, found.digest)
            self._prints[id(record)] = record, found
        return self._prints[id(record)][1]

    def excuse_own_changes(self) -> None:
        """Call after a run: a plug-in that filled a cache or counted its calls was not edited."""
        for record, found in self._prints.values():
            if found.has_user_code:
                _before_running[_fingerprint(record).digest] = found.digest

    def key(self, cell: Cell) -> str:
        digests = self.of(cell.scenario).digest, self.of(cell.method).digest
        # A plug-in is never told alpha, so its rows serve every level.
        alpha = None if cell.method.is_plugin else cell.alpha
        parts = (__version__, self.streams, cell.seed, cell.n, alpha, *digests)
        return short_hash(repr(parts).encode())

    def has_user_code(self, cell: Cell) -> bool:
        return self.of(cell.scenario).has_user_code or self.of(cell.method).has_user_code

    def packed(self, record: Record) -> bytes:
        if id(record) not in self._packed:
            self._packed[id(record)] = pack(record, self.of(record))
        return self._packed[id(record)]
