"""Variables as scores that are about standard normal, and independent if the rows are."""

import numpy as np
from scipy.special import ndtri

from simstudy.core.data import Floats, Integers
from simstudy.core.groups import group_means

_MOST_CATEGORIES = 5
_LONG_TAILS, _BLUR = 4.0, 0.5  # a kurtosis, and a standard deviation


def parts_of(values: Floats, classes: int) -> list[Floats]:
    """The values, or indicators of the commonest of three or more categories."""
    if classes <= 2:
        return [values]
    counts = np.bincount(values[~np.isnan(values)].astype(np.int64), minlength=classes)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    return [np.where(np.isnan(values), np.nan, values == code) for code in commonest]


def rank_scores(residuals: Floats, values: Floats) -> Floats:
    """Normal scores and their distances from the middle; 0 for a gap. Two values have no spread."""
    known, scores = ~np.isnan(residuals), np.zeros((2, len(residuals)))
    if not (size := np.abs(residuals[known]).sum()):
        return scores
    residuals, values = residuals[known] * known.sum() / size, values[known]
    if ((values == values.min()) | (values == values.max())).all():
        scores[0, known] = residuals / (residuals.std() or np.inf)
        return scores
    # Rounded, since rows that are alike must stay tied.
    _, places, counts = np.unique(np.rint(1e5 * residuals), return_inverse=True, return_counts=True)
    ranks = ((counts.cumsum() - counts / 2) / len(places))[places]
    for score, raw in zip(scores, (ndtri(ranks), np.abs(ranks - 0.5)), strict=True):
        score[known] = (raw - raw.mean()) / (raw.std() or 1)
    return scores


def with_chance_levels(scores: Floats, codes: Integers) -> Floats:
    """The scores with each group's mean replaced by one such as independent rows would have.

    Taking means out alone would make the rows of a small group unlike one another.
    """
    _, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    rng, found = np.random.default_rng(0), np.empty_like(scores)
    for score, out in zip(scores, found, strict=True):
        out[:] = score - group_means(score, codes)
        spread = np.sqrt(out @ out / max(len(codes) - len(sizes), 1))
        out += (spread * rng.normal(size=len(sizes)) / np.sqrt(sizes))[codes]
        out *= spread > 1e-6
    return found


def without_long_tails(scores: Floats) -> Floats:
    """Standardised scores, of which those of rare values are blurred and then made normal."""
    long = np.mean(scores**4, axis=1) > _LONG_TAILS
    noise = np.random.default_rng(0).normal(size=scores[long].shape)
    ranks = (scores[long] + _BLUR * noise).argsort(axis=1).argsort(axis=1)
    scores = scores.copy()
    scores[long] = ndtri((ranks + 0.5) / scores.shape[1])
    return scores
