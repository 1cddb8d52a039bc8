"""The tests for discrete data. Each codes its columns, and fails the sets of another type."""

from dataclasses import replace

import numpy as np

from simstudy.core.data import Batch, Column, Floats, Mask
from simstudy.core.formula import as_categories
from simstudy.core.method import Context
from simstudy.core.result import Rows, side_by_side
from simstudy.methods.standard.inference import test_model
from simstudy.methods.standard.strata import test_strata
from simstudy.support.errors import InputError

MOST_CATEGORIES = 10  # values of a number that is taken for categories


def _as_codes(values: Floats, most: int) -> tuple[Floats, Mask]:
    """Each set's values numbered upwards from 0; and, as (sets, 1), whether it has too many."""
    if ((values == 0) | (values == 1)).all():
        return values, np.zeros((len(values), 1), bool)
    order, codes = np.argsort(values, axis=1), np.zeros(values.shape)
    rises = np.diff(np.take_along_axis(values, order, axis=1), axis=1) > 0
    np.put_along_axis(codes, order[:, 1:], rises.cumsum(axis=1), axis=1)
    unfit = codes.max(axis=1, keepdims=True) >= most
    return codes * ~unfit, unfit


def _refusing(rows: Rows, unfit: Mask, reason: str) -> Rows:
    """Data of the wrong type fail for that reason, whatever else a fit made of them."""
    if not unfit.any():
        return rows
    failed = rows.failing(unfit, reason)
    return replace(failed, errors=np.where(unfit, reason, failed.messages))


def _refusing_outcome(rows: Rows, unfit: Mask, reason: str, context: Context) -> Rows:
    """A user's own table is refused outright."""
    if context.detailed and unfit.any():
        raise InputError(f"{reason}.")
    return _refusing(rows, unfit, reason)


def test_logistic(batch: Batch, context: Context) -> Rows:
    y, unfit = _as_codes(batch.y, 2)
    reason = (
        f"logistic needs an outcome with two values, but {batch.layout.outcome.name!r} has more. "
        "Use regression, or poisson for counts"
    )
    rows = test_model("logistic", replace(batch, y=y), context)
    return _refusing_outcome(rows, unfit, reason, context)


def test_poisson(batch: Batch, context: Context) -> Rows:
    unfit = (batch.y != np.abs(np.rint(batch.y))).any(axis=1, keepdims=True)
    counts = replace(batch, y=batch.y * ~unfit) if unfit.any() else batch
    reason = (
        f"poisson needs counts, but {batch.layout.outcome.name!r} has fractions or negative "
        "values. Use regression"
    )
    return _refusing_outcome(test_model("poisson", counts, context), unfit, reason, context)


def test_cmh(batch: Batch, context: Context) -> Rows:
    outcome, found = batch.layout.outcome, []
    y, outcomes, unfit = _category_codes(outcome, batch.y)
    for j in context.tested:
        signal = batch.layout.signals[j]
        x, categories, many = _category_codes(signal, batch.x[:, j])
        rows = test_strata(batch, x * outcomes + y, (categories, outcomes), context)
        found.append(_refusing(rows, many, _needs_categories(signal, "logistic")))
    reason = _needs_categories(outcome, "regression")
    return _refusing_outcome(side_by_side(found), unfit, reason, context)


def _category_codes(column: Column, values: Floats) -> tuple[Floats, int, Mask]:
    """Codes, how many there may be, and the sets in which a number has too many values."""
    if column.categorical:
        return values, max(column.classes, 2), np.zeros((len(values), 1), bool)
    codes, unfit = _as_codes(values, MOST_CATEGORIES)
    return codes, 2 if codes.max() < 2 else MOST_CATEGORIES, unfit


def _needs_categories(column: Column, other: str) -> str:
    return (
        f"cmh needs categories, but {column.name!r} is a number with over {MOST_CATEGORIES} "
        f"values. Use {other}, or write {as_categories(column.name)} if it holds categories"
    )
