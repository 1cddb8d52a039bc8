"""Designs from the literature, and tables on which tests are known to go wrong."""

import numpy as np
from stress_parts import both_follow, coin, given, numbered, table

# Rare events and skew.


@given()
def flag_and_event(n, rng, effect, flag, event):
    """`effect` is the risk of the flagged less that of the others."""
    x = coin(rng, flag, n)
    return table(x, coin(rng, event + effect * x))


@given()
def skewed_signal_and_event(n, rng, effect):
    u = rng.normal(size=n)
    return table(np.exp(1.5 * u), coin(rng, 0.03 * np.exp(effect * u)))


@given()
def flag_and_skewed_outcome(n, rng, effect):
    x = coin(rng, 0.05, n)
    return table(x, np.exp(1.2 * rng.normal(size=n) + effect * x))


@given("C(g)")
def two_coins(n, rng, effect, chance):
    g = np.arange(n) % 3
    chance = chance * (0.6 + 0.4 * g)
    x = coin(rng, chance)
    return table(x, coin(rng, chance + effect * x), g=g)


# Signal and outcome share a function of Z, plus unit noise.


@given("z1")
def cut_off(n, rng, effect):
    z = rng.normal(size=n)
    return table(*both_follow(rng, 2 * (z > 0), effect), z)


@given("z1")
def fast_sine(n, rng, effect):
    z = rng.normal(size=n)
    return table(*both_follow(rng, 2 * np.sin(3 * z), effect), z)


@given("z1 + z2")
def sine_of_product(n, rng, effect):
    z = rng.normal(size=(2, n))
    return table(*both_follow(rng, 2 * np.sin(z[0] * z[1]), effect), z)


@given(numbered(5))
def triple_product(n, rng, effect):
    z = rng.normal(size=(5, n))
    return table(*both_follow(rng, z[0] * z[1] * z[2], effect), z)


@given("z1 + z2")
def product_of_logs(n, rng, effect):
    logs = rng.normal(size=(2, n))
    return table(*both_follow(rng, 2 * logs[0] * logs[1], effect), np.exp(logs))


@given(numbered(10))
def ten_sines(n, rng, effect):
    z = rng.normal(size=(10, n))
    return table(*both_follow(rng, np.sin(2 * z).sum(axis=0), effect), z)


@given(numbered(10))
def tanh_of_ten(n, rng, effect):
    """Any two covariates have a correlation of 0.5."""
    z = (rng.normal(size=(10, n)) + rng.normal(size=n)) / np.sqrt(2)
    return table(*both_follow(rng, 2 * np.tanh(z.sum(axis=0) / 3), effect), z)


@given("z1 + C(g)")
def curves_in_twenty_groups(n, rng, effect):
    z, g = rng.normal(size=n), rng.integers(20, size=n)
    return table(*both_follow(rng, 2 * np.sin(2 * z + g), effect), z, g=g)


@given("z1 + z2 + C(g)")
def curves_in_three_groups(n, rng, effect):
    z, g = rng.normal(size=(2, n)), rng.integers(3, size=n)
    mean = np.choose(g, [2 * np.sin(2 * z[0]), z[0] * z[1], z[1] ** 2])
    return table(*both_follow(rng, mean, effect), z, g=g)


@given("C(f) + C(g)")
def crossed_factors(n, rng, effect):
    """Neither factor has a main effect."""
    f, g = rng.integers(4, size=n), rng.integers(6, size=n)
    return table(*both_follow(rng, (-1.0) ** (f + g), effect), f=f, g=g)


# Shah and Peters (2020), and the post-nonlinear model.


def _damped_sine(z, a):
    return np.exp(-(z**2) / 2) * np.sin(a * z)


@given("z1")
def shah_peters(n, rng, effect, a):
    z = rng.normal(size=n)
    return table(*both_follow(rng, _damped_sine(z, a), effect, sd=0.3), z)


@given("z1")
def shah_peters_spreads(n, rng, effect):
    z, u, e = rng.normal(size=(3, n))
    return table(_damped_sine(z, 2) * u, _damped_sine(z, 2) * (effect * u + e), z)


DISTORTIONS = {
    "square": np.square,
    "cube": lambda v: v**3,
    "tanh": np.tanh,
    "peak": lambda v: np.exp(-np.abs(v)),
}


def _post_nonlinear(count):
    @given(numbered(count))
    def post_nonlinear(n, rng, effect, g):
        """Both are g(mean of Z + noise). `effect` is the SD of a hidden cause that they share."""
        z = rng.normal(size=(count, n))
        both = z.mean(axis=0) + effect * rng.normal(size=n) + rng.normal(size=(2, n))
        return table(*DISTORTIONS[g](both), z)

    return post_nonlinear


post_nonlinear_1, post_nonlinear_3, post_nonlinear_10 = map(_post_nonlinear, (1, 3, 10))

# Trials, in which least squares is the test to match.


@given("C(clinic) + C(sex) + C(stage)", truth={"x": "effect"})
def trial_in_clinics(n, rng, effect):
    clinic, sex, stage = rng.integers([[20], [2], [4]], size=(3, n))
    x = rng.permutation(n) % 2
    y = rng.normal(0, 0.5, 20)[clinic] + 0.3 * sex + 0.4 * stage + effect * x + rng.normal(size=n)
    return table(x, y, clinic=clinic, sex=sex, stage=stage)


@given(numbered(3), truth={"x": "effect"})
def trial_with_covariates(n, rng, effect):
    z, x = rng.normal(size=(3, n)), rng.permutation(n) % 2
    return table(x, 0.5 * z.sum(axis=0) + effect * x + rng.normal(size=n), z)
