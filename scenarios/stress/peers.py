"""Least squares, as a plug-in."""

import numpy as np
from scipy import linalg, special

import simstudy


@simstudy.declare(name="least squares", null="average_covariance", estimand=None)
def least_squares(x, y, z, rng):
    """The usual t-test of the signal, with Z additive and errors of equal variance."""
    design = np.column_stack([np.ones(len(y)), _as_numbers(z)])
    both = np.column_stack([x, y])
    slopes, _, rank, _ = linalg.lstsq(design, both, cond=1e-10, lapack_driver="gelsy")
    x, y = (both - design @ slopes).T
    df = len(y) - rank - 1
    explained = (x @ y) ** 2 / ((x @ x) * (y @ y))
    return special.fdtrc(1, df, df * explained / (1 - explained))


def _as_numbers(z):
    """Each factor becomes a column for every level but its first."""
    columns = [np.empty((len(z), 0))]
    for _, column in z.items():
        if column.dtype == "category":
            codes = column.cat.codes.to_numpy()
            columns.append(codes[:, None] == np.unique(codes)[1:])
        else:
            columns.append(column.to_numpy())
    return np.column_stack(columns)
