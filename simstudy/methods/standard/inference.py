"""From fits to p-values, intervals and the reasons for failure."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import chdtrc, erfc, fdtrc, stdtr, stdtrit

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.data import FEWEST_CLUSTERS, Batch, Floats, Layout, Mask
from simstudy.core.formula import as_categories
from simstudy.core.method import Context
from simstudy.core.rates import normal_quantile
from simstudy.core.result import Rows, join_rows, side_by_side
from simstudy.core.wording import counted
from simstudy.learners.dependence.arrangement import TOO_FEW_CLUSTERS
from simstudy.methods.standard import fits as kernels
from simstudy.methods.standard.designs import Arranged, portions, sorting, width
from simstudy.methods.standard.fits import Fits, Stacked, Sweep
from simstudy.methods.standard.sandwiches import Whitened
from simstudy.support.compiled import kernel

Model = Literal["classical", "robust", "logistic", "poisson", "mixed"]

_REASONS = {
    kernels.CONSTANT_OUTCOME: CONSTANT_OUTCOME,
    kernels.CONSTANT_SIGNAL: CONSTANT_SIGNAL,
    kernels.NO_SPARE_ROWS: "the model has as many terms as there are rows. Condition on less",
    kernels.EXACT_FIT: "the model fits the outcome exactly, which leaves no error to estimate",
    kernels.LONE_ROW: "the signal's effect rests on a single row, whose error cannot be "
    'estimated. Merge rare categories, or use regression(errors="classical")',
    kernels.SEPARATED: "separation: the signal predicts some rows' outcomes perfectly, so its "
    "estimate is infinite. Use auto, or cmh for categories",
    kernels.SEPARATED_BY_Z: "separation: Z predicts the outcome perfectly wherever the signal "
    "varies. Condition on less, or use auto",
    kernels.NOT_CONVERGED: "the fit did not converge. Condition on less, or use auto",
    kernels.NO_SPREAD_WITHIN: "nothing is left of the outcome within clusters, so the two "
    "variances cannot be told apart. Use regression",
    kernels.NO_SPARE_CLUSTERS: "the model fits every cluster's mean, so the variance between "
    "clusters cannot be estimated. Add clusters, or condition on less",
}
_ROWS_PER_TERM = 10
_LONE_CLUSTER = (
    "the signal's effect rests on a single cluster, whose error cannot be estimated. Add "
    "clusters, or merge rare categories"
)
_NO_VARIANCE = (
    "too few rows or clusters show an error for a robust variance. Add some, merge rare "
    "categories, or condition on less"
)


def test_model(model: Model, batch: Batch, context: Context) -> Rows:
    """Each tested signal in a model of its own, beside Z."""
    if model == "mixed" and batch.cluster is None:  # they are being ignored
        model = "classical"
    with np.errstate(all="ignore"):  # the numbers of a failed fit are thrown away
        return join_rows([_test_portion(model, part, context) for part in portions(batch)])


def _test_portion(model: Model, batch: Batch, context: Context) -> Rows:
    arranged, tested = Arranged.of(batch, by_cluster=model == "mixed"), list(context.tested)
    plain = model == "mixed" or batch.cluster is None
    if plain and all(width(batch.layout.signals[j]) == 1 for j in tested):
        rows = _Fitted.of(model, arranged, tested).rows(context)
    else:
        rows = side_by_side([_Fitted.of(model, arranged, [j]).rows(context) for j in tested])
    if batch.cluster is None:
        return rows
    ordered = batch.cluster if sorting(batch.cluster) is None else np.sort(batch.cluster)
    few = np.count_nonzero(np.diff(ordered), axis=1)[:, None] + 1 < FEWEST_CLUSTERS
    return rows.failing(few, TOO_FEW_CLUSTERS)


@dataclass(frozen=True)
class _Fitted:
    """`whitened` is there if the variance is a sandwich that the fits do not give."""

    model: Model
    layout: Layout
    design: Stacked
    fits: Fits
    whitened: Whitened | None

    @classmethod
    def of(cls, model: Model, arranged: Arranged, signals: list[int]) -> "_Fitted":
        batch, design = arranged.batch, arranged.design(signals)
        first, levels = design.terms.shape[1], design.bounds.shape[1] - 1
        columns, joint = first + design.x.shape[2] + 1, design.x.shape[2] > 1
        clustered = batch.cluster is not None and model != "mixed"
        sandwich = clustered or (joint and model == "robust")
        kept = np.zeros((len(batch) * sandwich, columns + 2, batch.n))
        fits = Fits(*np.zeros((len(Fits._fields), len(batch), len(signals))))
        sweep = Sweep.sized(columns, batch.n, levels)
        if model == "mixed":
            small = Sweep.sized(columns + 1, levels + columns, 0)
            kernels.random_intercept(design, sweep, fits, small)
        elif model in ("logistic", "poisson"):
            kernels.generalised(design, sweep, fits, kept, model == "logistic")
        else:
            kernels.least_squares(design, sweep, fits, kept, model == "robust" and not sandwich)
        parts = kept, first, arranged.codes, batch.cluster, batch.x[:, signals[0]]
        return cls(model, batch.layout, design, fits, Whitened.of(*parts) if sandwich else None)

    def rows(self, context: Context) -> Rows:
        columns, status = self.design.x.shape[2], self.fits.status.copy()
        if columns > 1 and self.whitened is None:  # a deviance needs no finite estimate
            status[status == kernels.SEPARATED] = kernels.FITTED
        if self.model == "poisson":
            exact = (status == kernels.FITTED) & ~(self.fits.dispersion * self.fits.df > 1e-13)
            status[exact] = kernels.EXACT_FIT
        values, df = self._joint() if columns > 1 else self._single(context.level)
        rows = Rows(status.shape, values, None, self._details(df) if context.detailed else {})
        for code in np.unique(status[status != kernels.FITTED]).tolist():
            rows = rows.failing(status == code, _REASONS[code])
        if self.whitened is None:
            return rows
        lone = _LONE_CLUSTER if self.layout.cluster else _REASONS[kernels.LONE_ROW]
        rows = rows.failing(self.whitened.in_one_cluster(columns + 1)[:, None], lone)
        return rows.failing(np.isnan(rows["pvalue"]), _NO_VARIANCE)

    def _single(self, level: float) -> tuple[dict[str, Floats], Floats]:
        fits, df = self.fits, self.fits.df
        if self.whitened is not None:
            variance, df = self.whitened.variance()
            variance = np.where(variance > 1e-16 * fits.dispersion, variance, np.nan)
        elif self.model == "logistic":
            statistic = np.maximum(fits.gain, 0)
            values = with_interval(fits.estimate, fits.spread, normal_quantile(level))
            return values | {"pvalue": erfc(np.sqrt(statistic / 2)), "statistic": statistic}, df
        else:
            variance = fits.robust if self.model == "robust" else fits.dispersion
        if self.model == "robust":
            variance = np.where(self._flat, np.maximum(variance, fits.dispersion), variance)
        se = fits.spread * np.sqrt(variance)
        t, values = fits.estimate / se, with_interval(fits.estimate, se, _t_quantile(df, level))
        return values | {"pvalue": 2 * stdtr(df, -np.abs(t)), "statistic": t}, df

    @cached_property
    def _flat(self) -> Mask:
        """An arm with no events shows no error, which a robust variance would take at its word."""
        return _with_flat_arms(self.design.x, self.design.y)

    def _joint(self) -> tuple[dict[str, Floats], Floats]:
        fits, gain = self.fits, np.maximum(self.fits.gain, 0)
        if self.whitened is not None:
            f, df = self.whitened.joint_test()
        elif self.model == "logistic":
            return {"pvalue": chdtrc(fits.rank, gain), "statistic": gain}, fits.df
        else:
            f, df = gain / fits.rank / fits.dispersion, fits.df
        return {"pvalue": fdtrc(fits.rank, df, f), "statistic": f}, df

    def _details(self, df: Floats) -> dict[tuple[int, int], dict[str, Any]]:
        found = {}
        for s, j in np.ndindex(df.shape):
            own: dict[str, Any] = {"notes": list(self._notes(s, j))}
            found[s, j] = own
            if self.model != "logistic" or self.layout.cluster:
                own["df"] = float(df[s, j])
            if self.model == "mixed":
                own["icc"] = float(self.fits.ratio[s, j] / (1 + self.fits.ratio[s, j]))
        return found

    def _notes(self, s: int, j: int) -> Iterator[str]:
        for name in (c.name for c in self.layout.conditions if c.quantity and c.classes > 2):
            yield f"{name!r} has one slope here; write {as_categories(name)} to fit each value"
        if self.model == "mixed" and not self.fits.ratio[s, j]:
            yield "no variance is left between clusters, so this is least squares"
        if self.model == "robust" and self.design.x.shape[2] == 1 and self._flat[s, j]:
            yield "the outcome never varies in one arm, so the error is at least the classical one"
        lost = round(float(self.fits.lost[s, j]))
        used = self.design.counts.sum() - lost
        if self.model == "logistic" and (used - self.fits.df[s, j]) * _ROWS_PER_TERM > used:
            yield "with so few rows for each term it overstates links; cmh and auto do not"
        if lost:
            rows = counted(lost, "row")
            yield f"the outcome of {rows} is predicted perfectly, so the result rests on the others"


@kernel
def _with_flat_arms(x: Floats, y: Floats) -> Mask:
    """Which signals have two values, at one of which the outcome never varies."""
    flat = np.zeros(x.shape[:2], np.bool_)
    for s, j in np.ndindex(flat.shape):
        arms, first, varies = np.full(2, np.nan), np.zeros(2), np.zeros(2, np.bool_)
        for value, outcome in zip(x[s, j, 0], y[s]):  # noqa: B905 (numba has no `strict`)
            arm = int(value != x[s, j, 0, 0])
            if np.isnan(arms[arm]):
                arms[arm], first[arm] = value, outcome
            varies[arm] |= outcome != first[arm]
            if value != arms[arm] or (varies[0] and varies[1]):
                break
        else:
            flat[s, j] = True
    return flat


def with_interval(estimate: Floats, se: Floats, quantile: Any) -> dict[str, Floats]:
    reach = quantile * se
    return {"estimate": estimate, "se": se, "low": estimate - reach, "high": estimate + reach}


def _t_quantile(df: Floats, level: float) -> Floats:
    """To eight digits from a table: computing one takes longer than a fit."""
    quantiles = np.exp(np.interp(1 / df, *_log_quantiles(level)))
    quantiles[df < 1] = -stdtrit(df[df < 1], level / 2)
    return quantiles


@cache
def _log_quantiles(level: float) -> tuple[Floats, Floats]:
    inverse_df = np.linspace(1e-6, 1, 4096) ** 2
    return inverse_df, np.log(-stdtrit(1 / inverse_df, level / 2))
