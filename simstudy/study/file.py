"""Read a study file."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from simstudy import methods, scenarios
from simstudy.core.settings import as_list, checked
from simstudy.study.specs import build, sweep_size
from simstudy.study.study import SETTINGS, Study
from simstudy.support.errors import InputError, unknown
from simstudy.support.limits import MAX_CELLS, MAX_NESTING, refuse_above, refuse_nested
from simstudy.support.text_files import encoding_of
from simstudy.usercode.trials import trials_limited_to

_SECTIONS = {"scenario": scenarios, "method": methods}
_KEYS = (*SETTINGS, *_SECTIONS, "claim")


def shipped_studies() -> dict[str, Path]:
    """A wheel holds the study files in the package; a checkout, at its top."""
    here = Path(__file__).parent
    folder = here / "shipped" if (here / "shipped").is_dir() else here.parents[1] / "scenarios"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_study(path: str | Path) -> Study:
    """Read a study from a TOML file.

    Parameters
    ----------
    path : str or Path
        The file, or the name of a shipped study; `simstudy list` gives those.

    Returns
    -------
    Study

    Raises
    ------
    InputError
        If the file cannot be read or describes no valid study. The message names the table.

    Examples
    --------
    >>> from pathlib import Path
    >>> import simstudy
    >>> _ = Path("small.toml").write_text('n = [100, 200]\\nscenario = "linear"\\nmethod = "gcm"')
    >>> simstudy.load_study("small.toml").n
    (100, 200)
    """
    file = _find(Path(path))
    with _naming(file.name):
        table = _keys_in_lower_case(_read(file))
        for key in table:
            if key not in _KEYS:
                raise unknown("key", key, _KEYS)
        if "n" not in table:
            raise InputError(
                "Give the sample sizes, such as n = [100, 200], above the first table."
            )
        entries = {section: _entries(section, table.pop(section, [])) for section in _SECTIONS}
        _refuse_too_many_cells(entries, table["n"])
        with trials_limited_to(checked("timeout", table.get("timeout"), SETTINGS["timeout"])):
            records: dict[str, Any] = {
                f"{section}s": _section(section, entries[section], file.parent)
                for section in _SECTIONS
            }
        records["claims"] = table.pop("claim", [])
        records["file"] = None if file in shipped_studies().values() else file.absolute()
        return Study(**records, **{"title": file.stem, **table})


def _find(path: Path) -> Path:
    shipped = shipped_studies()
    if os.path.isfile(path):  # noqa: PTH113  (pathlib raises on a name that is too long)
        return path
    if str(path).lower() in shipped:
        return shipped[str(path).lower()]
    beside = {str(file.with_suffix("")): str(file) for file in path.parent.glob("*.toml")}
    stems = {name: name for name in shipped} | beside
    mend = f"Check the path, or use one of {', '.join(shipped)}."
    for nearest in get_close_matches(str(path).removesuffix(".toml"), stems, n=1, cutoff=0.8):
        mend = f"Did you mean {stems[nearest]!r}?"
    raise InputError(f"There is no study file {str(path)!r}. {mend}")


def _read(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding_of(file.read_bytes()))
        table = tomllib.loads(text)
    except RecursionError:
        table = None
    except tomllib.TOMLDecodeError as error:
        # Quoted, since a no-break space or a curly quote is hard to see in an editor.
        at = re.search(r"at line (\d+)", str(error))
        line = repr(text.split("\n")[int(at[1]) - 1][:100]) if at else "the last lines"
        raise InputError(f"This is not valid TOML: {error}. Mend {line}.") from None
    except UnicodeDecodeError:
        raise InputError("This is not a text file. Save it as UTF-8 text.") from None
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from None
    refuse_nested(MAX_NESTING + 1 if table is None else _depth(table))
    return table or {}


def _depth(value: Any, above: int = 0) -> int:
    """Of the lists and tables within a value, counted no further than the limit needs."""
    if not isinstance(value, dict | list) or above > MAX_NESTING:
        return above
    items = value.values() if isinstance(value, dict) else value
    return max((_depth(item, above + 1) for item in items), default=above)


def _keys_in_lower_case(table: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise InputError("A key stands twice, in different letter cases. Remove one.")
    return lowered


class _Entry(NamedTuple):
    """One [[scenario]] or [[method]] table. `n` is a scenario's own, if it has any."""

    place: str
    kind: str
    keys: dict[str, Any]
    n: Any


def _entries(section: str, tables: Any) -> list[_Entry]:
    entries = []
    for number, table in enumerate(as_list(tables), 1):
        with _naming(place := f"[[{section}]] {number}"):
            keys = dict(table) if isinstance(table, dict) else {"kind": table}
            kind = next((keys.pop(key) for key in list(keys) if key.lower() == "kind"), None)
            if not isinstance(kind, str):
                raise InputError('Give its kind, such as kind = "linear" or kind = "gcm".')
            keys = keys if ":" in kind else _keys_in_lower_case(keys)
            own_n = keys.pop("n", None) if section == "scenario" else None
            entries.append(_Entry(place, kind, keys, own_n))
    return entries


def _refuse_too_many_cells(entries: dict[str, list[_Entry]], n: Any) -> None:
    """Before any record is made, since that takes seconds for a long sweep."""
    cells = 1
    for section, registry in _SECTIONS.items():
        records = 0
        for place, kind, keys, own_n in entries[section]:
            sizes = {*map(str, as_list(own_n or n))} if registry is scenarios else {""}
            with _naming(place):
                records += len(sizes) * sweep_size(registry, kind, keys)
        cells *= records
    refuse_above(MAX_CELLS, cells, "The number of cells", "Split the study.")


def _section(section: str, entries: list[_Entry], folder: Path) -> list[Any]:
    records = []
    for place, kind, keys, own_n in entries:
        with _naming(place):
            made = _build(_SECTIONS[section], kind, keys, folder)
            records += made if own_n is None else [scenario.with_n(own_n) for scenario in made]
    if not records:
        raise InputError(f"There is no [[{section}]] table. Add one.")
    return records


def _build(registry: ModuleType, kind: str, keys: dict[str, Any], folder: Path) -> list[Any]:
    try:
        return build(registry, kind, keys, folder)
    except InputError as error:
        # TOML gives a key to the table above it, which surprises everyone once.
        for key in keys.keys() & SETTINGS:
            if str(error).startswith(f"Unknown setting {key!r}"):
                raise InputError(
                    f"{key!r} is the study's. Move it above the first table."
                ) from None
        raise


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__
