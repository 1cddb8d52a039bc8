"""Run whatever a study's folder still lacks."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Timer
from typing import Any

import numpy as np

from simstudy.api.folders import purpose_of
from simstudy.api.results import Results
from simstudy.core.wording import counted
from simstudy.engine import Engine, manifest
from simstudy.engine.jobs import SCENARIO_FAILED
from simstudy.engine.schedule import Schedule
from simstudy.study import Study, load_study
from simstudy.study.cells import Cell
from simstudy.study.outline import Outline
from simstudy.summary.precision import first_stage, next_stage
from simstudy.support.errors import InputError, RunError
from simstudy.support.outputs import OutputFolder

_SECOND_CHANCES = 20
_BRIEF_SECONDS = 5
_SLOW_TRIAL_SECONDS = 30
_MOST_CHANGES = 10


def run(
    study: Study | str | Path,
    out: str | Path | None = None,
    client: Any = None,
    workers: int | None = None,
    progress: bool = True,
) -> Results:
    """Run the study, or the part of it that the folder `out` does not hold yet.

    Without `out`, the rows live in a temporary folder for as long as the results do. `client` is
    a Dask client or a scheduler's address. Otherwise `workers` local processes do the work: by
    default one for each core, and with 0 this process.
    """
    study = study if isinstance(study, Study) else load_study(study)
    folder = Path(tempfile.mkdtemp(prefix="simstudy-") if out is None else out)
    try:
        output = OutputFolder(folder, purpose_of(study.scenarios, study.file))
        with Engine(folder, workers, client, study.timeout, progress) as engine:
            output.claim()
            results = Results(_fill(engine, study), engine.store, folder, lasting=out is not None)
    except BaseException:
        if out is None:
            shutil.rmtree(folder)
        raise
    if out is None:
        weakref.finalize(results, shutil.rmtree, folder, ignore_errors=True)
    return results


def _first_counts(study: Study) -> dict[Cell, int]:
    """The replicates that each cell gets before any of its results are known."""
    stage = first_stage(study.target_mcse) if study.target_mcse else np.inf
    cells = [*study.cells, *study.added_cells]
    return {cell: int(min(stage, study.most_replicates(cell.method))) for cell in cells}


def _fill(engine: Any, study: Study) -> Outline:
    outline, wanted = manifest.outline_of(study, engine.identities), _first_counts(study)
    _note_what_is_stored(engine, outline, wanted)
    outline = _save(engine, outline, study, wanted)
    try_each_cell(engine, wanted)
    engine.fill(wanted)
    while (raised := _raised_counts(engine, study, wanted)) != wanted:
        wanted, outline = raised, _save(engine, outline, study, raised)
        engine.fill(wanted)
    return outline


def _save(engine: Any, outline: Outline, study: Study, wanted: Mapping[Cell, int]) -> Outline:
    """Before the work, so that a stopped study knows how much it lacks."""
    outline = manifest.with_cells(outline, study, wanted, engine.identities)
    manifest.save_outline(engine.store.folder, outline)
    return outline


def try_each_cell(engine: Engine, wanted: Mapping[Cell, int]) -> None:
    """Run the first replicate everywhere. Stop if nothing works and much is left to do."""
    for replicates in (1, 2, _SECOND_CHANCES):
        counts = {cell: min(replicates, count) for cell, count in wanted.items()}
        with _hint_at_a_hang(engine, counts):
            engine.fill(counts)
        rows = {cell: engine.rows(cell, 0, count) for cell, count in counts.items()}
        failing = {cell: r.messages[0, 0] for cell, r in rows.items() if r.failed.all()}
        if len(failing) < len(wanted):
            _note_failures(engine, failing)
            return
        if engine.timeout and engine.timeout * replicates > _BRIEF_SECONDS / 2:
            break
    if Schedule(engine.missing_jobs(wanted), engine.costs).seconds_left() > _BRIEF_SECONDS:
        cell, message = next(iter(failing.items()))
        raise RunError(
            f"Every trial replicate failed, so the study was stopped. Method {cell.method.name!r} "
            f"on {cell.scenario.name!r}: {message}. `simstudy replay STUDY` shows the traceback."
        )


@contextmanager
def _hint_at_a_hang(engine: Engine, cells: Iterable[Cell]) -> Iterator[None]:
    hint = "The trial replicates are slow. If your code may hang, set `timeout` in the study."
    timer = Timer(_SLOW_TRIAL_SECONDS, engine.progress.note, [hint])
    if engine.timeout is None and any(map(engine.identities.has_user_code, cells)):
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _note_failures(engine: Engine, failing: Mapping[Cell, str]) -> None:
    messages = {}
    for cell, message in failing.items():
        if message.startswith(SCENARIO_FAILED):
            messages[f"Scenario {cell.scenario.name!r}"] = message.removeprefix(SCENARIO_FAILED)
        else:
            messages[f"Method {cell.method.name!r}"] = message
    for culprit, message in messages.items():
        engine.progress.note(f"{culprit} failed a trial replicate: {message}")


def _raised_counts(engine: Engine, study: Study, wanted: Mapping[Cell, int]) -> dict[Cell, int]:
    raised = dict(wanted)
    for cell, count in wanted.items():
        if study.target_mcse and count < (most := study.most_replicates(cell.method)):
            windows = engine.store.windows(engine.identities.key(cell), count)
            needed = next_stage(windows, study.alpha, study.target_mcse)
            raised[cell] = int(np.clip(needed, count, most))
    return raised


def _note_what_is_stored(engine: Any, outline: Outline, wanted: Mapping[Cell, int]) -> None:
    note = engine.progress.note
    with suppress(InputError):  # no study has run here yet
        if changes := manifest.changes(manifest.load_outline(engine.store.folder), outline):
            more = [f"and {len(changes) - _MOST_CHANGES:,} more"] * (len(changes) > _MOST_CHANGES)
            named = "; ".join([*changes[:_MOST_CHANGES], *more])
            note(f"Since the last run here, {named}. Earlier rows are kept apart.")
    if damaged := engine.store.damaged:
        note(f"{counted(len(damaged), 'stored file')} cannot be read; that work runs again.")
    total = sum(wanted.values())
    gaps = (engine.store.missing(engine.identities.key(c), count) for c, count in wanted.items())
    missing = sum(stop - start for runs in gaps for start, stop in runs)
    if missing < total:
        note(f"{total - missing:,} of {total:,} replicates are stored already.")
