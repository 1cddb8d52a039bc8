"""Designs made to break tests of conditional independence, each in a way that real tables can."""

import numpy as np
from scipy.special import expit
from stress_parts import both_follow, coin, given, numbered, table

# Rare events and propensities.


@given("C(g)")
def rare_in_strata(n, rng, effect):
    """Flag and event both run from 0.5% to 8%."""
    g = rng.integers(5, size=n)
    risk = 0.005 * 2.0**g
    x = coin(rng, risk)
    return table(x, coin(rng, risk + effect * x), g=g)


@given("z1")
def rare_along_z(n, rng, effect):
    z = rng.normal(size=n)
    x = coin(rng, expit(-4 + 1.5 * z))
    return table(x, coin(rng, expit(-4 + 1.5 * z + effect * x)), z)


@given("C(f) + C(g)")
def logistic_in_two_factors(n, rng, effect):
    """Additive in the log odds, and so not in the risks."""
    f, g = rng.integers(8, size=(2, n))
    odds = -6 + 0.6 * (f + g)
    x = coin(rng, expit(odds))
    return table(x, coin(rng, expit(odds + effect * x)), f=f, g=g)


@given("C(pair)")
def matched_pairs(n, rng, effect):
    pair = np.arange(n) // 2
    frailty = rng.normal(-1, 1.5, n)[pair]
    x = coin(rng, expit(frailty))
    return table(x, coin(rng, expit(frailty + effect * x)), pair=pair)


@given("z1")
def steep_propensity(n, rng, effect):
    """The arms hardly overlap, and the outcome is curved."""
    z = rng.normal(size=n)
    x = coin(rng, expit(6 * z))
    return table(x, np.exp(z) + effect * x + rng.normal(size=n), z)


@given(numbered(3), truth={"x": "effect"})
def curved_propensity(n, rng, effect):
    z = rng.normal(size=(3, n))
    score = z[0] * z[1] + z[2] ** 2 - 1
    x = coin(rng, expit(1.5 * score))
    return table(x, score + effect * x + rng.normal(size=n), z)


@given("C(g)")
def arm_nearly_set_by_group(n, rng, effect):
    g = rng.integers(2, size=n)
    x = coin(rng, np.where(g, 0.98, 0.02))
    return table(x, 2 * g + effect * x + rng.exponential(size=n), g=g)


@given("C(g)")
def small_arm_in_the_noisy_group(n, rng, effect):
    g = coin(rng, 0.25, n)
    x = coin(rng, np.where(g, 0.5, 0.05))
    return table(x, effect * x + np.where(g, 5, 1) * rng.normal(size=n), g=g)


# Zeros, counts, ratings, skew and tails.


@given("C(g)")
def mostly_zeros(n, rng, effect):
    g, (u, e) = rng.integers(3, size=n), rng.normal(size=(2, n))
    x = coin(rng, 0.05 + 0.1 * g) * np.exp(u)
    return table(x, coin(rng, 0.05 + 0.1 * g + effect * (x > 0)) * np.exp(e), g=g)


@given("z1")
def floored_at_zero(n, rng, effect):
    z = rng.normal(size=n)
    return table(*np.maximum(both_follow(rng, 1.5 * z - 1, effect), 0), z)


@given("z1 + z2")
def overdispersed_counts(n, rng, effect):
    z = rng.normal(size=(2, n))
    return table(*rng.poisson(np.exp(both_follow(rng, 0.6 * z.sum(axis=0), effect, 0.7))), z)


@given("z1 + z2")
def ratings_with_a_ceiling(n, rng, effect):
    z = rng.normal(size=(2, n))
    return table(*np.round(both_follow(rng, 4.5 + z.sum(axis=0), effect)).clip(1, 5), z)


@given("C(g)")
def lognormal_in_groups(n, rng, effect):
    g = rng.integers(3, size=n)
    return table(*np.exp(both_follow(rng, 0.7 * g, effect, 1.5)), g=g)


@given("z1")
def lognormal_along_z(n, rng, effect):
    z = rng.normal(size=n)
    return table(*np.exp(both_follow(rng, z, effect)), z)


@given("z1 + z2")
def heavy_tails(n, rng, effect, df):
    z, (u, e) = rng.normal(size=(2, n)), rng.standard_t(df, (2, n))
    return table(z.sum(axis=0) + u, z.sum(axis=0) + effect * u + e, z)


@given("z1 + z2")
def skewed_signal(n, rng, effect):
    z, u = rng.normal(size=(2, n)), rng.exponential(size=n)
    return table(0.4 * z.sum(axis=0) + u, z.sum(axis=0) + effect * u + rng.normal(size=n), z)


# Kinks, steps and other features that a smooth fit misses.


@given("z1")
def kink(n, rng, effect):
    z = rng.normal(size=n)
    return table(*both_follow(rng, 5 * np.abs(z - 0.5), effect), z)


@given("z1")
def staircase(n, rng, effect):
    z = rng.uniform(0, 8, n)
    return table(*both_follow(rng, 2 * np.floor(z), effect), z)


@given("z1 + z2")
def oblique_step(n, rng, effect):
    z = rng.normal(size=(2, n))
    return table(*both_follow(rng, 2 * (z[0] + 0.6 * z[1] > 0.3), effect), z)


@given(numbered(3))
def two_criteria(n, rng, effect):
    z = rng.normal(size=(3, n))
    return table(*both_follow(rng, 2 * (z[0] > 0) * (z[1] > -0.5), effect), z)


@given("z1 + z2")
def disc(n, rng, effect):
    z = rng.uniform(-1, 1, (2, n))
    return table(*both_follow(rng, 2 * (np.hypot(*z) < 0.6), effect), z)


@given("z1 + C(g)")
def cut_off_by_group(n, rng, effect):
    z, g = rng.normal(size=n), rng.integers(5, size=n)
    return table(*both_follow(rng, 2 * (z > 0.4 * g - 0.8), effect), z, g=g)


@given("z1")
def narrow_bump(n, rng, effect):
    z = rng.uniform(0, 100, n)
    return table(*both_follow(rng, 3 * np.exp(-(((z - 37) / 2) ** 2)), effect), z)


@given("z1")
def seasons(n, rng, effect):
    """Z is the day, over eight years."""
    day = rng.integers(8 * 365, size=n)
    return table(*both_follow(rng, np.sin(2 * np.pi * day / 365), effect), 1.0 * day)


@given("z1")
def weekends(n, rng, effect):
    """Z is the day, over eight weeks."""
    day = rng.integers(56, size=n)
    return table(*both_follow(rng, 1.5 * (day % 7 > 4), effect), 1.0 * day)


@given("z1")
def store_numbers(n, rng, effect):
    """Z is one of 120 codes, which are taken for numbers."""
    store = rng.integers(120, size=n)
    return table(*both_follow(rng, rng.normal(size=120)[store], effect), 1.0 * store)


@given("z1")
def gauges(n, rng, effect, noise):
    """Both measure Z, and are read in whole units."""
    z = rng.normal(20, 5, n)
    return table(*np.round(both_follow(rng, z, effect, noise)), z)


@given("z1 + z2")
def chessboard(n, rng, effect):
    z = rng.uniform(0, 3, (2, n))
    return table(*both_follow(rng, 1.5 * (np.floor(z).sum(axis=0) % 2), effect), z)


@given(numbered(3))
def decision_tree(n, rng, effect):
    z = rng.normal(size=(3, n))
    mean = np.where(z[0] > 0, np.where(z[1] > 0.5, 2, -1), np.where(z[2] > -0.4, 1, -1))
    return table(*both_follow(rng, mean, effect), z)


@given("z1 + z2 + C(machine)")
def one_machine_in_ten(n, rng, effect):
    """It goes wrong when it runs hot and slow."""
    machine, z = rng.integers(10, size=n), rng.random((2, n))
    mean = 3.0 * (machine == 7) * (z[0] > 0.6) * (z[1] < 0.5)
    return table(*both_follow(rng, mean, effect), z, machine=machine)


@given("z1 + C(clinic)")
def cut_off_for_each_clinic(n, rng, effect):
    clinic, z = rng.integers(10, size=n), rng.random(n)
    mean = 2.0 * (z > rng.uniform(0.2, 0.8, 10)[clinic])
    return table(*both_follow(rng, mean, effect), z, clinic=clinic)


@given("z1")
def precise_instruments(n, rng, effect):
    """With so little noise, a fit must be very close."""
    z = rng.uniform(0, 10, n)
    return table(*both_follow(rng, np.sqrt(z), effect, sd=0.01), z)


@given(numbered(4))
def largest_of_four(n, rng, effect):
    z = rng.normal(size=(4, n))
    return table(*both_follow(rng, 2 * z.max(axis=0), effect), z)


@given("z1")
def signal_nearly_set_by_z(n, rng, effect):
    z = rng.normal(size=n)
    u, e = rng.normal(size=(2, n))
    return table(np.tanh(2 * z) + 0.02 * u, 3 * np.tanh(2 * z) + effect * u + e, z)


# Z that is skewed, heaped or wide.


@given("z1")
def pareto_z(n, rng, effect):
    """Such as the size of a firm: means and spreads both grow with it."""
    z = 1 + rng.pareto(1.5, n)
    return table(*both_follow(rng, z, effect, 0.5 * z), z)


@given("z1")
def z_with_a_heap_at_zero(n, rng, effect):
    """Such as cigarettes a day."""
    z = coin(rng, 0.4, n) * rng.lognormal(2, 1, n)
    return table(*both_follow(rng, 1.5 * (z > 0) + 0.3 * np.sqrt(z), effect), z)


@given("z1 + z2")
def ratio_of_two(n, rng, effect):
    z = rng.lognormal(0, 0.6, (2, n))
    return table(*both_follow(rng, z[0] / z[1], effect), z)


@given(numbered(30), truth={"x": "effect"})
def thirty_lines(n, rng, effect):
    z = rng.normal(size=(30, n))
    return table(*both_follow(rng, 0.3 * z.sum(axis=0), effect), z)


@given(numbered(15))
def one_product_among_fifteen(n, rng, effect):
    z = rng.normal(size=(15, n))
    return table(*both_follow(rng, z[3] * z[11], effect), z)


@given(numbered(6))
def faint_curves(n, rng, effect):
    """Each is too faint to be sure of, but their biases add up."""
    z = rng.normal(size=(6, n))
    return table(*both_follow(rng, 0.13 * (z**2).sum(axis=0), effect), z)


# Z sets spreads or shapes.


@given("z1")
def spreads_grow(n, rng, effect):
    z = rng.normal(size=n)
    return table(*both_follow(rng, z, effect, np.exp(z)), z)


@given("z1")
def spreads_jump(n, rng, effect):
    z = rng.normal(size=n)
    return table(*both_follow(rng, 0 * z, effect, np.where(z > 0.5, 4, 1)), z)


@given(numbered(3))
def spreads_follow_a_product(n, rng, effect):
    z = rng.normal(size=(3, n))
    return table(*both_follow(rng, z[2], effect, 0.3 + np.abs(z[0] * z[1])), z)


@given("z1")
def skew_flips(n, rng, effect):
    """Mean and spread are the same everywhere."""
    z, (u, e) = rng.normal(size=n), rng.exponential(size=(2, n)) - 1
    return table(np.sign(z) * u, np.sign(z) * (effect * u + e), z)


@given("z1")
def one_mode_or_two(n, rng, effect):
    z = rng.uniform(size=n)
    u, e = z * rng.choice([-1, 1], (2, n)) + np.sqrt(1 - z**2) * rng.normal(size=(2, n))
    return table(u, effect * u + e, z)


# Many levels and tiny groups.


@given("C(g)")
def triples_with_wild_spreads(n, rng, effect):
    g = np.arange(n) // 3
    mean, log_sd = rng.normal(size=(2, n))[:, g]
    return table(*both_follow(rng, mean, effect, np.exp(log_sd)), g=g)


@given("C(f) + C(g)", truth={"x": "effect"})
def firms_and_years(n, rng, effect):
    f, g = rng.integers(50, size=n), rng.integers(20, size=n)
    mean = rng.normal(size=50)[f] + rng.normal(size=20)[g]
    return table(*both_follow(rng, mean, effect), f=f, g=g)


@given("C(f) + C(g)")
def spreads_by_firm(n, rng, effect):
    f, g = rng.integers(30, size=n), rng.integers(10, size=n)
    size = rng.lognormal(0, 0.8, 30)[f]
    return table(*both_follow(rng, size + 0.2 * g, effect, size), f=f, g=g)


@given("C(f) + C(g)")
def faint_interaction(n, rng, effect):
    """Each of 100 cells has an effect of its own, with half the noise's SD."""
    f, g = rng.integers(10, size=(2, n))
    return table(*both_follow(rng, rng.normal(0, 0.5, (10, 10))[f, g], effect), f=f, g=g)


@given("C(a) + C(b) + C(c) + C(d) + C(e) + C(f)")
def parity_of_three_flags(n, rng, effect):
    flags = dict(zip("abcdef", rng.integers(2, size=(6, n)), strict=True))
    parity = (flags["a"] + flags["c"] + flags["f"]) % 2
    return table(*both_follow(rng, 1.5 * parity, effect), **flags)


@given("z1 + C(g)")
def slopes_by_group(n, rng, effect):
    z, g = rng.normal(size=n), rng.integers(25, size=n)
    return table(*both_follow(rng, rng.normal(1, 0.6, 25)[g] * z, effect), z, g=g)


# Clusters.


@given("cluster(clinic)")
def trial_of_clinics(n, rng, effect):
    clinic = np.arange(n) % 16
    x = clinic % 2
    y = rng.normal(0, 0.4, 16)[clinic] + effect * x + rng.normal(size=n)
    return table(x, y, clinic=clinic)


@given("cluster(subject)")
def subjects_who_drift(n, rng, effect):
    """Each of eight visits is most like the next, which no random intercept describes."""
    alike = 0.8 ** np.abs(np.subtract.outer(range(8), range(8)))
    u, e = rng.multivariate_normal(np.zeros(8), alike, (2, n // 8)).reshape(2, -1)
    return table(u, effect * u + e, subject=np.arange(len(u)) // 8)
