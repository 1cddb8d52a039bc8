"""One verdict for each signal, with the error rate held over signals and over methods."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, isfinite, isnan
from typing import Literal

import numpy as np
from scipy.special import ndtr

from simstudy.analysis.running import MethodFinding, Settings
from simstudy.core.data import Floats
from simstudy.core.method import SLOPE
from simstudy.core.rates import adjusted, normal_quantile
from simstudy.tables import Table

Word = Literal["linked", "ruled out", "undecided"]
_FOUR_IN_FIVE = 0.8416  # the normal quantile at 0.8
_SLOPES_SHARE = 0.7  # of its level, which a test of every shape spends on the slope
_SLOPES = (
    "beta",
    "partial_beta",
    "slope",
    "log_odds_ratio",
    "common_log_odds_ratio",
    "log_rate_ratio",
)


@dataclass(frozen=True)
class Verdict:
    """`pvalue` is corrected for the `tests` of this signal and for the number of signals.

    `slope` is the finding whose interval is set against the margin, and `inside` says whether it
    lies within. `further_rows` would settle an undecided signal four times in five, if the true
    slope is the estimated one.
    """

    signal: str
    word: Word
    pvalue: float
    tests: tuple[MethodFinding, ...]
    slope: MethodFinding | None
    inside: bool
    further_rows: int | None

    @property
    def tested(self) -> bool:
        """Whether any of its tests gave a result."""
        return not isnan(self.pvalue)

    @property
    def off_zero(self) -> bool:
        """Whether the interval leaves out 0. It may with no link found: it is not corrected."""
        return self.slope is not None and (self.slope.low > 0 or self.slope.high < 0)

    @property
    def strongest(self) -> MethodFinding:
        return min((test for test in self.tests if not test.error), key=lambda test: test.pvalue)


def deciding_tests(
    findings: Sequence[MethodFinding], table: Table, settings: Settings
) -> list[MethodFinding]:
    """The findings that ask whether one signal is linked. Chosen without a look at the results.

    Importance asks a neighbouring question, and an unadjusted test ignores Z. A test too coarse
    ever to pass the correction would only weaken the others, and an approximate one may be wrong
    with a continuous Z: those decide only where nothing else does.
    """
    asking = [
        finding
        for finding in findings
        if finding.method.smallest_pvalue is not None
        and (finding.error or not isnan(finding.pvalue))
        and finding.method.role != "comparison"
        and not (finding.method.role == "unadjusted" and table.formula.conditions)
    ]
    tests = [finding for finding in asking if finding.method.null.scope == "each"]
    tests = tests or [finding for finding in asking if finding.method.null.scope == "given_others"]
    counts = Counter(test.signal for test in tests)
    level = settings.alpha / (1 if settings.adjust == "none" else max(1, len(counts)))
    fine = [t for t in tests if (t.method.smallest_pvalue or 0) * counts[t.signal] <= level]
    fine = [t for t in fine if not (t.method.role == "approximate" and table.layout.continuous_z)]
    served = {test.signal for test in fine}
    return fine + [test for test in tests if test.signal not in served]


def combined_pvalue(tests: Sequence[MethodFinding]) -> float:
    """Bonferroni over the methods, which holds however they depend on one another."""
    pvalues = [test.pvalue for test in tests if not isnan(test.pvalue)]
    return min(1.0, min(pvalues) * len(tests)) if pvalues else np.nan


def judge(findings: Sequence[MethodFinding], table: Table, settings: Settings) -> list[Verdict]:
    tests: dict[str, list[MethodFinding]] = {}
    for test in deciding_tests(findings, table, settings):
        tests.setdefault(test.signal, []).append(test)
    signals = [name for name in table.formula.signals if name in tests]
    if not signals:
        return []
    pvalues = adjusted(
        np.array([combined_pvalue(tests[name]) for name in signals]), settings.adjust
    )
    slopes = [_slope(tests[name]) for name in signals]
    beyond = np.array([_pvalue_of_margin(slope, settings) for slope in slopes])
    inside = beyond < settings.alpha / 2
    small = inside & (adjusted(beyond, settings.adjust) <= settings.alpha)
    linked = pvalues <= settings.alpha
    open_count = int((~linked & ~small).sum())
    verdicts = []
    for i, name in enumerate(signals):
        word: Word = "linked" if linked[i] else "ruled out" if small[i] else "undecided"
        counts = (len(signals), open_count) if settings.adjust != "none" else (1, 1)
        further = None
        if word == "undecided" and (slope := slopes[i]):
            further = _further_rows(slope, counts[0] * len(tests[name]), counts[1], settings)
        own = tuple(tests[name])
        verdicts.append(Verdict(name, word, pvalues[i], own, slopes[i], bool(inside[i]), further))
    return verdicts


def _slope(tests: Sequence[MethodFinding]) -> MethodFinding | None:
    """The first interval for the average slope: picking the best of several would flatter it.

    One per SD comes before any other. The margin is in the unit of the one that is chosen.
    """
    offered = [test for test in tests if test.method.estimand in _SLOPES]
    offered.sort(key=lambda test: test.method.unit != SLOPE)
    return next((t for t in offered if isfinite(t.high - t.low) and t.high > t.low), None)


def _implied(slope: MethodFinding, alpha: float) -> tuple[float, Floats]:
    """The estimate, and the standard errors that the interval implies below it and above it.

    They differ on rare or skewed data.
    """
    within = slope.low < slope.estimate < slope.high
    centre = slope.estimate if within else (slope.low + slope.high) / 2
    return centre, np.array([centre - slope.low, slope.high - centre]) / normal_quantile(alpha)


def _pvalue_of_margin(slope: MethodFinding | None, settings: Settings) -> float:
    """Two one-sided tests of "the slope is at least the margin": alpha / 2 at the band's edge."""
    if slope is None or settings.margin is None:
        return np.nan
    centre, errors = _implied(slope, settings.alpha)
    room = settings.margin + np.array([centre, -centre])
    return float(ndtr(-room / errors).max())


def _further_rows(
    slope: MethodFinding, tests: int, undecided: int, settings: Settings
) -> int | None:
    """By whichever verdict is nearer. None if that takes over a thousand times the rows."""
    alpha, margin = settings.alpha, settings.margin
    centre, errors = _implied(slope, alpha)
    level = alpha / tests * (_SLOPES_SHARE if slope.method.null.aspect == "distribution" else 1)
    # The factor by which the standard errors must shrink, for the link to be found.
    shrink = abs(centre) / errors[int(centre < 0)] / (normal_quantile(level) + _FOUR_IN_FIVE)
    if margin is not None:
        bar = normal_quantile(alpha * min(1, 2 / undecided)) + _FOUR_IN_FIVE
        shrink = max(shrink, ((margin + np.array([centre, -centre])) / errors).min() / bar)
    if 1000 * shrink**2 < 1:
        return None
    further = max(1, ceil(slope.rows_used * (1 / shrink**2 - 1)))
    unit = 10 ** max(0, len(str(further)) - 2)
    return ceil(further / unit) * unit
