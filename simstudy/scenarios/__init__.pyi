# Written by `make stubs`. Change the kinds, not this file.
# mypy: disable-error-code="overload-overlap"
# ruff: noqa

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack, overload
from numpy.typing import NDArray
from pandas import DataFrame
from simstudy.core.scenario import Scenario

__all__: list[str]
_T = TypeVar("_T")
_List: TypeAlias = Sequence[_T] | NDArray[Any]
_Sweep: TypeAlias = _T | _List[_T]
_Link: TypeAlias = Literal['linear', 'u_shaped', 'opposite_slopes', 'variance_only', 'threshold', 'saturating', 'sine'] | Callable[..., Any] | str

class _Settings1(TypedDict, total=False):
    name: str | None

class _Settings2(_Settings1, total=False):
    shares: float | _List[float] | None
    means: float | _List[float] | None
    group_sizes: Literal['fixed', 'random']
    noise: Literal['normal', 'heavy', 'skewed']
    outcome: Literal['continuous', 'binary', 'count', 'ordinal']
    levels: int
    treated: float
    covariates: int | None
    covariate_shape: Literal['linear', 'smooth', 'step', 'spread']
    factors: int | _List[int]
    dropout: float
    cluster_size: int | None
    clusters: int | None
    cluster_cv: float
    icc: float
    autocorrelation: float
    drift: float

class _Settings3(_Settings2, total=False):
    signals: int
    sd: float | None

class _Settings4(_Settings3, total=False):
    groups: int | _List[str] | None
    confounding: float
    signal_shape: Literal['normal', 'heavy', 'skewed', 'binary']
    signal_icc: float

class _Sweeps2(_Settings1, total=False):
    shares: _Sweep[float | _List[float] | None]
    means: _Sweep[float | _List[float] | None]
    group_sizes: _Sweep[Literal['fixed', 'random']]
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']]
    outcome: _Sweep[Literal['continuous', 'binary', 'count', 'ordinal']]
    levels: _Sweep[int]
    treated: _Sweep[float]
    covariates: _Sweep[int | None]
    covariate_shape: _Sweep[Literal['linear', 'smooth', 'step', 'spread']]
    factors: _Sweep[int | _List[int]]
    dropout: _Sweep[float]
    cluster_size: _Sweep[int | None]
    clusters: _Sweep[int | None]
    cluster_cv: _Sweep[float]
    icc: _Sweep[float]
    autocorrelation: _Sweep[float]
    drift: _Sweep[float]

class _Sweeps3(_Sweeps2, total=False):
    signals: _Sweep[int]
    sd: _Sweep[float | None]

class _Sweeps4(_Sweeps3, total=False):
    groups: _Sweep[int | _List[str] | None]
    confounding: _Sweep[float]
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed', 'binary']]
    signal_icc: _Sweep[float]

@overload
def correlated(effect: float = 0.09, correlation: float = 0.8,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def correlated(effect: _Sweep[float] = 0.09, correlation: _Sweep[float] = 0.8,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def custom_link(link: _Link, effect: float = 0.09, linked: int = 1,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def custom_link(link: _Sweep[_Link], effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def interaction(effect: float = 0.09, **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def interaction(effect: _Sweep[float] = 0.09, **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def linear(effect: float = 0.09, linked: int = 1, **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def linear(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def many_groups(effect: float = 0.09, linked: int = 1, groups: int | _List[str] = 40, *,
    confounding: float = 1.0,
    signal_shape: Literal['normal', 'heavy', 'skewed', 'binary'] = 'normal',
    signal_icc: float = 0.0, **settings: Unpack[_Settings3]) -> Scenario: ...
@overload
def many_groups(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    groups: _Sweep[int | _List[str]] = 40, *, confounding: _Sweep[float] = 1.0,
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed', 'binary']] = 'normal',
    signal_icc: _Sweep[float] = 0.0, **settings: Unpack[_Sweeps3]) -> list[Scenario]: ...

@overload
def nonlinear_confounders(effect: float = 0.0, dimension: int = 2, omitted: int = 0,
    link: _Link = 'linear', **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def nonlinear_confounders(effect: _Sweep[float] = 0.0, dimension: _Sweep[int] = 2,
    omitted: _Sweep[int] = 0, link: _Sweep[_Link] = 'linear',
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def normal_confounders(effect: float = 0.0, dimension: int = 2, omitted: int = 0,
    link: _Link = 'linear', **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def normal_confounders(effect: _Sweep[float] = 0.0, dimension: _Sweep[int] = 2,
    omitted: _Sweep[int] = 0, link: _Sweep[_Link] = 'linear',
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def null(effect: float = 0.0, **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def null(effect: _Sweep[float] = 0.0, **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def numeric_z(effect: float = 0.0, link: _Link = 'linear',
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def numeric_z(effect: _Sweep[float] = 0.0, link: _Sweep[_Link] = 'linear',
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def opposite_slopes(effect: float = 0.09, linked: int = 1,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def opposite_slopes(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def outliers(effect: float = 0.09, share: float = 0.01, size: float = 10.0,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def outliers(effect: _Sweep[float] = 0.09, share: _Sweep[float] = 0.01, size: _Sweep[float] = 10.0,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def pilot(table: str | PathLike[str] | DataFrame, formula: str, link: _Link = 'linear',
    effect: float | None = None, signal: str | None = None, signals: str | _List[str] | None = None,
    at: float = 1.0, steepness: float = 2.0,
    noise: Literal['normal', 'heavy', 'skewed'] | None = None, dropout: float = 0.0,
    dependence: Literal['auto', 'declared'] = 'auto',
    outcome: Literal['continuous', 'binary', 'count', 'ordinal'] | None = None,
    missing: int | float | str | _List[int | float | str] | None = None,
    encoding: str | None = None, **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def pilot(table: str | PathLike[str] | DataFrame, formula: _Sweep[str],
    link: _Sweep[_Link] = 'linear', effect: _Sweep[float | None] = None,
    signal: _Sweep[str | None] = None, signals: _Sweep[str | _List[str] | None] = None,
    at: _Sweep[float] = 1.0, steepness: _Sweep[float] = 2.0,
    noise: _Sweep[Literal['normal', 'heavy', 'skewed'] | None] = None, dropout: _Sweep[float] = 0.0,
    dependence: _Sweep[Literal['auto', 'declared']] = 'auto',
    outcome: _Sweep[Literal['continuous', 'binary', 'count', 'ordinal'] | None] = None,
    missing: _Sweep[int | float | str | _List[int | float | str] | None] = None,
    encoding: _Sweep[str | None] = None, **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def saturating(effect: float = 0.09, linked: int = 1, steepness: float = 2.0,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def saturating(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    steepness: _Sweep[float] = 2.0, **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def sine(effect: float = 0.7, **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def sine(effect: _Sweep[float] = 0.7, **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def suppressor(effect: float = 0.09, correlation: float = 0.7,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def suppressor(effect: _Sweep[float] = 0.09, correlation: _Sweep[float] = 0.7,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def three_classes(effect: float = 0.0, dimension: int = 2, omitted: int = 0, link: _Link = 'linear',
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def three_classes(effect: _Sweep[float] = 0.0, dimension: _Sweep[int] = 2, omitted: _Sweep[int] = 0,
    link: _Sweep[_Link] = 'linear', **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def threshold(effect: float = 0.09, linked: int = 1, at: float = 1.0,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def threshold(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1, at: _Sweep[float] = 1.0,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def tied_signals(effect: float = 0.09, **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def tied_signals(effect: _Sweep[float] = 0.09, **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def trial(difference: float | None = None, cohens_d: float | None = None,
    odds_ratio: float | None = None, risk_ratio: float | None = None, baseline: float | None = None,
    sd: float | None = None, r2: float = 0.0, assigned: Literal['cluster', 'row'] | None = None, *,
    groups: int | _List[str] | None = None, **settings: Unpack[_Settings2]) -> Scenario: ...
@overload
def trial(difference: _Sweep[float | None] = None, cohens_d: _Sweep[float | None] = None,
    odds_ratio: _Sweep[float | None] = None, risk_ratio: _Sweep[float | None] = None,
    baseline: _Sweep[float | None] = None, sd: _Sweep[float | None] = None, r2: _Sweep[float] = 0.0,
    assigned: _Sweep[Literal['cluster', 'row'] | None] = None, *,
    groups: _Sweep[int | _List[str] | None] = None,
    **settings: Unpack[_Sweeps2]) -> list[Scenario]: ...

@overload
def u_shaped(effect: float = 0.09, linked: int = 1, **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def u_shaped(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def unequal_spreads(effect: float = 0.09, ratio: float = 3.0,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def unequal_spreads(effect: _Sweep[float] = 0.09, ratio: _Sweep[float] = 3.0,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def variance_only(effect: float = 0.09, linked: int = 1,
    **settings: Unpack[_Settings4]) -> Scenario: ...
@overload
def variance_only(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    **settings: Unpack[_Sweeps4]) -> list[Scenario]: ...

@overload
def plugin(function: Callable[..., Any] | str, /, *,
    linked: str | _List[str] = ...,
    **keys: str | float | Mapping[str, object] | Callable[..., object] | None) -> Scenario: ...
@overload
def plugin(function: Callable[..., Any] | str, /, **keys: object) -> Scenario | list[Scenario]: ...
