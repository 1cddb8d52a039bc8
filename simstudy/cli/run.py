"""`simstudy run`"""

import faulthandler
from typing import Annotated

import typer

from simstudy.cli.common import (
    ResultFolder,
    Scheduler,
    StudyArgument,
    Workers,
    note,
    option,
    result_folder,
)
from simstudy.cli.report import show_results

ReplicatesOption = Annotated[
    int | None, option("R", "Replicates for every method, over the file's.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Forecast time, disk and precision; write nothing.")
]


def run(
    study: StudyArgument,
    out: ResultFolder = None,
    replicates: ReplicatesOption = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
) -> None:
    """Run a study, or what its folder still lacks, and write the report."""
    from simstudy import api
    from simstudy.api.folders import folder_of
    from simstudy.api.forecast import forecast
    from simstudy.study import load_study

    folder = result_folder(study, out)
    faulthandler.enable(file=2)  # users' modules are imported here, so a crash must show where
    loaded = load_study(study)
    if replicates is not None:
        loaded = loaded.with_replicates(replicates)
    folder_of(loaded, folder).refuse_unfit_for_report()
    if dry_run:
        print(forecast(loaded, folder, scheduler, workers))
        return
    try:
        show_results(api.run(loaded, folder, scheduler, workers))
    except KeyboardInterrupt:
        note(f"\nInterrupted. Finished work is saved in {folder}.")
        note(
            f"Run the same command again to resume, or `simstudy report {folder}` to see it so far."
        )
        raise typer.Exit(130) from None
