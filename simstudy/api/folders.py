"""Which folder is a study's own, and what becomes of the results that it held before."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from simstudy.core.wording import counted
from simstudy.engine import manifest
from simstudy.engine.store import FolderStore
from simstudy.study import Study
from simstudy.study.outline import Outline
from simstudy.support.errors import InputError
from simstudy.support.files import link
from simstudy.support.outputs import OutputFolder, Purpose

_MOST_CHANGES = 10


def purpose_of(scenarios: Iterable[Any], source: Path | None) -> Purpose:
    """A study stays the same study while one of its scenarios keeps its name or its settings."""
    own = [scenario for scenario in scenarios if not getattr(scenario, "added", False)]
    return Purpose("study", frozenset(text for s in own for text in (s.name, s.spec)), source)


def folder_of(study: Study, out: Path) -> OutputFolder:
    return OutputFolder(out, purpose_of(study.scenarios, study.file))


def take_over(
    folder: OutputFolder, store: FolderStore, now: Outline, edited_files: list[str]
) -> list[str]:
    """Keep what `now` supersedes as a result folder of its own. Returns what to tell the user."""
    try:
        before = manifest.load_outline(store.folder)
    except InputError:  # no study has run here yet
        folder.claim()
        return []
    dropped = {cell.key for cell in before.cells} - {cell.key for cell in now.cells}
    aside = folder.set_aside() if any(map(store.holds, dropped)) else folder.claim()
    if aside is None:
        return []
    store.share((cell.key for cell in before.cells), aside)
    link(store.folder / manifest.FILE, aside / "store" / manifest.FILE)
    changes = manifest.changes(before, now, edited_files) or ["the study has lost some cells"]
    more = [f"and {len(changes) - _MOST_CHANGES:,} more"] * (len(changes) > _MOST_CHANGES)
    named = "; ".join([*changes[:_MOST_CHANGES], *more])
    return [f"Since the last run here, {named}. The earlier results are now in {aside}."]


def what_is_stored(store: FolderStore, outline: Outline) -> list[str]:
    total = sum(cell.replicates for cell in outline.cells)
    gaps = (store.missing(cell.key, cell.replicates) for cell in outline.cells)
    stored = total - sum(stop - start for runs in gaps for start, stop in runs)
    notes = []
    if damaged := len(store.damaged):
        notes.append(f"Found {counted(damaged, 'damaged row file')}. That work runs again.")
    if stored:
        notes.append(f"{stored:,} of {total:,} replicates are stored already.")
    return notes
