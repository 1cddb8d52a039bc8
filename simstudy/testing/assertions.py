"""One-line assertions about a method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from simstudy.core.settings import Share, checked
from simstudy.study.given import Methods, Scenarios
from simstudy.testing.examining import USUAL_POWER, examine
from simstudy.testing.findings import Report
from simstudy.testing.options import DataKind, RowKind

if TYPE_CHECKING:
    from distributed import Client

__tracebackhide__ = True  # pytest then shows a failure at the user's own line


def assert_calibrated(
    method: Methods,
    scenario: Scenarios | None = None,
    n: int | Sequence[int] | None = None,
    *,
    data: DataKind = "all",
    rows: RowKind = "independent",
    alpha: float = 0.05,
    levels: float | Sequence[float] | None = None,
    false_alarm: float = 0.001,
    miss: float = 0.001,
    tolerance: float | None = None,
    gap: float | None = None,
    max_replicates: int | None = None,
    seed: int = 1,
    workers: int | None = None,
    client: "Client | str | None" = None,
    timeout: float | None = None,
    progress: bool = False,
) -> Report:
    """Assert that a method rejects true nulls no more often than its level allows.

    At 0.05, a test of size up to 6% is good and one of 10% or more is clearly bad. A test that
    never rejects is calibrated, so use `check_method` or `assert_power` too.

    Parameters
    ----------
    method : Method, str, callable or a list of them
        A record from `simstudy.methods`, a SPEC, or a function of `x`, `y` and `z`.
    scenario : Scenario, str, callable or a list of them, optional
        By default, a battery of confounded nulls, among them several Z, curved confounding and
        rare events. A link is taken out where no null holds.
    n : int or list of int, optional
        The sample sizes; 400 by default, and the battery has its own.
    data : {"all", "continuous", "discrete", "groups"}
        The data that the method is meant for, where no scenario is given: signal, outcome and Z
        all continuous; all three in categories; or Z in categories, whatever the others are.
    rows : {"independent", "clusters", "time", "dependent"}
        Which battery is used where no scenario is given; "dependent" is clusters and time alike.
    alpha : float
        The level of tests, and one minus that of intervals.
    levels : float or list of float, optional
        The levels at which size is judged; by default `alpha`, a fifth of it and twice it.
    false_alarm, miss : float
        The most chance that a good method fails, and that a clearly bad one passes.
    tolerance, gap : float, optional
        How far off a good rate may be, and how much further is clearly bad.
    max_replicates : int, optional
        The budget of each cell; by default the method's `replicates`, or 20,000.
    seed : int
        The verdict depends on this alone, however the work is split.
    workers : int, optional
        A number of local processes. By default everything runs in this one.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address, in place of `workers`.
    timeout : float, optional
        The most seconds for one test.
    progress : bool
        Whether to show progress.

    Returns
    -------
    Report
        Every finding, if all passed.

    Raises
    ------
    CheckFailed
        If one did not. It is an `AssertionError`.

    Examples
    --------
    >>> from simstudy.testing import assert_calibrated
    >>> assert_calibrated("gcm", "null(signals=1)", n=50).verdict
    'pass'
    """
    return examine("size", locals()).raise_unless_passed()


def assert_valid_pvalues(
    method: Methods,
    scenario: Scenarios | None = None,
    n: int | Sequence[int] | None = None,
    *,
    data: DataKind = "all",
    rows: RowKind = "independent",
    alpha: float = 0.05,
    levels: float | Sequence[float] = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5),
    false_alarm: float = 0.001,
    miss: float = 0.001,
    tolerance: float | None = None,
    gap: float | None = None,
    max_replicates: int | None = None,
    seed: int = 1,
    workers: int | None = None,
    client: "Client | str | None" = None,
    timeout: float | None = None,
    progress: bool = False,
) -> Report:
    """Assert that a method is calibrated at seven levels, from 0.005 to 0.5.

    Parameters
    ----------
    method : Method, str, callable or a list of them
        A record from `simstudy.methods`, a SPEC, or a function of `x`, `y` and `z`.
    scenario : Scenario, str, callable or a list of them, optional
        By default, a battery of confounded nulls, among them several Z, curved confounding and
        rare events. A link is taken out where no null holds.
    n : int or list of int, optional
        The sample sizes; 400 by default, and the battery has its own.
    data : {"all", "continuous", "discrete", "groups"}
        The data that the method is meant for, where no scenario is given: signal, outcome and Z
        all continuous; all three in categories; or Z in categories, whatever the others are.
    rows : {"independent", "clusters", "time", "dependent"}
        Which battery is used where no scenario is given; "dependent" is clusters and time alike.
    alpha : float
        The level of tests, and one minus that of intervals.
    levels : float or list of float
        The levels at which size is judged.
    false_alarm, miss : float
        The most chance that a good method fails, and that a clearly bad one passes.
    tolerance, gap : float, optional
        How far off a good rate may be, and how much further is clearly bad.
    max_replicates : int, optional
        The budget of each cell; by default the method's `replicates`, or 20,000.
    seed : int
        The verdict depends on this alone, however the work is split.
    workers : int, optional
        A number of local processes. By default everything runs in this one.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address, in place of `workers`.
    timeout : float, optional
        The most seconds for one test.
    progress : bool
        Whether to show progress.

    Returns
    -------
    Report
        Every finding, if all passed.

    Raises
    ------
    CheckFailed
        If one did not. It is an `AssertionError`.

    Examples
    --------
    >>> from simstudy.testing import assert_valid_pvalues
    >>> len(assert_valid_pvalues("gcm", "null(signals=1)", n=100).findings)
    7
    """
    return examine("size", locals()).raise_unless_passed()


def assert_power(
    method: Methods,
    scenario: Scenarios | None = None,
    n: int | Sequence[int] | None = None,
    at_least: float = USUAL_POWER,
    *,
    alpha: float = 0.05,
    false_alarm: float = 0.001,
    miss: float = 0.001,
    tolerance: float | None = None,
    gap: float | None = None,
    max_replicates: int | None = None,
    seed: int = 1,
    workers: int | None = None,
    client: "Client | str | None" = None,
    timeout: float | None = None,
    progress: bool = False,
) -> Report:
    """Assert that a method finds each linked signal often enough.

    Parameters
    ----------
    method : Method, str, callable or a list of them
        A record from `simstudy.methods`, a SPEC, or a function of `x`, `y` and `z`.
    scenario : Scenario, str, callable or a list of them
        Data with a link. One must be given.
    n : int or list of int, optional
        The sample sizes; 400 by default.
    at_least : float
        The power that is needed.
    alpha : float
        The level of tests, and one minus that of intervals.
    false_alarm, miss : float
        The most chance that a good method fails, and that a clearly bad one passes.
    tolerance, gap : float, optional
        How far off a good rate may be, and how much further is clearly bad.
    max_replicates : int, optional
        The budget of each cell; by default the method's `replicates`, or 20,000.
    seed : int
        The verdict depends on this alone, however the work is split.
    workers : int, optional
        A number of local processes. By default everything runs in this one.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address, in place of `workers`.
    timeout : float, optional
        The most seconds for one test.
    progress : bool
        Whether to show progress.

    Returns
    -------
    Report
        Every finding, if all passed.

    Raises
    ------
    CheckFailed
        If one did not. It is an `AssertionError`.

    Examples
    --------
    >>> from simstudy.testing import assert_power
    >>> assert_power("gcm", "linear(effect=0.2, signals=1)", n=150, at_least=0.8).verdict
    'pass'
    """
    return examine("power", locals()).raise_unless_passed()


def assert_coverage(
    method: Methods,
    scenario: Scenarios | None = None,
    n: int | Sequence[int] | None = None,
    level: float | None = None,
    *,
    data: DataKind = "all",
    rows: RowKind = "independent",
    at_least: float | None = None,
    alpha: float = 0.05,
    false_alarm: float = 0.001,
    miss: float = 0.001,
    tolerance: float | None = None,
    gap: float | None = None,
    max_replicates: int | None = None,
    seed: int = 1,
    workers: int | None = None,
    client: "Client | str | None" = None,
    timeout: float | None = None,
    progress: bool = False,
) -> Report:
    """Assert that a method's intervals cover the true value often enough, or more.

    Parameters
    ----------
    method : Method, str, callable or a list of them
        A record from `simstudy.methods`, a SPEC, or a function of `x`, `y` and `z`.
    scenario : Scenario, str, callable or a list of them, optional
        It must know the true value. By default, a battery of nulls and one link.
    n : int or list of int, optional
        The sample sizes; 400 by default, and the battery has its own.
    level : float, optional
        The intervals' level; by default one minus `alpha`.
    data : {"all", "continuous", "discrete", "groups"}
        The data that the method is meant for, where no scenario is given: signal, outcome and Z
        all continuous; all three in categories; or Z in categories, whatever the others are.
    rows : {"independent", "clusters", "time", "dependent"}
        Which battery is used where no scenario is given; "dependent" is clusters and time alike.
    at_least : float, optional
        The coverage that is needed, if not that level less the tolerance.
    alpha : float
        The level of tests, and one minus that of intervals.
    false_alarm, miss : float
        The most chance that a good method fails, and that a clearly bad one passes.
    tolerance, gap : float, optional
        How far off a good rate may be, and how much further is clearly bad.
    max_replicates : int, optional
        The budget of each cell; by default the method's `replicates`, or 20,000.
    seed : int
        The verdict depends on this alone, however the work is split.
    workers : int, optional
        A number of local processes. By default everything runs in this one.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address, in place of `workers`.
    timeout : float, optional
        The most seconds for one test.
    progress : bool
        Whether to show progress.

    Returns
    -------
    Report
        Every finding, if all passed.

    Raises
    ------
    CheckFailed
        If one did not. It is an `AssertionError`.

    Examples
    --------
    >>> from simstudy.testing import assert_coverage
    >>> assert_coverage("gcm", "linear(signals=1)", n=100, level=0.9).verdict
    'pass'
    """
    if level is not None:
        alpha = round(1 - checked("level", level, Share), 12)
    return examine("coverage", locals()).raise_unless_passed()


def check_method(
    method: Methods,
    scenario: Scenarios | None = None,
    n: int | Sequence[int] | None = None,
    *,
    data: DataKind = "all",
    alpha: float = 0.05,
    false_alarm: float = 0.001,
    miss: float = 0.001,
    tolerance: float | None = None,
    gap: float | None = None,
    max_replicates: int | None = None,
    seed: int = 1,
    workers: int | None = None,
    client: "Client | str | None" = None,
    timeout: float | None = None,
    progress: bool = False,
) -> Report:
    """Assert the contract that every method keeps, whatever its size.

    The same seed gives the same result; units, row order and group labels do not matter; inputs
    are not changed; and a strong link is found. It runs on a few data sets, in this process.

    Parameters
    ----------
    method : Method, str, callable or a list of them
        A record from `simstudy.methods`, a SPEC, or a function of `x`, `y` and `z`.
    scenario : Scenario, str, callable or a list of them, optional
        By default, groups and a continuous Z are tried. Its link must be strong; if it has none,
        one is planted in its data.
    n : int or list of int, optional
        The sample sizes; 400 by default with a scenario, and 150 without.
    data : {"all", "continuous", "discrete", "groups"}
        The data that the method is meant for, where no scenario is given: signal, outcome and Z
        all continuous; all three in categories; or Z in categories, whatever the others are.
    alpha : float
        The level at which the strong link must be found.
    false_alarm : float
        The most chance that a sound random method is taken to drift.
    seed : int
        The seed of all random draws.
    miss, tolerance, gap, max_replicates, workers, client, timeout, progress
        They play no part here, and are taken so that one set of keywords serves every assertion.

    Returns
    -------
    Report
        Every finding, if all passed.

    Raises
    ------
    CheckFailed
        If one did not. It is an `AssertionError`.

    Examples
    --------
    >>> from simstudy.testing import check_method
    >>> check_method("gcm").verdict
    'pass'
    """
    return examine("contract", locals()).raise_unless_passed()
