"""`simstudy sample`"""

import sys
from typing import Annotated

import typer

from simstudy.cli.common import Seed, option


def sample(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help='Such as "linear(effect=0.2)".')],
    n: Annotated[int, option("N", "The number of rows.", "--n")],
    seed: Seed = 1,
    replicate: Annotated[
        int, typer.Option(metavar="R", min=0, help="Which of a study's data sets, from 0.")
    ] = 0,
) -> None:
    """Print one data set of a scenario as CSV."""
    from contextlib import redirect_stdout

    from simstudy.core.adapters import describe
    from simstudy.report.spreadsheet import csv_text
    from simstudy.study.specs import parse_scenario
    from simstudy.support.errors import InputError, RunError

    scenario = parse_scenario(spec)
    try:
        with redirect_stdout(sys.stderr):
            data = scenario.sample(n, seed, replicate)
    except InputError:
        raise
    except Exception as error:
        raise RunError(f"The scenario failed: {describe(error)}") from error
    sys.stdout.write(csv_text(data.to_frame()))
