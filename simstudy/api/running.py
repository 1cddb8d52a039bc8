"""Run whatever a study's folder still lacks."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Timer
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.api.folders import folder_of, take_over, what_is_stored
from simstudy.api.results import Results
from simstudy.engine import manifest
from simstudy.engine.driving import Rounds, drive
from simstudy.engine.jobs import SCENARIO_FAILED
from simstudy.engine.runner import Engine
from simstudy.engine.schedule import Schedule
from simstudy.study import Study, load_study
from simstudy.study.cells import Cell
from simstudy.study.outline import Outline
from simstudy.summary.precision import first_stage, next_stage
from simstudy.support.errors import RunError
from simstudy.support.outputs import OutputFolder

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy import Cluster

_SECOND_CHANCES = 20
_BRIEF_SECONDS = 5
_SLOW_TRIAL_SECONDS = 30


def run(
    study: Study | str | Path,
    out: str | Path | None = None,
    client: "Client | Cluster | str | None" = None,
    workers: int | None = None,
    progress: bool = True,
) -> Results:
    """Run a study, or the part of it that its folder does not hold yet.

    Parameters
    ----------
    study : Study, str or Path
        A study, the path of a study file, or the name of a shipped study.
    out : str or Path, optional
        The result folder. Without it, the rows live in a temporary folder for as long as the
        results do.
    client : Dask client, cluster or str, optional
        A running Dask cluster to do the work, or its scheduler's address.
    workers : int, optional
        How many local processes do the work; 0 runs it in this process. By default there is one
        for each core, once the work proves long enough to repay starting them.
    progress : bool
        Whether to show progress and notes on stderr.

    Returns
    -------
    Results
        The stored rows, with their summary, recommendation and report.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study("linear(effect=0.3, signals=1)", "gcm", n=100, replicates=50)
    >>> len(simstudy.run(study).replicates())
    50
    """
    study = study if isinstance(study, Study) else load_study(study)
    folder = Path(tempfile.mkdtemp(prefix="simstudy-") if out is None else out)
    try:
        output = folder_of(study, folder)
        with Engine(folder, workers, client, study.timeout, progress) as engine:
            outline = drive(engine, _rounds(engine, study, output))
    except BaseException:
        if out is None:
            shutil.rmtree(folder)
        raise
    results = Results(outline, engine.store, folder, lasting=out is not None)
    if out is None:
        weakref.finalize(results, shutil.rmtree, folder, ignore_errors=True)
    return results


def _first_counts(study: Study) -> dict[Cell, int]:
    """The replicates that each cell gets before any of its results are known."""
    stage = first_stage(study.target_mcse) if study.target_mcse else np.inf
    cells = [*study.cells, *study.added_cells]
    return {
        cell: int(min(stage, study.most_replicates(cell.method, cell.scenario))) for cell in cells
    }


def _rounds(engine: Any, study: Study, folder: OutputFolder) -> Rounds[Outline]:
    """The outline is saved before the work, so that a stopped study knows how much it lacks."""
    identities, store, wanted = engine.identities, engine.store, _first_counts(study)
    outline = manifest.with_cells(manifest.outline_of(study, identities), study, wanted, identities)
    notes = take_over(folder, store, outline, identities.inputs.changed)
    cautions = dict.fromkeys(line for scenario in study.scenarios for line in scenario.notes)
    for line in (*cautions, *notes, *what_is_stored(store, outline)):
        engine.progress.note(line)
    manifest.save_outline(store.folder, outline)
    yield from try_each_cell(engine, wanted)
    yield wanted
    while (raised := _raised_counts(engine, study, wanted)) != wanted:
        wanted, outline = raised, manifest.with_cells(outline, study, raised, identities)
        manifest.save_outline(store.folder, outline)
        yield wanted
    return outline


def try_each_cell(engine: Engine, wanted: Mapping[Cell, int]) -> Rounds[None]:
    """Run the first replicate everywhere. Stop if nothing works and much is left to do."""
    for replicates in (1, 2, _SECOND_CHANCES):
        counts = {cell: min(replicates, count) for cell, count in wanted.items()}
        with _hint_at_a_hang(engine, counts):
            yield counts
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
        most = study.most_replicates(cell.method, cell.scenario)
        if study.target_mcse and count < most:
            windows = engine.store.windows(engine.identities.key(cell), count)
            needed = next_stage(windows, study.alpha, study.target_mcse)
            raised[cell] = int(np.clip(needed, count, most))
    return raised
