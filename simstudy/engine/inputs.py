"""The files that users' code has read, and so which stored rows are still true of them.

For each plug-in and each module of the user's, a store lists editions: a random mark, and the
files that were read under it. The mark is part of a cell's key. A run takes the edition whose files
are all as they were, or starts a new one.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from pydantic import TypeAdapter

from simstudy.support.errors import RunError
from simstudy.support.files import write_whole
from simstudy.support.outputs import relative
from simstudy.usercode.reads import ABSENT, WRITTEN, Reads, digests_of

Look = Callable[[Iterable[str]], dict[str, str]]


@dataclass
class _Input:
    """The ways to it from the store and the working folder lead to a copied project's own file."""

    digest: str
    from_store: str
    from_here: str

    def places(self, path: str, store: Path) -> set[str]:
        return {path, str((store.resolve() / self.from_store).resolve()), self.from_here}


@dataclass
class _Edition:
    mark: str = field(default_factory=lambda: uuid4().hex[:12])
    files: dict[str, _Input] = field(default_factory=dict)


class Inputs:
    """`look` gives the digests of files where the work runs. `changed` names those that have."""

    def __init__(self, store: Path | None = None, look: Look = digests_of) -> None:
        self.store, self.look = store, look
        self.changed: list[str] = []
        self._editions: dict[str, list[_Edition]] = {}
        self._current: dict[str, _Edition] = {}
        self._written: set[str] = set()
        self._unsaved = False
        if store is not None and (store / "inputs.json").exists():
            with suppress(OSError, ValueError):  # every mark is then new, so no row is trusted
                adapter = TypeAdapter(dict[str, list[_Edition]])
                self._editions = adapter.validate_json((store / "inputs.json").read_bytes())

    def mark(self, scope: str) -> str:
        if scope not in self._current:
            self._current[scope] = self._choose(self._editions.setdefault(scope, []))
        return self._current[scope].mark

    def files(self, scopes: Iterable[str]) -> dict[str, str]:
        editions = (self._current[scope] for scope in scopes if scope in self._current)
        return {path: file.digest for one in editions for path, file in one.files.items()}

    def enter(self, reads: Reads, here: Path = Path()) -> None:
        """Call before the rows are kept that a process in the folder `here` computed from these."""
        for scope, files in reads.items():
            self.mark(scope)
            self._written.update(path for path, digest in files.items() if digest == WRITTEN)
            for path in files.keys() - self._written:
                self._enter(self._current[scope], path, files[path], here)

    def save(self) -> None:
        if self._unsaved and self.store is not None:
            text = json.dumps(self._editions, default=vars)
            write_whole(self.store / "inputs.json", text.encode())
            self._unsaved = False

    def _enter(self, edition: _Edition, path: str, digest: str, here: Path) -> None:
        if path not in edition.files:
            ways = (relative(Path(path), folder) for folder in (self.store or Path(), here))
            edition.files[path], self._unsaved = _Input(digest, *ways), True
        elif edition.files[path].digest != digest:
            raise RunError(
                f"{path} changed while the study ran, or differs between workers. Rows from its "
                "earlier contents are kept apart. Run the study again."
            )

    def _choose(self, editions: list[_Edition]) -> _Edition:
        differences = [self._changes(edition) for edition in editions]
        for edition, changes in zip(editions, differences, strict=True):
            if not changes:
                return edition
        self.changed += differences[-1] if differences else []
        editions.append(_Edition())
        self._unsaved = True
        return editions[-1]

    def _changes(self, edition: _Edition) -> list[str]:
        store = self.store or Path()
        places = {path: file.places(path, store) for path, file in edition.files.items()}
        now = self.look(set().union(*places.values())) if places else {}
        return [
            path
            for path, file in edition.files.items()
            if ({now[place] for place in places[path] & now.keys()} or {ABSENT}) != {file.digest}
        ]
