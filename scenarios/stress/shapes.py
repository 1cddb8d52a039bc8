"""Links that are not straight. Z acts simply here, so that every test has its chance."""

import numpy as np
from scipy.special import expit
from stress_parts import coin, given, table

# Functions of the signal's own noise u, for the `link` of a built-in scenario.


def wave(u):
    return np.sin(3 * u + 1)


def hinge(u):
    return np.maximum(u - 0.5, 0)


def bump(u):
    return np.exp(-4 * u**2)


# Each takes the effect, the signal's noise u, the outcome's noise e, and Z.
LINKS = {
    "slope changes sign": lambda b, u, e, z: b * u * z + e,
    "slope waves": lambda b, u, e, z: b * u * np.sin(2 * z) + e,
    "slope in one tail": lambda b, u, e, z: b * u * (z > 1) + e,
    "wave moves": lambda b, u, e, z: b * np.sin(1.5 * u + 1.5 * z) + e,
    "spread changes sign": lambda b, u, e, z: np.exp(b * u * np.tanh(2 * z)) * e,
    "curve in the signal itself": lambda b, u, e, z: b * np.cos(2 * (z + u)) + e,
}


@given("z1")
def along_z(n, rng, effect, link):
    z, u, e = rng.normal(size=(3, n))
    return table(z + u, z + LINKS[link](effect, u, e, z), z)


@given("C(g)")
def wave_by_group(n, rng, effect):
    g, (u, e) = rng.integers(3, size=n), rng.normal(size=(2, n))
    return table(g + u, g + effect * np.sin(1.5 * u + 2 * g) + e, g=g)


@given()
def arch(n, rng, effect):
    u, e = rng.normal(size=(2, n))
    return table(u, effect * np.cos(1.5 * u) + e)


@given("z1")
def arch_in_a_risk(n, rng, effect):
    z, u = rng.normal(size=(2, n))
    return table(0.5 * z + u, coin(rng, expit(z + effect * np.cos(1.5 * u))), z)


@given("z1")
def drug_helps_some_and_harms_others(n, rng, effect):
    z, x = rng.normal(size=n), coin(rng, 0.5, n)
    return table(x, z + effect * (x - 0.5) * z + rng.normal(size=n), z)


@given("z1")
def hidden_scale(n, rng, effect):
    """Both spreads follow something that is not in the table."""
    z, hidden, u, e = rng.normal(size=(4, n))
    return table(z + np.exp(effect * hidden) * u, z + np.exp(effect * hidden) * e, z)
