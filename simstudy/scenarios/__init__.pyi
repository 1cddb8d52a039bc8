# Written by `make stubs`. Change the kinds, not this file.
# mypy: disable-error-code="overload-overlap"
# ruff: noqa

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, Unpack, overload
from numpy.typing import NDArray
from pandas import DataFrame
from simstudy.core.scenario import Scenario
from simstudy.scenarios.plugins import plugin as plugin

__all__: list[str]
_T = TypeVar("_T")
_List: TypeAlias = Sequence[_T] | NDArray[Any]
_Sweep: TypeAlias = _T | _List[_T]

class _Settings1(TypedDict, total=False):
    name: str | None

@overload
def correlated(effect: float = 0.09, correlation: float = 0.8, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def correlated(effect: _Sweep[float] = 0.09, correlation: _Sweep[float] = 0.8,
    signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def custom_link(link: Callable[..., Any] | str, effect: float = 0.09, linked: int = 1,
    signals: int = 12, sd: float = 0.6, groups: int | _List[str] | None = None,
    shares: _List[float] | None = None, means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def custom_link(link: _Sweep[Callable[..., Any] | str], effect: _Sweep[float] = 0.09,
    linked: _Sweep[int] = 1, signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def interaction(effect: float = 0.09, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def interaction(effect: _Sweep[float] = 0.09, signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def linear(effect: float = 0.09, linked: int = 1, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def linear(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1, signals: _Sweep[int] = 12,
    sd: _Sweep[float] = 0.6, groups: _Sweep[int | _List[str] | None] = None,
    shares: _Sweep[_List[float] | None] = None, means: _Sweep[_List[float] | None] = None,
    confounding: _Sweep[float] = 1.0, group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def many_groups(effect: float = 0.09, linked: int = 1, groups: int | _List[str] = 40,
    signals: int = 12, sd: float = 0.6, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def many_groups(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    groups: _Sweep[int | _List[str]] = 40, signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    shares: _Sweep[_List[float] | None] = None, means: _Sweep[_List[float] | None] = None,
    confounding: _Sweep[float] = 1.0, group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def nonlinear_confounders(effect: float = 0.0, dimension: int = 2, omitted: int = 0,
    link: Literal['linear', 'u_shaped'] = 'linear', **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def nonlinear_confounders(effect: _Sweep[float] = 0.0, dimension: _Sweep[int] = 2,
    omitted: _Sweep[int] = 0, link: _Sweep[Literal['linear', 'u_shaped']] = 'linear',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def normal_confounders(effect: float = 0.0, dimension: int = 2, omitted: int = 0,
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def normal_confounders(effect: _Sweep[float] = 0.0, dimension: _Sweep[int] = 2,
    omitted: _Sweep[int] = 0, **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def null(effect: float = 0.0, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def null(effect: _Sweep[float] = 0.0, signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def numeric_z(effect: float = 0.0, **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def numeric_z(effect: _Sweep[float] = 0.0, **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def opposite_slopes(effect: float = 0.09, linked: int = 1, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def opposite_slopes(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def outliers(effect: float = 0.09, share: float = 0.01, size: float = 10.0, signals: int = 12,
    sd: float = 0.6, groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def outliers(effect: _Sweep[float] = 0.09, share: _Sweep[float] = 0.01, size: _Sweep[float] = 10.0,
    signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def pilot(table: str | PathLike[str] | DataFrame, formula: str,
    link: Literal['linear', 'u_shaped', 'opposite_slopes', 'variance_only', 'threshold', 'saturating'] | Callable[..., Any] | str = 'linear',
    effect: float = 0.09, signal: str | None = None, signals: str | _List[str] | None = None,
    at: float = 1.0, steepness: float = 2.0, **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def pilot(table: str | PathLike[str] | DataFrame, formula: _Sweep[str],
    link: _Sweep[Literal['linear', 'u_shaped', 'opposite_slopes', 'variance_only', 'threshold', 'saturating'] | Callable[..., Any] | str] = 'linear',
    effect: _Sweep[float] = 0.09, signal: _Sweep[str | None] = None,
    signals: _Sweep[str | _List[str] | None] = None, at: _Sweep[float] = 1.0,
    steepness: _Sweep[float] = 2.0, **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def saturating(effect: float = 0.09, linked: int = 1, steepness: float = 2.0, signals: int = 12,
    sd: float = 0.6, groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def saturating(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1,
    steepness: _Sweep[float] = 2.0, signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def sine(effect: float = 0.7, **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def sine(effect: _Sweep[float] = 0.7, **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def suppressor(effect: float = 0.09, correlation: float = 0.7, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def suppressor(effect: _Sweep[float] = 0.09, correlation: _Sweep[float] = 0.7,
    signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def three_classes(effect: float = 0.0, dimension: int = 2, omitted: int = 0,
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def three_classes(effect: _Sweep[float] = 0.0, dimension: _Sweep[int] = 2, omitted: _Sweep[int] = 0,
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def threshold(effect: float = 0.09, linked: int = 1, at: float = 1.0, signals: int = 12,
    sd: float = 0.6, groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def threshold(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1, at: _Sweep[float] = 1.0,
    signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def tied_signals(effect: float = 0.09, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def tied_signals(effect: _Sweep[float] = 0.09, signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def u_shaped(effect: float = 0.09, linked: int = 1, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def u_shaped(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1, signals: _Sweep[int] = 12,
    sd: _Sweep[float] = 0.6, groups: _Sweep[int | _List[str] | None] = None,
    shares: _Sweep[_List[float] | None] = None, means: _Sweep[_List[float] | None] = None,
    confounding: _Sweep[float] = 1.0, group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def unequal_spreads(effect: float = 0.09, ratio: float = 3.0, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def unequal_spreads(effect: _Sweep[float] = 0.09, ratio: _Sweep[float] = 3.0,
    signals: _Sweep[int] = 12, sd: _Sweep[float] = 0.6,
    groups: _Sweep[int | _List[str] | None] = None, shares: _Sweep[_List[float] | None] = None,
    means: _Sweep[_List[float] | None] = None, confounding: _Sweep[float] = 1.0,
    group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...

@overload
def variance_only(effect: float = 0.09, linked: int = 1, signals: int = 12, sd: float = 0.6,
    groups: int | _List[str] | None = None, shares: _List[float] | None = None,
    means: _List[float] | None = None, confounding: float = 1.0,
    group_sizes: Literal['fixed', 'random'] = 'fixed',
    noise: Literal['normal', 'heavy', 'skewed'] = 'normal',
    signal_shape: Literal['normal', 'heavy', 'skewed'] = 'normal',
    outcome: Literal['continuous', 'binary', 'count'] = 'continuous',
    **settings: Unpack[_Settings1]) -> Scenario: ...
@overload
def variance_only(effect: _Sweep[float] = 0.09, linked: _Sweep[int] = 1, signals: _Sweep[int] = 12,
    sd: _Sweep[float] = 0.6, groups: _Sweep[int | _List[str] | None] = None,
    shares: _Sweep[_List[float] | None] = None, means: _Sweep[_List[float] | None] = None,
    confounding: _Sweep[float] = 1.0, group_sizes: _Sweep[Literal['fixed', 'random']] = 'fixed',
    noise: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    signal_shape: _Sweep[Literal['normal', 'heavy', 'skewed']] = 'normal',
    outcome: _Sweep[Literal['continuous', 'binary', 'count']] = 'continuous',
    **settings: Unpack[_Settings1]) -> list[Scenario]: ...
