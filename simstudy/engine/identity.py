"""Name each cell by everything that its rows depend on, so that unlike rows never meet."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from simstudy.core import gaps
from simstudy.core.data import Batch, Column, Data, Layout
from simstudy.core.method import Context, Method
from simstudy.core.scenario import Scenario
from simstudy.engine.inputs import Inputs
from simstudy.study.cells import Cell
from simstudy.support.errors import InputError
from simstudy.support.files import short_hash
from simstudy.usercode.fingerprint import Fingerprint, fingerprint
from simstudy.usercode.reach import Reach, reach
from simstudy.usercode.reads import Origin, named_files, unchanged
from simstudy.usercode.releases import outdated, releases
from simstudy.usercode.shipping import Packed, Unpacked, pack
from simstudy.usercode.sources import Bundle

ScenarioOrMethod = Scenario | Method

# For a digest that a run in this process left behind: the digest before it, and the files it read.
_before_running: dict[str, tuple[str, dict[str, str]]] = {}


@dataclass(frozen=True)
class Identity:
    """Of a scenario or method: its own code and values, simstudy's code, and the libraries."""

    record: ScenarioOrMethod
    own: Fingerprint
    built_in: Reach
    releases: dict[str, str]
    digest: str

    @cached_property
    def origin(self) -> Origin:
        named = named_files(self.own.words, self.own.folders) if self.own.homes else []
        return Origin(self.own.digest, frozenset(self.own.homes), tuple(named))

    @cached_property
    def packed(self) -> Packed:
        try:
            return pack(_bare(self.record), self.own)
        except Exception as error:
            raise InputError(
                f"{self.record.name!r} cannot be sent to workers: {error}. Create that object "
                "inside the function, name the function as 'file.py:function', or use 0 workers."
            ) from error


class Identities:
    """Looks at each record once. Make one for each run: users' code may change between runs."""

    def __init__(self, inputs: Inputs | None = None) -> None:
        self.inputs = inputs or Inputs()
        self._known: dict[int, Identity] = {}  # each holds its record, whose id so stays its own
        self._releases = cache(releases)
        self._renewed: set[Any] = set()
        self._bundles: dict[Any, Bundle] = {}

    def of(self, record: ScenarioOrMethod) -> Identity:
        if id(record) not in self._known:
            own = self._as_before_running(_fingerprint(record))
            built_in = reach(own, _run_for_every_cell())
            libraries = self._releases(built_in.imports)
            marks = [self.inputs.mark(scope) for scope in _scopes(own)]
            digest = short_hash(repr((own.digest, built_in.digest, libraries, marks)).encode())
            self._known[id(record)] = Identity(record, own, built_in, libraries, digest)
        return self._known[id(record)]

    def key(self, cell: Cell) -> str:
        digests = self.of(cell.scenario).digest, self.of(cell.method).digest
        # A plug-in is never told alpha, so its rows serve every level.
        alpha = None if cell.method.is_plugin else cell.alpha
        return short_hash(repr((cell.seed, cell.n, alpha, *digests)).encode())

    def has_user_code(self, cell: Cell) -> bool:
        return any(self.of(record).own.has_user_code for record in (cell.scenario, cell.method))

    def for_this_process(self, record: ScenarioOrMethod) -> Unpacked:
        """Made to run as on a new worker: with empty caches, and the modules that were digested."""
        own = self.of(record).own
        for library in outdated(self.of(record).releases):
            raise InputError(f"{library} has been upgraded since it was loaded. Restart Python.")
        for renew in set(own.renewals) - self._renewed:
            renew()
        self._renewed.update(own.renewals)
        late = tuple((name, own.sources[name]) for name in sorted(own.late))
        return Unpacked(record, self._bundles.setdefault(late, Bundle(dict(late))))

    def excuse_own_changes(self) -> None:
        """Call after a run: a plug-in that filled a cache or counted its calls was not edited."""
        for known in self._known.values():
            outdated(known.releases)  # it now knows those that the run has loaded
            own = known.own
            after = _fingerprint(known.record) if own.has_user_code else own
            if after.digest != own.digest and after.files == own.files:
                _before_running[after.digest] = own.digest, self.inputs.files(_scopes(own))

    def _as_before_running(self, own: Fingerprint) -> Fingerprint:
        digest, files = _before_running.get(own.digest, (own.digest, {}))
        if not unchanged(files):  # what it has kept from them is now part of what it is
            return own
        self.inputs.enter({digest: files} if files else {})
        return replace(own, digest=digest)


def _scopes(own: Fingerprint) -> list[str]:
    """The names under which the files that it reads are listed."""
    return [own.digest, *sorted(own.homes)] if own.homes else []


def _fingerprint(record: ScenarioOrMethod) -> Fingerprint:
    if isinstance(record, Method):
        return fingerprint((record.test, record.signals, record.dependence))
    return fingerprint((record.draw, record.stream_name, record.signature))


@cache
def _run_for_every_cell() -> Fingerprint:
    drawing = Scenario.block, Scenario.block_size, Batch, Data, Layout, Column
    return fingerprint((*drawing, Cell.context, Context, Method.tested, gaps.test_available))


def _bare(record: Any) -> Any:
    """Only what drawing and testing need."""
    if isinstance(record, Method):
        return replace(record, settings={}, swept={})
    unused = ("truth", "without_link", "only", "example", "remake", "settings")
    return replace(record, **dict.fromkeys(unused))
