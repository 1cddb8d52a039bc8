"""`simstudy plan`"""

from typing import Annotated, Any

import typer

from simstudy.cli import common


def _option(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind, typer.Option(metavar=metavar, help=text)]


StudyFile = Annotated[
    str | None,
    typer.Argument(metavar="[STUDY]", help="Plan for each of its scenarios and methods."),
]
Scenarios: Any = _option(list[str] | None, "SPEC", "A scenario; may be repeated.")
Methods: Any = _option(list[str] | None, "SPEC", "A method; may be repeated. [default: gcm]")
Solve: Any = _option(str | None, "n|effect", "What to find. [default: n, or effect with --n]")
Power: Any = _option(float, "P", "The target power.")
Rows: Any = Annotated[int | None, typer.Option("--n", metavar="N", help="The rows that you have.")]
Adjust: Any = _option(str, "NAME", "Correct over the signals: none, bonferroni, holm or bh.")
Alpha: Any = _option(float | None, "A", "The test's level. [default: the study's, or 0.05]")
Signal: Any = _option(str | None, "NAME", "The signal to plan for. [default: the first linked]")
MaxN: Any = _option(int | None, "N", "The largest n to try. [default: by the method's cost]")
Precision: Any = _option(float | None, "SHARE", "The interval's half-width; 0.05 is ±5%.")
Budget: Any = _option(int | None, "R", "The most replicates for each answer.")
Seed: Any = _option(int | None, "S", "The seed of all random draws. [default: the study's, or 1]")


def plan(
    study: StudyFile = None,
    scenario: Scenarios = None,
    method: Methods = None,
    solve: Solve = None,
    power: Power = 0.8,
    n: Rows = None,
    adjust: Adjust = "none",
    margin: common.Margin = None,
    alpha: Alpha = None,
    signal: Signal = None,
    max_n: MaxN = None,
    precision: Precision = None,
    budget: Budget = None,
    seed: Seed = None,
    out: common.Out = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    json: common.Json = False,
) -> None:
    """Find the rows needed, the detectable effect, or the rows that rule an effect out."""
    from simstudy import InputError, load_study, planning

    if bool(study) == bool(scenario):
        raise InputError("Give a study or --scenario, one of the two: --scenario linear, say.")
    answers = planning.plan(
        load_study(study) if study else scenario,
        method or None,
        power,
        solve=solve,
        n=n,
        adjust=adjust,
        margin=margin,
        alpha=alpha,
        signal=signal,
        max_n=max_n,
        precision=precision,
        budget=budget,
        seed=seed,
        out=out,
        client=scheduler,
        workers=workers,
    )
    for line in answers.notes():
        common.note(f"Note: {line}")
    if json:
        for line in answers.cautions():
            common.note(line)
        common.print_json(answers.rows())
    else:
        _show(*answers.printed())
    if out is not None:
        common.note(f"Report: {out / 'report.html'}")


def _show(before: list[str], table: list[list[str]], after: list[str]) -> None:
    for line in before:
        common.say(line)
    if table:
        common.print_table(table[0], table[1:], text_columns=2)
    for line in after:
        common.say(line)
