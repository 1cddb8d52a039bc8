"""What the designs of the study `stress` are made of.

A design draws a signal `x`, an outcome `y` and what they are conditioned on. At `effect = 0` the
two are independent given Z, by construction.
"""

import numpy as np
import pandas as pd

import simstudy


def given(conditions="1", **declared):
    """Declare a design with this right-hand side. It is a null unless it is given an effect."""
    return simstudy.declare(formula=f"y ~ x | {conditions}", linked="x", effect=0.0, **declared)


def numbered(count):
    return " + ".join(f"z{i + 1}" for i in range(count))


def table(x, y, z=(), **factors):
    """`z` is one covariate, or has a row for each. They become z1, z2 and so on."""
    covariates = {f"z{i + 1}": row for i, row in enumerate(np.reshape(z, (-1, len(y))))}
    return pd.DataFrame({"y": 1.0 * y, "x": 1.0 * x, **covariates, **factors})


def coin(rng, chance, n=None):
    return rng.random(n or len(chance)) < chance


def both_follow(rng, mean, effect=0.0, sd=1.0):
    """A signal and an outcome with the same mean and SD given Z: the hardest case for a test."""
    u, e = rng.normal(size=(2, len(mean)))
    return mean + sd * u, mean + effect * u + sd * e
