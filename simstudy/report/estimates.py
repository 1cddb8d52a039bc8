"""What a report says of estimates: their bias, their error and their intervals."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from simstudy.core.rates import FALSE_ALARM, normal_quantile
from simstudy.core.wording import listed, plus_or_minus
from simstudy.report.grid import without_repeats
from simstudy.report.tables import MOST_ROWS, ShortTable, grid_table, measure_entry
from simstudy.report.view import View, view_of, view_of_rows
from simstudy.summary.measures import RANKED_ESTIMANDS, error_column
from simstudy.summary.table import Summary

_HEADLINE = ("bias", "rmse", "coverage")
_WITHOUT_TRUTH = ("mean_estimate", "empirical_se")
_TABULATED = (
    "truth",
    "bias",
    "empirical_se",
    "model_se",
    "rmse",
    "interval_width",
    "coverage",
    "ruled_out_rate",
)
_MOST_SENTENCES = 6


def all_estimate(summary: Summary) -> bool:
    """Whether every method that gave anything has a bias or a coverage."""
    given = _given(summary)
    judged = given["bias"] | given["coverage"]
    return bool(judged.any() and (judged | ~given["rejection_rate"]).all())


def compares_estimators(summary: Summary) -> bool:
    """Whether the study is about estimates: all of its methods give them, and not all are tests.

    Most estimators give a p-value too, and most tests an estimate, so then the design decides.
    """
    given = _given(summary)
    estimating = given[[*_HEADLINE, *_WITHOUT_TRUTH]].any(axis=1)
    if any(method.estimand in RANKED_ESTIMANDS for method in summary.outline.methods):
        return False
    tests = given["rejection_rate"]
    if not (estimating | ~tests).all():
        return False
    return bool((estimating & ~tests).any()) or _is_designed_for_estimates(summary)


def _is_designed_for_estimates(summary: Summary) -> bool:
    """Any one of these signs is common in a study of tests too, so it takes two."""
    outline, cells = summary.outline, summary.own_focus
    judged = cells[cells["bias"].notna() & (cells["reading"] != "size")]
    own_estimator = any(outline.methods[i].has_user_code for i in judged["method_id"])
    own_truth = any(outline.scenarios[i].has_user_code for i in judged["scenario_id"])
    no_null = not (cells["reading"] == "size").any()
    return own_estimator + own_truth + no_null >= 2


def headline_view(summary: Summary) -> View:
    for measures in (_HEADLINE, _WITHOUT_TRUTH, ["interval_width"]):
        view = view_of(summary, measures).only(lambda point: point.known)
        if view.points:
            break
    return view


def accuracy(summary: Summary) -> Iterator[str]:
    cells = summary.own_focus
    cells = cells[cells["bias"].notna()]
    if cells.empty:
        yield "Bias cannot be judged: that needs estimates, and a scenario with their `truth`."
        return
    if cells["method"].nunique() > 1:
        yield from map(_smallest_error, _ends(cells)[:_MOST_SENTENCES])
    unbiased = []
    for method, own in cells.groupby("method", sort=False):
        shown = own[own["bias"].abs() > normal_quantile(FALSE_ALARM / len(own)) * own["bias_mcse"]]
        if shown.empty:
            unbiased.append(method)
            continue
        worst = shown.loc[shown["bias"].abs().idxmax()]
        yield (
            f"{method} is biased, by as much as {_with_error(worst, 'bias')} on {worst['label']} "
            f"at n = {worst['n']:,}."
        )
    if unbiased:
        yield f"No bias shows beyond Monte Carlo error for {listed(unbiased)}."


def estimation_table(
    summary: Summary, n: int, every_n: bool = False, brief: bool = False
) -> ShortTable:
    """With `every_n`, all sample sizes if they fit. A signal is shown if it has an effect."""
    frame, outline = summary.frame, summary.outline
    measures = list(_HEADLINE if brief else _TABULATED)
    if every_n and summary.own_focus["truth"].isna().all():
        measures = list(dict.fromkeys([*_WITHOUT_TRUTH, *measures]))
        judged = frame["replicates"] > 0
    else:
        judged = frame["bias"].notna() | frame["coverage"].notna()
    rows = frame[judged & ~frame["added"] & (frame["focus"] | (frame["truth"].abs() > 0))]
    if not every_n or (len(rows) > 2 * MOST_ROWS and not summary.ragged):
        rows = rows[rows["n"] == n]
    measures = [name for name in measures if rows[name].notna().any()]
    view = view_of_rows(summary, rows, measures)
    by_n, by_signal = (rows[name].nunique() > 1 for name in ("n", "signal"))
    estimands = sorted({str(outline.methods[i].estimand) for i in rows["method_id"].unique()})
    at = "" if by_n or rows.empty else f" at n = {rows['n'].iloc[0]:,}"
    caption = f"Estimates of {listed(estimands)}{at}, each measure ± its Monte Carlo error. "
    caption += "RMSE is the root mean squared error." * ("rmse" in measures)
    if "model_se" in measures:
        caption += " Model SE is the standard error that the method reports, and empirical SE the "
        caption += "one that it should report."
    down = ["scenario", *["signal"] * by_signal, *["n"] * by_n, "method"]
    table = grid_table(view, down, ["measure"], caption, measure_entry, MOST_ROWS * (1 + every_n))
    return replace(table, rows=list(without_repeats(table.rows, len(down))))


def _given(summary: Summary) -> pd.DataFrame:
    """Which measures each method has."""
    cells = summary.own_focus
    measures = ["rejection_rate", *_HEADLINE, *_WITHOUT_TRUTH]
    return cells[measures].notna().groupby(cells["method_id"]).any()


def _ends(cells: pd.DataFrame) -> list[pd.DataFrame]:
    """Each scenario at its largest n, and at its smallest too if there is room."""
    both = 2 * cells["scenario_id"].nunique() <= _MOST_SENTENCES
    return [
        own[own["n"] == n]
        for _, own in cells.groupby("scenario_id")
        for n in sorted({own["n"].max(), own["n"].min() if both else own["n"].max()})
    ]


def _smallest_error(cells: pd.DataFrame) -> str:
    best, *others = (row for _, row in cells.sort_values("rmse").iterrows())
    text = f"{best['label']}, n = {best['n']:,}: {best['method']} has the smallest RMSE, "
    text += _with_error(best, "rmse")
    for row in others[:1]:
        text += f"; next is {row['method']}, with {_with_error(row, 'rmse')}"
    return f"{text}."


def _with_error(row: pd.Series, measure: str) -> str:
    return plus_or_minus(row[measure], row[error_column(measure)])
