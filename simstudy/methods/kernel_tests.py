"""causal-learn's kernel tests, with its own defaults."""

from functools import partial

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL, Untestable, each_signal
from simstudy.core.data import Data, Layout
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.streams import Rng
from simstudy.support.errors import InputError
from simstudy.support.extras import require_extra
from simstudy.usercode.global_streams import global_streams_kept, point_global_streams_at

_MOST_KCI_ROWS = 5000


@method_factory
def kci() -> Method:
    """The kernel conditional independence test, by causal-learn: the extra `causal-learn`.

    Its null is that the signal is independent of the outcome given Z. Its time grows with the cube
    of n, so it takes at most 5,000 rows. A categorical condition becomes indicator columns. Its
    level is approximate; the study `stress` shows where it is not kept.

    Zhang, Peters, Janzing and Schölkopf (2011), Uncertainty in Artificial Intelligence 27.

    Returns
    -------
    Method
        Gives a p-value for each signal.

    Examples
    --------
    >>> from simstudy import methods
    >>> methods.kci(max_n=400).null.aspect
    'distribution'
    """
    test = each_signal(partial(_pvalue, "kci"))
    return Method(test, check=_check_kci, cost=30_000, role="approximate")


@method_factory
def rcit() -> Method:
    """The randomised approximation to `kci`, by causal-learn: the extra `causal-learn`.

    Its null is that the signal is independent of the outcome given Z. It replaces the kernels by
    random features, drawn from the seed, so its time grows only in step with n. It rejects too
    often on few rows; the study `stress` shows where.

    Strobl, Zhang and Visweswaran (2019), Journal of Causal Inference 7(1).

    Returns
    -------
    Method
        Gives a p-value for each signal.

    Examples
    --------
    >>> from simstudy import methods
    >>> methods.rcit().null.aspect
    'distribution'
    """
    test = each_signal(partial(_pvalue, "rcit"))
    return Method(test, check=_check_installed, cost=4000, role="approximate")


def _check_installed(layout: Layout, n: int) -> None:
    require_extra("causal-learn", "it needs", module="causallearn")


def _check_kci(layout: Layout, n: int) -> None:
    _check_installed(layout, n)
    if n > _MOST_KCI_ROWS:
        raise InputError(
            f"its time grows with the cube of n, so it takes at most {_MOST_KCI_ROWS:,} rows, "
            f"and here are {n:,}. Use rcit."
        )


def _pvalue(test: str, data: Data, signal: int, rng: Rng, context: Context) -> float:
    from causallearn.utils.cit import CIT

    for values, fault in ((data.y, CONSTANT_OUTCOME), (data.x[signal], CONSTANT_SIGNAL)):
        if len(np.unique(np.column_stack([data.groups, values]), axis=0)) == data.groups.max() + 1:
            raise Untestable(fault)
    levels = (data.z[i, :, None] == np.unique(data.z[i]) for i in data.layout.categorical_z)
    z = np.column_stack([data.continuous.T, *levels])
    table = np.column_stack([data.x[signal], data.y, z[:, np.ptp(z, axis=0) > 0]])
    with global_streams_kept():
        point_global_streams_at(rng)  # causal-learn draws from numpy's global generator
        pvalue = CIT(table, test)(0, 1, range(2, table.shape[1]))
    return float(np.clip(pvalue, 0, 1))  # RCIT's approximation can stray past either end
