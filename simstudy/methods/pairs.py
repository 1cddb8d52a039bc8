"""Signals beside an outcome, with Z taken out of both: what a test of covariance starts from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import isnan, prod, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from simstudy.core.adapters import Untestable, shared_fit
from simstudy.core.data import Batch, Data, Floats, GroupedRows, Integers, Mask
from simstudy.core.method import Context
from simstudy.core.result import Result, Rows
from simstudy.core.streams import Rng
from simstudy.learners.adaptive import ZFit, group_means_suffice, regress_on_z
from simstudy.learners.dependence.adjustment import Adjustment, centred_in_groups
from simstudy.learners.dependence.arrangement import Arrangement, in_order, row_order
from simstudy.learners.dependence.regression import dependent_fits
from simstudy.methods.moments import Moments, as_one_group, gaps_between_two_values, moments
from simstudy.methods.shuffled_law import exact_pvalues, saddlepoint_scores
from simstudy.methods.variance import phased_in

_ROWS_FOR_FINE_BANDS = 200
_MOST_GROUPS_AT_ONCE = 30
_BALANCED = 0.25  # of what so many terms take from a signal by chance
_LEAST_LEFT = 0.05  # of the noise, in a row that the regression all but fits


@dataclass(frozen=True)
class Pairs:
    """`residuals` need only centring in their groups, and are `raw` itself where Z is the groups.

    `spent` counts the parameters fitted to Z, as (sets, 1). A signal's variance given Z is its
    sum of squares over `divisor`. `source` is the default regression behind them, with its data.
    Rows that depend on one another are in order, as one group, and have an `adjustment`.
    """

    raw: GroupedRows
    residuals: GroupedRows
    tested: tuple[int, ...]
    spent: Integers
    divisor: int | np.ndarray
    source: tuple[ZFit, Data] | None = None
    adjustment: Adjustment | None = None

    @classmethod
    def in_groups(cls, rows: GroupedRows, tested: tuple[int, ...]) -> "Pairs":
        """A few groups keep the published divisor, n, whose bias is far below a standard error."""
        spent = (rows.bounds[:, 1:] > rows.bounds[:, :-1]).sum(axis=1, keepdims=True)
        charged = spent * phased_in(spent, sqrt(rows.total))
        return cls(rows, rows, tested, spent, np.maximum(rows.total - charged, 1))

    @classmethod
    def regressed(cls, raw: Floats, residuals: Floats, spent: int, divisor: int) -> "Pairs":
        """One data set's outcome and then its signals, before and after a regression on Z."""
        before, after = (as_one_group(rows[None, 1:], rows[:1]) for rows in (raw, residuals))
        return cls(before, after, tuple(range(len(raw) - 1)), np.array([[spent]]), divisor)

    @property
    def n(self) -> int:
        return self.raw.total

    @property
    def exchangeable(self) -> bool:
        """Whether rows with the same Z are known, so that their shuffled law is exact."""
        return self.raw is self.residuals

    @cached_property
    def sums(self) -> Moments:
        return moments(self.residuals, self.tested)

    @cached_property
    def signal_divisor(self) -> int | np.ndarray:
        """`divisor`; or n where Z's many terms take next to nothing, as from doses in blocks."""
        many = self.spent >= sqrt(self.n)
        if not many.any():
            return self.divisor
        whole = moments(replace(self.raw, bounds=self.raw.bounds[:, [0, -1]].copy()), self.tested)
        balanced = whole.xx - self.sums.xx < _BALANCED * whole.xx * (1 - self.divisor / self.n)
        return np.where(many & balanced, self.n, self.divisor)

    @cached_property
    def signal_gaps(self) -> Floats:
        """(sets, signals): the higher value less the lower, or 0 unless there are just two."""
        return gaps_between_two_values(self.raw.x, self.tested)

    @cached_property
    def outcome_gaps(self) -> Floats:
        return gaps_between_two_values(self.raw.y[:, None], (0,)).repeat(len(self.tested), axis=1)

    @cached_property
    def hidden_noise(self) -> Floats | float:
        """A factor for the products' variance, beyond that for the parameters spent.

        Terms for curves crowd where the noise is largest, and so hide more than their share.
        """
        if self.source is None:
            return 1.0
        fit, data = self.source
        if not data.layout.continuous_z or fit.parameters <= 1 + len(data.z):
            return 1.0
        squares = (self.residuals.x * self.residuals.y[:, None]) ** 2
        gains = (1 - fit.parameters / self.n) / np.maximum(1 - fit.leverage, _LEAST_LEFT)
        return np.fmax(squares @ gains / squares.sum(axis=2), 1)

    def tests(self, chosen: Mask) -> Integers:
        """Each chosen test's set, signal and range of groups, as `shuffled_law` takes them."""
        sets, positions = np.nonzero(chosen)
        groups = np.full_like(sets, self.residuals.bounds.shape[1] - 1)
        return np.column_stack([sets, np.array(self.tested)[positions], 0 * sets, groups])

    def exact_pvalues(self, chosen: Mask) -> Floats:
        return exact_pvalues(self.raw, self.tests(chosen))

    def shuffled_tails(self, chosen: Mask) -> tuple[Floats, Floats]:
        """The chance of a total this far out on its side under shuffling, and the law's skew."""
        totals = self.sums.xy[chosen]
        if self.exchangeable:
            scores, skews = saddlepoint_scores(self.raw, self.tests(chosen), totals)
        else:
            found = map(self._score_in_bands, np.flatnonzero(chosen).tolist(), totals)
            scores, skews = np.concatenate([*found], axis=1)
        return ndtr(-np.abs(scores)), skews

    def _score_in_bands(self, signal: int, total: float) -> tuple[Floats, Floats]:
        """Rows with like fitted means stand in for rows with the same Z.

        The spread and skew of a rare or skewed variable follow its mean.
        """
        x, y = self.residuals.x[0, signal], self.residuals.y[0]
        fine = self.n >= _ROWS_FOR_FINE_BANDS
        bands = 3 * _bands(self.raw.y[0] - y, 3 if fine else 1)
        bands += _bands(self.raw.x[0, signal] - x, 1)
        order, sizes = np.argsort(bands, kind="stable"), np.bincount(bands)
        rows = GroupedRows(x[None, None, order], y[None, order], np.append(0, sizes.cumsum())[None])
        # Residuals are too small by the parameters spent, and by the bands' own means.
        left = int((self.n - self.spent.item()) * (self.n - np.count_nonzero(sizes)))
        total *= sqrt(max(left, 0)) / (self.n - 1)
        return saddlepoint_scores(rows, np.array([[0, 0, 0, len(sizes)]]), np.array([total]))


class Portion(NamedTuple):
    """The `signals` of one data set that share a regression, and why they fail, if they do."""

    signals: Integers
    pairs: Pairs
    failure: str = ""


def pairs_given_z(data: Data, outcome: Floats, signals: Floats) -> Iterator[Portion]:
    """For any (n,) outcome and (signals, n) signals; only Z is read from `data`."""
    if data.dependent:
        yield from _dependent_portions(in_order(replace(data, x=signals, y=outcome)))
        return
    if group_means_suffice(data.layout, data.n):
        rows = replace(data, x=signals, y=outcome).as_batch().grouped
        yield Portion(np.arange(len(signals)), Pairs.in_groups(rows, tuple(range(len(signals)))))
        return
    for fit in regress_on_z(data, outcome, signals):
        yield Portion(fit.signals, _fitted_pairs(fit, data, outcome, signals), fit.failure)


def _fitted_pairs(fit: ZFit, data: Data, outcome: Floats, signals: Floats) -> Pairs:
    raw, residuals = np.vstack([outcome, signals[fit.signals]]), np.vstack([fit.y, fit.x])
    pairs = Pairs.regressed(raw, residuals, fit.spent, max(data.n - fit.parameters, 1))
    return replace(pairs, source=(fit, data))


def _dependent_portions(data: Data) -> Iterator[Portion]:
    arrangement = Arrangement.of(data)
    if arrangement.failure:
        raise Untestable(arrangement.failure)
    for fit, extra in dependent_fits(data, data.y, data.x):
        pairs = _fitted_pairs(fit, data, data.y, data.x)
        adjustment = Adjustment.of(fit, arrangement, extra)
        spent, divisor = pairs.spent + len(extra), np.maximum(pairs.divisor - len(extra), 1)
        pairs = replace(pairs, spent=spent, divisor=divisor, adjustment=adjustment)
        yield Portion(fit.signals, pairs, fit.failure)


def _dependent_in_groups(batch: Batch, tested: tuple[int, ...]) -> Pairs | None:
    """A whole batch of dependent rows at once, if its Z and its arrangement are simple enough."""
    cells = prod(column.classes for column in batch.layout.conditions)
    if cells > _MOST_GROUPS_AT_ONCE or not group_means_suffice(batch.layout, batch.n):
        return None
    if (order := row_order(batch)) is not None:
        batch = batch.rows(order)
    arrangement = Arrangement.of(batch)
    if not arrangement.plain:
        return None
    x, y, members = centred_in_groups(batch, tested)
    if len(batch.layout.conditions) > 1 and not x.any(axis=2).all():
        return None  # a signal that the crossed factors set may still vary beside their sum
    raw = as_one_group(batch.x if len(tested) == batch.x.shape[1] else batch.x[:, tested], batch.y)
    spent = np.broadcast_to(members.any(axis=2).sum(axis=1, keepdims=True), (len(y), 1))
    adjustment, positions = Adjustment(arrangement, members), tuple(range(len(tested)))
    return Pairs(raw, as_one_group(x, y), positions, spent, batch.n - spent, adjustment=adjustment)


Judge = Callable[[Pairs, Context], Rows]


def judged_given_z(judge: Judge, batch: Batch, context: Context) -> Rows:
    """The whole batch at once where group means take Z out, and otherwise a data set at a time."""
    if group_means_suffice(batch.layout, batch.total) and not batch.dependent:
        return judge(Pairs.in_groups(batch.grouped, context.tested), context)
    return shared_fit(partial(_judge_one, judge))(batch.written_out(), context)


def slopes_given_z(judge: Judge, batch: Batch, context: Context) -> Rows:
    """As `judged_given_z`, for a judge that needs no `source`, and so takes more at once."""
    if batch.dependent and (pairs := _dependent_in_groups(batch, context.tested)):
        return judge(pairs, context)
    return judged_given_z(judge, batch, context)


def _judge_one(judge: Judge, data: Data, rng: Rng, context: Context) -> list[Result | Untestable]:
    return answers(judge, pairs_given_z(data, data.y, data.x[list(context.tested)]), context)


def answers(
    judge: Judge, portions: Iterable[Portion], context: Context
) -> list[Result | Untestable]:
    """One for each signal of a data set, in order."""
    found: dict[int, Result | Untestable] = {}
    for signals, pairs, failure in portions:
        if failure:
            found |= dict.fromkeys(signals, Untestable(failure))
        else:
            rows = judge(pairs, context)
            found |= {signal: _answer(rows, position) for position, signal in enumerate(signals)}
    return [found[signal] for signal in sorted(found)]


def _answer(rows: Rows, position: int) -> Result | Untestable:
    if fault := rows.messages[0, position]:
        return Untestable(fault)
    numbers = {name: values[0, position] for name, values in rows.values.items()}
    known: dict[str, Any] = {name: value for name, value in numbers.items() if not isnan(value)}
    interval = (known.pop("low"), known.pop("high")) if "low" in known else None
    return Result(interval=interval, details=rows.details.get((0, position), {}), **known)


def _bands(fitted: Floats, each_side: int) -> NDArray[np.uint8]:
    """Bands of equal width about the mean, of which the last on either side is open."""
    step = (2 * fitted.std() + 1e-9 * np.abs(fitted).max()) / (each_side + 0.5)
    places = np.rint((fitted - fitted.mean()) / (step or 1))
    return (np.clip(places, -each_side, each_side) + each_side).astype(np.uint8)
