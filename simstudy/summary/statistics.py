"""The measures that need all of a signal's replicates at once, and so are given only on request."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, nan, sqrt
from typing import Any, Literal

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.core.rates import Rate
from simstudy.core.result import TRUTH
from simstudy.core.streams import stream
from simstudy.core.wording import counted
from simstudy.summary import pvalues
from simstudy.summary.cell_rows import REPLICATE, CellRows, SignalRows

_RESAMPLES = 200
_PVALUES = ("pvalue",)


class Unanswerable(Exception):
    """The stored rows cannot give this measure. The message says why, and what would."""


@dataclass(frozen=True)
class Samples:
    """A signal's replicates in one `cell`, and in its matching null if a measure needs those."""

    cell: CellRows
    own: SignalRows
    null: SignalRows

    @cached_property
    def ordered(self) -> list[Floats]:
        """The p-values of each that has some."""
        both = [np.sort(side["pvalue"]) for side in (self.own, self.null) if "pvalue" in side]
        return [values[: np.searchsorted(values, 1, "right")] for values in both]

    @property
    def errors(self) -> Floats:
        """The estimates less the truth, as far as that is known."""
        return self.own["estimate"] - self.own.get(TRUTH, 0)

    def picked(self, own: Integers, null: Integers) -> "Samples":
        pairs = (self.own, own), (self.null, null)
        return Samples(self.cell, *({k: v[at] for k, v in side.items()} for side, at in pairs))

    def with_stopped_at(self, pvalue: float) -> "Samples":
        """With this in place of each p-value whose test was cut short."""

        def changed(side: SignalRows) -> SignalRows:
            if "pvalue" not in side:
                return side
            stopped = side["pvalue"] > self.cell.exact_up_to
            return side | {"pvalue": np.where(stopped, pvalue, side["pvalue"])}

        return replace(self, own=changed(self.own), null=changed(self.null))


Computation = Callable[[Samples, float], float]  # of the samples and alpha


@dataclass(frozen=True)
class Statistic:
    """It is left empty for a method that does not give all the stored numbers that it `needs`.

    It is `about` a link, which is set against its null; a true null; or any single signal.
    """

    value: Computation
    error: Computation
    needs: tuple[str, ...] = ()
    about: Literal["link", "null", "signal"] = "signal"
    uses_alpha: bool = False

    def concerns(self, cell: CellRows, place: int) -> bool:
        reading = cell.readings[place]
        if self.about == "link":
            return reading != "size"
        holds = reading not in ("power", "off_target")
        return place < len(cell.outputs) and (holds or self.about == "signal")

    def has_numbers(self, sample: SignalRows) -> bool:
        return len(sample[REPLICATE]) > 1 and set(self.needs) <= sample.keys()

    @np.errstate(all="ignore")
    def answer(self, samples: Samples, alpha: float) -> float:
        """Its value, unless that would change with how far a stopped test had gone on."""
        value, limit = self.value(samples, alpha), samples.cell.exact_up_to
        for end in (np.nextafter(limit, 1), 1.0) if limit < 1 else ():
            other = self.value(samples.with_stopped_at(end), alpha)
            if not np.isclose(value, other, rtol=1e-9, atol=0, equal_nan=True):
                raise stopped_early(samples.cell)
        return value


def stopped_early(cell: CellRows) -> Unanswerable:
    return Unanswerable(
        f"{cell.method.name} stops permuting once p must exceed {cell.exact_up_to:g}, so its larger"
        " p-values are not those of the whole test. Run the study with a larger alpha"
    )


def own_sample(cell: CellRows, place: int, statistics: Iterable[Statistic]) -> SignalRows:
    """Only the p-values are read where those are enough."""
    return cell.sample(place, _PVALUES if all(s.needs == _PVALUES for s in statistics) else None)


def null_sample(cell: CellRows, place: int) -> SignalRows:
    """The same signal's replicates where there is no link.

    The null's other signals would not do as further replicates, since they share its data sets.
    """
    name, null = cell.scenario.name, cell.null
    if cell.readings[place] == "unknown" and not cell.scenario.has_link:
        raise Unanswerable(f"scenario {name} does not say what is linked. Declare `linked`")
    if null is None or cell.signals[place] not in null.signals:
        setting = f"{cell.scenario.effect_setting} = {cell.scenario.no_effect:g}"
        keyword = "" if cell.scenario.effect is not None else " a keyword `effect`, and"
        raise Unanswerable(
            f"{cell.method.name} has not run on the null that matches scenario {name}. Give that "
            f"scenario{keyword} the further value {setting}"
        )
    sample = null.sample(null.signals.index(cell.signals[place]), _PVALUES)
    if "pvalue" not in sample or len(sample["pvalue"]) < 2:
        raise Unanswerable(f"{cell.method.name} has too few results on the null of scenario {name}")
    return sample


def resampled_error(function: Callable[..., float], sides: Sequence[Samples]) -> float:
    """The SD of `function(*sides)` over resamples of the replicates, which the sides share."""
    values = []
    for resample in _resamples(sides):
        with suppress(Unanswerable), np.errstate(all="ignore"):
            values.append(function(*resample))
    finite = np.array(values)[np.isfinite(values)]
    return float(finite.std(ddof=1)) if len(finite) > _RESAMPLES / 2 else nan


def _resamples(sides: Sequence[Samples]) -> Iterator[list[Samples]]:
    rng = stream("resample")
    sizes = [len(sample.get(REPLICATE, ())) for sample in (sides[0].own, sides[0].null)]
    for _ in range(_RESAMPLES):
        chosen = [rng.integers(max(size, 1), size=size) for size in sizes]
        yield [side.picked(*chosen) for side in sides]


def _power_at_size(samples: Samples, alpha: float) -> float:
    linked, null = samples.ordered
    if len(null) < (needed := ceil(round(1 / alpha, 9))):
        raise Unanswerable(
            f"a critical value at alpha = {alpha:g} needs at least {counted(needed, 'replicate')} "
            "of the null. Raise `replicates`"
        )
    return pvalues.power_at_size(linked, null, alpha)


def _power_at_size_error(samples: Samples, alpha: float) -> float:
    linked, null = samples.ordered
    return pvalues.power_at_size_error(linked, null, alpha)


def _of_ordered(function: Callable[..., float], samples: Samples, alpha: float) -> float:
    return function(*samples.ordered)


def _variances(samples: Samples) -> tuple[Floats, Floats]:
    """Numbers whose means are the variance that the method reports, and the one that it has."""
    errors, reported = samples.errors, samples.own["se"] ** 2
    both = ~np.isnan(errors + reported)
    errors, count = errors[both], both.sum()
    return reported[both], (errors - errors.mean()) ** 2 * count / (count - 1)


def _se_excess(samples: Samples, alpha: float) -> float:
    reported, actual = _variances(samples)
    return float(np.sqrt(reported.mean() / actual.mean()) - 1)


def _se_excess_error(samples: Samples, alpha: float) -> float:
    """By the delta method, which needs neither normal estimates nor errors unrelated to them."""
    reported, actual = _variances(samples)
    influence = (reported / reported.mean() - actual / actual.mean()) / 2
    return float((1 + _se_excess(samples, alpha)) * influence.std(ddof=1) / sqrt(len(influence)))


def _centred_coverage(part: str, samples: Samples, alpha: float) -> Any:
    own, errors = samples.own, samples.errors
    aim = own.get(TRUTH, 0) + np.nanmean(errors)
    hits = np.where(np.isnan(own["low"]), nan, (own["low"] <= aim) & (aim <= own["high"]))
    return float(getattr(Rate.of(hits), part))


STATISTICS = {
    "model_se_error": Statistic(_se_excess, _se_excess_error, ("estimate", "se")),
    "bias_eliminated_coverage": Statistic(
        partial(_centred_coverage, "value"), partial(_centred_coverage, "mcse"), ("estimate", "low")
    ),
    "size_adjusted_power": Statistic(
        _power_at_size, _power_at_size_error, _PVALUES, "link", uses_alpha=True
    ),
    "auc": Statistic(
        partial(_of_ordered, pvalues.area_under_curve),
        partial(_of_ordered, pvalues.area_under_curve_error),
        _PVALUES,
        "link",
    ),
    "ks_distance": Statistic(
        partial(_of_ordered, pvalues.uniform_distance),
        partial(_of_ordered, pvalues.uniform_distance_error),
        _PVALUES,
        "null",
    ),
}
