"""Random combinations of ingredients show their declared truth, measured from the data alone."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from simstudy import InputError, scenarios
from simstudy.scenarios.links import LINKS

ROWS = 120_000
CONTINUOUS = ["normal_confounders", "nonlinear_confounders", "three_classes", "numeric_z", "sine"]
KINDS = sorted(set(scenarios.__all__) - {"pilot", "plugin", "null", "trial"})
SHAPES = ["heavy", "skewed"]
INGREDIENTS = {
    "groups": st.sampled_from([1, 2, 5]),
    "group_sizes": st.just("random"),
    "factors": st.sampled_from([[3], [2, 2]]),
    "confounding": st.sampled_from([0.5, -1]),
    "dropout": st.just(0.2),
}
COVARIATES = [{}] + [
    {"covariates": count, "covariate_shape": shape}
    for shape in ("linear", "smooth", "step", "spread")
    for count in (1, 2)
]
SIGNALS = [{}, *({"signal_shape": shape} for shape in [*SHAPES, "binary"])]
SIGNALS.append({"signal_shape": "binary", "treated": 0.2})
OUTCOMES = [{}, {"sd": 1.5}, *({"noise": shape} for shape in SHAPES)]
OUTCOMES += [{"outcome": outcome} for outcome in ("binary", "count", "ordinal")]
# Each so weak that the checks' standard errors, which are those of independent rows, nearly hold.
UNITS = [{}] * 3 + [
    {"cluster_size": 3, "icc": 0.1, "signal_icc": 0.2},
    {"clusters": 40_000, "cluster_cv": 0.5, "signal_icc": 1},
    {"autocorrelation": 0.3},
    {"cluster_size": 4, "icc": 0.05, "autocorrelation": -0.3, "drift": 0.1},
]


@st.composite
def combinations(draw):
    # Drawn through one seed, since hypothesis would otherwise favour each list's first entry.
    pick = draw(st.randoms(use_true_random=True)).choice
    kind, chosen = pick(KINDS), draw(st.fixed_dictionaries({}, optional=INGREDIENTS))
    chosen |= pick(COVARIATES) | pick(SIGNALS) | pick(OUTCOMES) | pick(UNITS) | {"signals": 2}
    if kind == "custom_link" or kind in CONTINUOUS[:4]:
        chosen["link"] = pick([*LINKS, "linear", np.abs])
    if kind == "many_groups":
        chosen["groups"] = 12
    return kind, chosen | {"effect": pick([0, 0.15, 0.15, -0.12])}


def neighbours(data):
    """Pairs of rows with all but the same Z: along strips of z1, and up and down z2 in turn."""
    z = [*data.continuous, np.zeros(data.n), np.zeros(data.n)][:2]
    cell = data.groups * 4 + 2 * (z[0] > 0) + (z[1] > 0)
    strips = np.sqrt(np.bincount(cell))[cell] * 0.7
    strip = (pd.Series(z[0]).groupby(cell).rank(pct=True) * strips).to_numpy().astype(int)
    order = np.lexsort((z[0], np.where(strip % 2, z[1], -z[1]), strip, cell))
    first, second = order[: data.n // 2 * 2].reshape(-1, 2).T
    return first[cell[first] == cell[second]], second[cell[first] == cell[second]]


def z_score(values):
    return values.mean() / values.std() * np.sqrt(len(values)) if values.any() else 0.0


def residuals(data, values):
    """Least squares on every term by which a confounder moves a numeric signal."""
    z = data.continuous
    terms = np.vstack([np.zeros(data.n), z, np.sin(2 * z), np.sign(z), np.exp(z), np.sin(z[:1])])
    terms = np.vstack([terms, np.sin(z[:1]) * np.cos(z[1:2])])
    frame = pd.DataFrame(np.vstack([values, terms]).T)
    within = (frame - frame.groupby(data.groups).transform("mean")).to_numpy()
    slopes = np.linalg.lstsq(within[:, 1:].T @ within[:, 1:], within[:, 1:].T @ within[:, 0])[0]
    return within[:, 0] - within[:, 1:] @ slopes


def dependence(data, x, y, pairs):
    """The largest z score of any feature of x against any of y, over all rows or in one group."""
    apart = np.abs(data.continuous[:, pairs[0]] - data.continuous[:, pairs[1]]).sum(axis=0)
    first, second = (rows[apart <= np.quantile(apart, 0.8)] for rows in pairs)
    x, y = x / x.std(), y / y.std()
    of_x = [np.tanh(x), np.tanh(x) ** 2, np.sin(2 * x)]
    products = [
        (f[first] - f[second]) * (g[first] - g[second])
        for f in of_x
        for g in (np.tanh(y), np.tanh(y) ** 2)
    ]
    leading = data.z[0, first] == 0 if data.layout.categorical_z else slice(None)
    return max(abs(z_score(values[rows])) for values in products for rows in (slice(None), leading))


def measured_beta(x, y, pairs):
    """And its standard error."""
    dx, dy = (values[pairs[0]] - values[pairs[1]] for values in (x, y))
    variance = np.mean(dx**2) / 2
    scale = variance if set(np.unique(x)) == {0, 1} else np.sqrt(variance)
    return np.mean(dx * dy) / 2 / scale, np.std(dx * dy) / 2 / scale / np.sqrt(len(dx))


def link_sd(data, driver, y):
    """The SD of the mean of y along the driver in each group, less what noise adds to it."""
    group = data.z[0] if data.layout.categorical_z[:1] == [0] else np.zeros(data.n)
    slices = pd.Series(y).groupby([group, np.floor(driver / driver.std() * 8)])
    between = (slices.size() * slices.mean() ** 2 - slices.var()).sum()  # less slices of one row
    return np.sqrt(max(between / data.n, 0))


def check_effect(kind, chosen, scenario, data, x, y):
    """The effect is what was asked for, by its own definition."""
    effect, link = chosen["effect"], chosen.get("link", kind)
    if chosen.get("signal_shape") == "binary":
        differs = link not in ("variance_only", "opposite_slopes")
        assert scenario.truth.value("beta", "x1") == pytest.approx(effect * differs, abs=1e-8)
    elif link == "variance_only":
        assert link_sd(data, x[0], y) < 0.05 * y.std()
    elif chosen.get("covariate_shape") != "spread" and kind not in (
        "suppressor",
        "unequal_spreads",
    ):
        driver = x[0]
        if kind == "interaction":  # the signs are about each signal's median
            driver = np.sign(x[0] - np.median(x[0])) * np.sign(x[1] - np.median(x[1]))
        # No sample pins down the variance of a long-tailed signal's square, or of its outliers.
        wild = link in ("u_shaped", "outliers") and "signal_shape" in chosen
        error = (0.35 if wild else 0.06) * abs(effect) + 4 * y.std() / np.sqrt(data.n)
        assert link_sd(data, driver, y) == pytest.approx(abs(effect), abs=error)


@settings(max_examples=80, phases=[Phase.explicit, Phase.generate])
@given(combinations())
@example(("normal_confounders", {"effect": 0.15, "noise": "heavy", "signals": 2}))
@example(("u_shaped", {"effect": 0.15, "covariates": 2, "signals": 2}))
@example(("correlated", {"effect": 0.15, "signal_shape": "binary", "covariates": 1, "signals": 2}))
@example(("linear", {"effect": 0.15, "signal_shape": "binary", "outcome": "binary", "signals": 2}))
def test_a_combination_is_refused_with_a_reason_or_shows_its_truth(combination):
    kind, chosen = combination
    try:
        scenario = getattr(scenarios, kind)(**chosen)
    except InputError as refusal:
        assert re.fullmatch(r".{20,180}\. [A-Z].{5,90}\.", str(refusal)), "a cause, then a mend"
        return
    data = scenario.sample(ROWS)
    assert data.n == round(ROWS * (1 - chosen.get("dropout", 0)))
    binary = chosen.get("signal_shape") == "binary"
    pairs, y = neighbours(data), residuals(data, data.y)
    x = [residuals(data, signal) for signal in data.x]
    for j, truth in enumerate(scenario.truth.signals.values()):
        found = dependence(data, x[j], y, pairs)
        if truth.alone.distribution:
            # A faint link is left to the checks of its size.
            assert found > 4 or j > 0 or abs(chosen["effect"]) * min(1, x[j].std()) < y.std() / 12
        else:
            assert found < 4.5
        if "beta" in truth.values:
            beta, error = measured_beta(data.x[j] if binary else x[j], y, pairs)
            assert beta == pytest.approx(truth.values["beta"], abs=4.5 * error)
    if not chosen["effect"]:
        assert scenario.truth.linked == []
        at_random = np.random.default_rng(1).permutation(data.n // 2 * 2).reshape(2, -1)
        confounded = dependence(
            data, data.x[0] - data.x[0].mean(), data.y - data.y.mean(), at_random
        )
        randomised = binary and chosen.get("signal_icc") == 1
        assert (confounded > 5) == bool(
            (len(data.continuous) or data.groups.max()) and not randomised
        )
    elif kind != "three_classes":
        check_effect(kind, chosen, scenario, data, x, y)


@pytest.mark.parametrize("kind", ["normal_confounders", "nonlinear_confounders"])
@pytest.mark.parametrize("link", ["linear", "u_shaped", "variance_only"])
def test_an_omitted_confounder_links_every_signal(kind, link):
    chosen = {"omitted": 1, "signals": 2, "groups": 2, "signal_shape": "skewed"}
    scenario = getattr(scenarios, kind)(effect=0.15, link=link, **chosen)
    data = scenario.sample(ROWS)
    assert scenario.truth.linked == ["x1", "x2"]
    for signal, truth in zip(data.x, scenario.truth.signals.values(), strict=True):
        beta, error = measured_beta(signal, data.y, neighbours(data))
        assert beta == pytest.approx(truth.values["beta"], abs=4.5 * error)
