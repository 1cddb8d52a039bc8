"""The one rule for folders that we write into.

A file is replaced or removed only if we wrote it for the same job and nobody has edited it since.
A ledger in the folder records the job, and a digest of each file.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Literal

from simstudy.support.errors import InputError
from simstudy.support.files import move, short_hash, write_whole
from simstudy.support.terminal import note

LEDGER = ".simstudy.json"
EARLIER = "earlier"
FIGURES, TABLES = "figures/", "tables/"
_FORMAT = 1
_PAGES = ("report.html", "report.md")
_TABLES = {
    "study": ("summary.csv",),
    "plan": ("plan.csv",),
    "analysis": ("analysis.csv", "verdicts.csv"),
}
_OUR_PAGE = b"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\""

Kind = Literal["study", "plan", "analysis"]


@dataclass(frozen=True)
class Purpose:
    """The job that a folder serves: what it is about, and the file that describes it, if any."""

    kind: Kind
    subjects: frozenset[str]
    source: Path | None = None

    def continues(self, earlier: "Purpose") -> bool:
        """Two files are two jobs, however alike. A file that is gone may have been renamed."""
        if self.kind != earlier.kind:
            return False
        if self.source and earlier.source and earlier.source.exists():
            return self.source.exists() and self.source.samefile(earlier.source)
        return not earlier.subjects or bool(self.subjects & earlier.subjects)


class OutputFolder:
    """A folder as one job may use it. Making one writes nothing, and refuses another job's."""

    def __init__(self, folder: Path | str, purpose: Purpose) -> None:
        self.path, self.purpose = Path(folder), purpose
        self._digests: dict[str, list[str]] = {}
        self._unrecorded: list[str] = []
        _refuse_file_in_the_way(self.path)
        self._earlier = self._read_ledger() or self._without_ledger()
        if self._earlier and not purpose.continues(self._earlier):
            source = f" ({os.path.relpath(self._earlier.source)})" if self._earlier.source else ""
            raise InputError(
                f"{self.path} holds the results of another {self._earlier.kind}{source}. "
                "Choose another folder with --out, or delete that one."
            )

    def refuse_unfit_for_report(self) -> None:
        """Call before the work, so that none is done for a report that could not be written."""
        _refuse_file_in_the_way(self.path / FIGURES)
        self._refuse_taken([*_PAGES, *_TABLES[self.purpose.kind]])

    def free_name(self, name: str) -> str:
        """`name`, or a numbered one beside it if that file is not ours to replace."""
        stem, suffix = name.rsplit(".", 1)
        others = (f"{stem}_{number}.{suffix}" for number in count(2))
        return next(filter(self._may_write, others)) if not self._may_write(name) else name

    def claim(self) -> Path | None:
        """Record the job. An earlier report that has no ledger moves to the folder returned."""
        aside = self.set_aside() if self._unrecorded else None
        self._write_ledger()
        return aside

    def write(self, files: Mapping[str, bytes], replacing: tuple[str, ...] = ()) -> None:
        """Our other files whose names start with `replacing` go, lest they pass for new ones."""
        self._refuse_taken(files)
        # Both digests count until the files are in place, so a crash leaves none disowned.
        if aside := self.claim():
            note(f"The report that was in {self.path} is now in {aside}.")
        for name, content in files.items():
            self._digests.setdefault(name, []).append(short_hash(content))
        self._write_ledger()
        for name, content in files.items():
            write_whole(self.path / name, content)
            del self._digests[name][:-1]
        for name in self.own_files():
            if name.startswith(replacing) and name not in files:
                (self.path / name).unlink()
                del self._digests[name]
        self._write_ledger()

    def set_aside(self) -> Path:
        """Move our files into a new numbered folder under earlier/, and return that."""
        _refuse_file_in_the_way(self.path / EARLIER)
        numbered = (self.path / EARLIER / str(number) for number in count(1))
        aside = OutputFolder(next(p for p in numbered if not os.path.lexists(p)), self.purpose)
        names, aside.purpose = self.own_files(), Purpose(self.purpose.kind, frozenset())
        aside._digests = {name: self._digests.pop(name) for name in names}
        if not self._unrecorded:  # or it stays as version 0.1 left it
            aside._write_ledger()
        for name in (*names, *self._unrecorded):
            move(self.path / name, aside.path / name)
        self._unrecorded = []
        self._write_ledger()
        return aside.path

    def own_files(self) -> list[str]:
        return [name for name in self._digests if self._is_own(name)]

    def _is_own(self, name: str) -> bool:
        path = self.path / name
        if name not in self._digests or path.is_symlink() or not path.is_file():
            return False
        return os.access(path, os.R_OK) and short_hash(path.read_bytes()) in self._digests[name]

    def _may_write(self, name: str) -> bool:
        free = not os.path.lexists(self.path / name)
        return free or name in self._unrecorded or self._is_own(name)

    def _refuse_taken(self, names: Iterable[str]) -> None:
        for name in names:
            if not self._may_write(name):
                why = "has been edited" if name in self._digests else "is not simstudy's own"
                raise InputError(
                    f"{self.path / name} {why}, so it is not replaced. Rename it, or choose "
                    "another folder with --out."
                )

    def _read_ledger(self) -> Purpose | None:
        path = self.path / LEDGER
        try:
            ledger = json.loads(path.read_bytes())
            if ledger["format"] != _FORMAT:
                raise InputError(f"A later simstudy wrote {self.path}. Upgrade simstudy.")
            self._digests = {n: list(d) for n, d in ledger["files"].items() if _lies_inside(n)}
            source = ledger["source"] and (self.path.resolve() / ledger["source"]).resolve()
            return Purpose(ledger["kind"], frozenset(ledger["subjects"]), source)
        except FileNotFoundError:
            return None
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"Cannot read {path}. Delete it, or choose another folder.") from None

    def _write_ledger(self) -> None:
        source = self.purpose.source or (self._earlier and self._earlier.source)
        ledger = {
            "format": _FORMAT,
            "kind": self.purpose.kind,
            "subjects": sorted(self.purpose.subjects),
            "source": source and relative(source, self.path),
            "files": self._digests,
        }
        write_whole(self.path / LEDGER, json.dumps(ledger, indent=1).encode())

    def _without_ledger(self) -> Purpose | None:
        """Version 0.1 kept none. Nothing shows whether its reports were edited, so all are kept."""
        kinds = [kind for kind, names in _TABLES.items() if (self.path / names[0]).is_file()]
        if (self.path / "store/study.json").is_file() and (self.path / "store/format").is_file():
            kinds = ["study"]
        elif not kinds or _OUR_PAGE not in _content(self.path / _PAGES[0]):
            return None
        kind = self.purpose.kind if self.purpose.kind in kinds else kinds[0]
        shown = re.findall(rb"\]\((figures/[\w-]+\.png)\)", _content(self.path / _PAGES[1]))
        names = dict.fromkeys([*_PAGES, *_TABLES[kind], "replay.csv", *map(bytes.decode, shown)])
        self._unrecorded = [name for name in names if (self.path / name).is_file()]
        return Purpose(kind, _scenario_names(self.path / "store/study.json"))  # type: ignore[arg-type]


def _scenario_names(outline: Path) -> frozenset[str]:
    with suppress(ValueError, KeyError, TypeError):
        own = [entry for entry in json.loads(_content(outline))["scenarios"] if not entry["added"]]
        return frozenset(entry[key] for entry in own for key in ("name", "spec"))
    return frozenset()


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else b""


def _lies_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts


def relative(path: Path, folder: Path) -> str:
    """The way from `folder` to `path`, which stays the same when a project moves as a whole."""
    path, folder = path.resolve(), folder.resolve()
    return os.path.relpath(path, folder) if path.anchor == folder.anchor else str(path)


def _refuse_file_in_the_way(folder: Path) -> None:
    for place in (folder, *folder.parents):
        if os.path.lexists(place) and not os.path.isdir(place):  # noqa: PTH112
            raise InputError(f"{place} is not a folder. Choose another place with --out.")
