"""`simstudy replay`"""

import faulthandler
import traceback
from typing import Annotated

import typer

from simstudy.cli.common import (
    ResultFolder,
    StudyArgument,
    note,
    option,
    plain,
    print_table,
    result_folder,
    say,
)

Name = Annotated[str | None, option("NAME", "Only this one.")]


def replay(
    study: StudyArgument,
    out: ResultFolder = None,
    scenario: Name = None,
    method: Name = None,
    signal: Name = None,
    effect: Annotated[float | None, option("E", "Only this effect.")] = None,
    n: Annotated[int | None, option("N", "Only this n.", "--n")] = None,
    replicate: Annotated[
        int | None, typer.Option(metavar="R", min=0, help="From 0. [default: the first to fail]")
    ] = None,
) -> None:
    """Run one replicate in this process, with its traceback, and save its data."""
    from simstudy.api.folders import folder_of
    from simstudy.api.replay import find_replay
    from simstudy.report.spreadsheet import csv_text
    from simstudy.study import load_study

    folder = result_folder(study, out)
    where = {"scenario": scenario, "method": method, "effect": effect, "n": n}
    loaded = load_study(study)
    output = folder_of(loaded, folder)
    file = output.free_name("replay.csv")
    chosen = find_replay(loaded, folder, where, replicate, signal)
    say(f"Replaying {chosen}.")
    faulthandler.enable(file=2)  # a crash, too, shows where it happened
    try:
        data = chosen.data()
        output.write({file: csv_text(data.to_frame()).encode()})
        print(f"Its data: {plain(folder / file)}", flush=True)
        rows = chosen.test(data)
    except (Exception, SystemExit, KeyboardInterrupt):
        note(traceback.format_exc())
        raise typer.Exit(1) from None
    columns = ("pvalue", "estimate", "low", "high")
    print_table(
        ["signal", *columns, "error"],
        (
            [name, *(f"{rows[c][0, i]:.6g}" for c in columns), rows.messages[0, i] or ""]
            for i, name in enumerate(chosen.outputs)
        ),
    )
    raise typer.Exit(int(rows.failed.any()))
