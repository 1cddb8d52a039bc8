"""How strongly a ladder's terms follow a signal and the outcome, and how many are needed.

Along a ladder, the effects of a smooth function fade with degree. Each profile is one guess at
their first size and at how fast they fade, and the evidence is twice the log likelihood ratio of
the best profile against noise. The profile also says what a fit that stops at some rung leaves.

The function may sit in any one combination of signal and outcome. Evidence is therefore the same
for every linear recoding of the pair, so that a link between them neither attracts terms nor is
shrunk by the terms that are chosen.
"""

from math import copysign, log, sqrt

import numpy as np
from scipy.linalg import eigh

from simstudy.core.data import Floats, Integers
from simstudy.support.compiled import vector_kernel

_FIRST_SIZES = 3.0 ** np.arange(-3, 10)
_REACHES = np.array([0.5, 1, 1.7, 3, 5, 9, 16, 40])
_FADING = np.exp(-((np.arange(64) / _REACHES[:, None]) ** 2))
# As (profiles, rungs): the variance that the function adds to an effect, in units of noise.
_EXCESS = (_FIRST_SIZES[:, None, None] * _FADING).reshape(-1, _FADING.shape[1])
_WEIGHTS, _PENALTIES = _EXCESS / (1 + _EXCESS), np.log1p(_EXCESS)
# The same as (rungs, profiles), less what has all but faded.
_BY_RUNG = tuple((table * (_WEIGHTS > 1e-4)).T.copy() for table in (_WEIGHTS, _PENALTIES))
# What is left may move a test statistic by half of this, which adds 0.003 to a size of 0.05.
_TOLERATED = 0.3
_BEARABLE = 0.6  # and this adds 0.01
# With fewer rows' worth of noise, some combination of a pair is fitted perfectly by chance.
_FEWEST_NOISE = 5
_BY_CHANCE = 1.0  # standard errors of a correlation


def of_ladders(
    ranks: Floats,
    squares: Floats,
    products: Floats,
    first_rungs: Integers,
    tolls: Floats,
    bars: Floats,
    correlations: Floats,
    free: int,
) -> tuple[Floats, Integers]:
    """As (ladders, variables): the evidence beyond toll and bar, or 0, and the best profile.

    Each variable has length 1, and is judged with the first, with which it has these correlations.
    """
    sums = (ranks, squares, products, first_rungs)
    return _weigh(*sums, tolls, bars, correlations, free, *_BY_RUNG)


def rungs_needed(ranks: Floats, profile: int, free: int, most: int) -> int:
    """The fewest rungs of a ladder that leave too little of this profile to bias a test.

    If that is more than `most`, it is `most` where those leave a bearable bias, and otherwise 0.
    """
    excess = ranks * _EXCESS[profile, _steps(ranks)]
    left = (excess.sum() - excess.cumsum()) / np.sqrt(np.maximum(free - ranks.cumsum(), 1))
    needed = int((left <= _TOLERATED).argmax()) + 1
    if needed <= most:
        return needed
    return most if most and left[most - 1] <= _BEARABLE else 0


def leanings(ranks: Floats, sums: Floats, correlation: float, profile: int, free: int) -> Floats:
    """In standard errors: how far two variables lean toward a profile, alone and then together.

    `sums` has each rung's two squares and their product. Together, they lean as far as the
    profile's part of their covariance differs from the rest of it (Hausman 1978).
    """
    weights = _WEIGHTS[profile, _steps(ranks)]
    mean = ranks @ weights / free
    variance = max((ranks @ weights**2 / free - mean**2) / (free + 2), 1e-12)
    expected = np.array([1, 1, correlation])
    return (weights @ sums - mean * expected) / np.sqrt(variance * (1 + expected**2))


def of_terms(shares: Floats, terms: int, free: int) -> Floats:
    """The evidence for so many terms alike, which explain these shares of the residuals."""
    return _of_terms(shares.ravel(), terms, free).reshape(shares.shape)


def of_directions(excess: Floats, effects: Floats, free: int) -> Floats:
    """The evidence for each profile of `excess`, from two variables' effects in all directions."""
    first, second = effects / np.linalg.norm(effects, axis=1, keepdims=True)
    sums = (excess / (1 + excess)) @ np.array([first**2, first * second, second**2]).T
    shares = np.array([_largest_share(*row, first @ second) for row in sums])
    return -free * np.log(np.maximum(1 - shares, 1e-12)) - np.log1p(excess).sum(axis=1)


def of_a_fit(before: Floats, after: Floats, terms: int, free: int) -> float:
    """The evidence for so many terms alike, from two variables' residuals without and with them."""
    lengths = np.linalg.norm(before, axis=1, keepdims=True)
    unit, fitted = before / lengths, (before - after) / lengths
    (first, mixed), (_, second) = fitted @ fitted.T
    share = _largest_share(first, mixed, second, unit[0] @ unit[1])
    return float(of_terms(np.array(share), terms, free))


def partners(unit: Floats) -> Floats:
    """The weights of the first row and of each row in its partner: what it leaves of the first.

    The first row's partner is zero. A correlation that may be chance is not allowed for, or terms
    would be chosen for opposing it, and their removal would add to it.
    """
    return _partners(unit @ unit[0], _BY_CHANCE / sqrt(unit.shape[1]))


def clearest(pattern: Floats, residuals: Floats) -> Floats:
    """The weights of some variables in which a pattern stands out most from their `residuals`.

    `pattern` holds its cross-products.
    """
    noise = residuals @ residuals.T
    noise += np.diag(1e-9 * noise.diagonal() + 1e-300)
    return eigh(pattern, noise, check_finite=False)[1][:, -1]


@vector_kernel
def best_single(
    terms: Integers, left: Floats, sizes: Floats, cross: Floats, partnering: Floats
) -> tuple[Floats, Integers]:
    """The most that one of these terms explains of each variable and its partner, and which.

    The basis has `left` so much of each term's square, and `cross` is as (terms, variables).
    """
    shares, best = np.zeros(cross.shape[1]), np.full(cross.shape[1], terms[0])
    for term in terms:
        for j in range(len(shares) if left[term] > 1e-6 * sizes[term] else 0):
            partner = partnering[0, j] * cross[term, 0] + partnering[1, j] * cross[term, j]
            share = (cross[term, j] ** 2 + partner**2) / left[term]
            if share > shares[j]:
                shares[j], best[j] = share, term
    return shares, best


@vector_kernel
def robust_shares(terms: Floats, pair: Floats, leverage: Floats) -> Floats:
    """What each term explains of a variable and its partner, discounted for noise above average.

    All have length 1. A row's noise is its error when it is left out of the term's fit.
    """
    shares, n = np.empty(len(terms)), terms.shape[1]
    for k, term in enumerate(terms):
        first = second = weighted = total = 0.0
        for i in range(n):
            first, second = first + term[i] * pair[0, i], second + term[i] * pair[1, i]
        for i in range(n):
            left = (pair[0, i] - first * term[i]) ** 2 + (pair[1, i] - second * term[i]) ** 2
            kept = max(1 - term[i] ** 2 / max(1 - leverage[i], 1e-6), 0.05)
            weighted, total = weighted + left * (term[i] / kept) ** 2, total + left
        shares[k] = (first**2 + second**2) / max(weighted / (total / n + 1e-300), 1)
    return shares


def _steps(ranks: Floats) -> Integers:
    """Each rung's place in a profile, where those that add nothing are not counted."""
    return np.maximum((ranks > 0).cumsum() - 1, 0)


@vector_kernel
def _of_terms(shares: Floats, terms: int, free: int) -> Floats:
    found, expected = np.empty(len(shares)), terms / free
    for k in range(len(shares)):
        share = min(max(shares[k], expected), 1 - 1e-12)
        rest = (free - terms) * np.log((1 - expected) / (1 - share))
        found[k] = rest - terms * np.log(share / expected)
    return found


@vector_kernel
def _partners(found: Floats, error: float) -> Floats:
    weights = np.zeros((2, len(found)))
    for j in range(len(found)):
        size = max(abs(found[j]) - error * (1 - found[j] ** 2), 0.0)
        if size**2 < 1 - 1e-6:
            weights[0, j] = 1 / sqrt(1 - size**2)
            weights[1, j] = -copysign(size, found[j]) * weights[0, j]
    return weights


@vector_kernel
def _weigh(
    ranks: Floats,
    squares: Floats,
    products: Floats,
    first_rungs: Integers,
    tolls: Floats,
    bars: Floats,
    correlations: Floats,
    free: int,
    weights: Floats,
    penalties: Floats,
) -> tuple[Floats, Integers]:
    width = len(correlations)
    leads, profiles = np.zeros((len(tolls), width)), np.zeros((len(tolls), width), np.int64)
    count = weights.shape[1]
    for ladder in range(len(tolls)):
        own, mixed = np.zeros((width, count)), np.zeros((width, count))
        spent, costs, step = np.zeros(count), np.zeros(count), 0
        for rung in range(first_rungs[ladder], first_rungs[ladder + 1]):
            if ranks[rung] > 0:
                _add(ranks[rung], weights[step], spent)
                _add(ranks[rung], penalties[step], costs)
                for j in range(width):
                    _add(squares[rung, j], weights[step], own[j])
                    _add(products[rung, j], weights[step], mixed[j])
                step += 1
        for profile in range(count if step else 0):
            cost = tolls[ladder] + costs[profile]
            for j in range(width if free - spent[profile] >= _FEWEST_NOISE else 0):
                first, second = own[0, profile], own[j, profile]
                share = _largest_share(first, mixed[j, profile], second, correlations[j])
                if free * share < (cost + bars[j]) * (1 - share):  # spares most logarithms
                    continue
                lead = -free * log(max(1 - share, 1e-12)) - cost - bars[j]
                if lead > leads[ladder, j] + 1e-6:
                    leads[ladder, j], profiles[ladder, j] = lead, profile
    return leads, profiles


@vector_kernel
def _add(factor: float, values: Floats, totals: Floats) -> None:
    for k in range(len(totals)):
        totals[k] += factor * values[k]


@vector_kernel
def _largest_share(first: float, mixed: float, second: float, correlation: float) -> float:
    """The most that is explained of any combination of two variables: Roy's largest root."""
    apart = 1 - correlation * correlation
    if apart < 1e-6:
        return first
    half_trace = (first + second - 2 * correlation * mixed) / (2 * apart)
    return half_trace + sqrt(max(half_trace**2 - (first * second - mixed * mixed) / apart, 0))
