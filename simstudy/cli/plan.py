"""`simstudy plan`"""

from typing import Annotated

import typer

from simstudy.cli import common
from simstudy.cli.common import option


def plan(
    study: Annotated[
        str | None,
        typer.Argument(metavar="[STUDY]", help="Plan for each of its scenarios and methods."),
    ] = None,
    scenario: Annotated[list[str] | None, option("SPEC", "A scenario; may be repeated.")] = None,
    method: Annotated[
        list[str] | None, option("SPEC", "A method; may be repeated. [default: auto]")
    ] = None,
    solve: Annotated[
        str | None,
        option("NAME", "What to find: n, or a setting. [default: n, or effect with --n]"),
    ] = None,
    power: Annotated[float, option("P", "The target power.")] = 0.8,
    n: Annotated[int | None, option("N", "The rows that you have.", "--n")] = None,
    cost: Annotated[
        str | None, option("COSTS", 'As "row=20,cluster=500"; the keys treated and control too.')
    ] = None,
    vary: Annotated[
        str | None, option("NAME", "Find the cheapest design over this setting. Needs --cost.")
    ] = None,
    effect_sd: Annotated[
        float | None, option("S", "The effect is normal with this SD; plan for average power.")
    ] = None,
    adjust: Annotated[
        str, option("NAME", "Correct over the signals: none, bonferroni, holm or bh.")
    ] = "none",
    margin: common.Margin = None,
    alpha: Annotated[
        float | None, option("A", "The test's level. [default: the study's, or 0.05]")
    ] = None,
    signal: Annotated[
        str | None, option("NAME", "The signal to plan for. [default: the first linked]")
    ] = None,
    max_n: Annotated[
        int | None, option("N", "The largest n to try. [default: by the method's cost]")
    ] = None,
    precision: Annotated[
        float | None, option("SHARE", "The interval's half-width; 0.05 is ±5%.")
    ] = None,
    budget: Annotated[int | None, option("R", "The most replicates for each answer.")] = None,
    seed: Annotated[
        int | None, option("S", "The seed of all random draws. [default: the study's, or 1]")
    ] = None,
    out: common.Out = None,
    workers: common.Workers = None,
    client: common.Scheduler = None,
    json: common.Json = False,
) -> None:
    """Find the rows needed, the cheapest design, or the effect that your rows detect."""
    given = {name: value for name, value in locals().items() if name not in ("study", "json")}
    from simstudy import InputError, load_study, planning

    if bool(study) == bool(scenario):
        raise InputError("Give a study or --scenario, one of the two: --scenario linear, say.")
    given["scenario"] = load_study(study) if study else scenario
    answers = planning.plan(**given)
    for line in answers.notes():
        common.note(f"Note: {line}")
    if json:
        for line in answers.cautions():
            common.note(line)
        common.print_json(answers.rows())
    else:
        _show(*answers.printed())
    common.tell_report(out)


def _show(before: list[str], table: list[list[str]], after: list[str]) -> None:
    for line in before:
        common.say(line)
    if table:
        common.print_table(table[0], table[1:], text_columns=2)
    for line in after:
        common.say(line)
