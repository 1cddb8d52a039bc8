"""Lend a method to causal-learn's searches for a graph."""

from collections.abc import Callable, Iterable
from typing import Any
from warnings import warn

import numpy as np
from numpy.typing import ArrayLike

from simstudy.analysis.running import MethodFinding
from simstudy.analysis.single import find, one_method
from simstudy.analysis.variables import variables
from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.method import Method
from simstudy.core.rates import simes
from simstudy.methods.covariance import TOO_FEW_ROWS
from simstudy.support.errors import InputError
from simstudy.support.extras import require_extra

# A variable that the conditions settle can say nothing more about another.
_NO_EVIDENCE = (CONSTANT_OUTCOME, CONSTANT_SIGNAL, TOO_FEW_ROWS)


def register_with_causal_learn(
    method: Method | str | Callable[..., object] = "auto",
    name: str = "simstudy",
    cluster: ArrayLike | None = None,
    time: ArrayLike | None = None,
    seed: int = 1,
) -> str:
    """Make `simstudy.test` an independence test that causal-learn's PC and FCI can use.

    Each pair of variables is tested both ways round, and Simes's rule joins the two p-values, so
    the order of the columns does not matter. It needs the extra `causal-learn`.

    Parameters
    ----------
    method : Method, str or callable
        A record from `simstudy.methods`, a SPEC such as "gcm", or your own function.
    name : str
        What causal-learn is to call it. A later call with the same name replaces it.
    cluster, time : array, list or Series, optional
        Each row's cluster or time, where the rows that will be searched depend on each other.
    seed : int
        Fixes the method's splits and shuffles.

    Returns
    -------
    str
        The name, to give as `indep_test` to `pc` or as `independence_test_method` to `fci`.

    Examples
    --------
    >>> import numpy as np
    >>> import simstudy
    >>> from causallearn.utils.cit import CIT
    >>> x, noise = np.random.default_rng(1).normal(size=(2, 200))
    >>> name = simstudy.register_with_causal_learn()
    >>> CIT(np.column_stack([x, x**2 + noise]), name)(0, 1) < 0.001
    True
    """
    require_extra("causal-learn", "Causal discovery needs", "causallearn")
    from causallearn.utils.cit import CIT_Base, register_ci_test

    chosen = one_method(method)
    if chosen.smallest_pvalue is None:
        raise InputError(f"Method {chosen.name!r} gives no p-value. Use another, such as auto.")

    def one_way(x: Any, y: Any, z: Any) -> float:
        return _pvalue(find(chosen, variables(x, y, z, cluster, time), seed)[0])

    class SimstudyTest(CIT_Base):
        def __init__(self, data: Any, **options: Any) -> None:
            super().__init__(data, **options)
            self.check_cache_method_consistent(name, f"{chosen.spec}, seed {seed}")

        def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
            [a], [b], given, key = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
            if key not in self.pvalue_cache:
                first, second, z = self.data[:, a], self.data[:, b], self.data[:, given]
                try:
                    both_ways = np.array([one_way(first, second, z), one_way(second, first, z)])
                except InputError as error:
                    raise InputError(
                        f"Columns {a} and {b} cannot be tested as x and y, with columns {given} "
                        f"as z (counting from 0). {error}"
                    ) from None
                self.pvalue_cache[key] = float(simes(both_ways))
            return self.pvalue_cache[key]

        def __reduce__(self) -> tuple[Any, ...]:
            """A search's result holds its test, and is often saved or sent between processes."""
            return _registered_again, (self.data, chosen, name, cluster, time, seed), vars(self)

    register_ci_test(name, SimstudyTest)
    return name


def _registered_again(data: Any, *arguments: Any) -> Any:
    from causallearn.utils.cit import CIT

    return CIT(data, register_with_causal_learn(*arguments))


def _pvalue(finding: MethodFinding) -> float:
    """One set of conditions that cannot be allowed for should not end a long search."""
    if not finding.error or finding.error in _NO_EVIDENCE:
        return 1.0 if finding.error else finding.pvalue
    if finding.method.is_plugin:
        raise InputError(finding.failure)
    warn(f"{finding.failure} That test removes no edge.", stacklevel=2)
    return 0.0
