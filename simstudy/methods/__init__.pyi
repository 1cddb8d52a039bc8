# Written by `make stubs`. Change the kinds, not this file.
# mypy: disable-error-code="overload-overlap"
# ruff: noqa

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, TypeVar, Unpack, overload
from numpy.typing import NDArray
from simstudy.core.method import Method

__all__: list[str]
_T = TypeVar("_T")
_List: TypeAlias = Sequence[_T] | NDArray[Any]
_Sweep: TypeAlias = _T | _List[_T]
_Learner: TypeAlias = str | _Estimator | Callable[..., Any]

class _Settings1(TypedDict, total=False):
    name: str | None
    signals: str | _List[str] | None
    replicates: int | None
    skip: str | _List[str]
    only: str | _List[str]
    max_n: int | None
    dependence: Literal['allow', 'ignore']

def auto(**settings: Unpack[_Settings1]) -> Method: ...

@overload
def cci(learner: _Learner = 'rf', learner_params: dict[str, Any] | None = None,
    permutations: int = 160,
    metric: Literal['auto', 'rmse', 'kappa', 'logloss'] | Callable[..., Any] | str = 'auto',
    tail: Literal['left', 'right'] | None = None, within_groups: bool = True, degree: int = 3,
    interactions: bool = True, sample_share: Literal['auto'] | float = 'auto',
    train_share: float = 0.5, parametric: bool = False,
    direction: Literal['outcome', 'signal', 'auto'] = 'outcome',
    tune: bool | dict[str, Any] = False, **settings: Unpack[_Settings1]) -> Method: ...
@overload
def cci(learner: _Sweep[_Learner] = 'rf', learner_params: _Sweep[dict[str, Any] | None] = None,
    permutations: _Sweep[int] = 160,
    metric: _Sweep[Literal['auto', 'rmse', 'kappa', 'logloss'] | Callable[..., Any] | str] = 'auto',
    tail: _Sweep[Literal['left', 'right'] | None] = None, within_groups: _Sweep[bool] = True,
    degree: _Sweep[int] = 3, interactions: _Sweep[bool] = True,
    sample_share: _Sweep[Literal['auto'] | float] = 'auto', train_share: _Sweep[float] = 0.5,
    parametric: _Sweep[bool] = False,
    direction: _Sweep[Literal['outcome', 'signal', 'auto']] = 'outcome',
    tune: _Sweep[bool | dict[str, Any]] = False,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

def cmh(**settings: Unpack[_Settings1]) -> Method: ...

def correlation(**settings: Unpack[_Settings1]) -> Method: ...

@overload
def gcm(correction: bool = True, interval: Literal['test', 'delta'] = 'test',
    learner: str | _Estimator | Callable[..., Any] | None = None,
    learner_params: dict[str, Any] | None = None, cross_fit: bool | None = None,
    given: Literal['z', 'others'] = 'z', folds: int = 5,
    **settings: Unpack[_Settings1]) -> Method: ...
@overload
def gcm(correction: _Sweep[bool] = True, interval: _Sweep[Literal['test', 'delta']] = 'test',
    learner: _Sweep[str | _Estimator | Callable[..., Any] | None] = None,
    learner_params: _Sweep[dict[str, Any] | None] = None, cross_fit: _Sweep[bool | None] = None,
    given: _Sweep[Literal['z', 'others']] = 'z', folds: _Sweep[int] = 5,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

@overload
def gcm_per_group(correction: bool = True, **settings: Unpack[_Settings1]) -> Method: ...
@overload
def gcm_per_group(correction: _Sweep[bool] = True,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

def kci(**settings: Unpack[_Settings1]) -> Method: ...

def logistic(**settings: Unpack[_Settings1]) -> Method: ...

def mixed(**settings: Unpack[_Settings1]) -> Method: ...

@overload
def model_comparison(learner: _Learner = 'rf', learner_params: dict[str, Any] | None = None,
    folds: int = 5, **settings: Unpack[_Settings1]) -> Method: ...
@overload
def model_comparison(learner: _Sweep[_Learner] = 'rf',
    learner_params: _Sweep[dict[str, Any] | None] = None, folds: _Sweep[int] = 5,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

def omnibus(**settings: Unpack[_Settings1]) -> Method: ...

@overload
def pcm(learner: _Learner = 'rf', learner_params: dict[str, Any] | None = None, folds: int = 4,
    weighted: bool = False, **settings: Unpack[_Settings1]) -> Method: ...
@overload
def pcm(learner: _Sweep[_Learner] = 'rf', learner_params: _Sweep[dict[str, Any] | None] = None,
    folds: _Sweep[int] = 4, weighted: _Sweep[bool] = False,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

@overload
def per_group_models(learner: _Learner = 'rf', learner_params: dict[str, Any] | None = None,
    folds: int = 5, **settings: Unpack[_Settings1]) -> Method: ...
@overload
def per_group_models(learner: _Sweep[_Learner] = 'rf',
    learner_params: _Sweep[dict[str, Any] | None] = None, folds: _Sweep[int] = 5,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

@overload
def permutation_importance(learner: _Learner = 'rf', learner_params: dict[str, Any] | None = None,
    shuffle: Literal['within', 'all'] = 'within', permutations: int = 249,
    **settings: Unpack[_Settings1]) -> Method: ...
@overload
def permutation_importance(learner: _Sweep[_Learner] = 'rf',
    learner_params: _Sweep[dict[str, Any] | None] = None,
    shuffle: _Sweep[Literal['within', 'all']] = 'within', permutations: _Sweep[int] = 249,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

def poisson(**settings: Unpack[_Settings1]) -> Method: ...

def rcit(**settings: Unpack[_Settings1]) -> Method: ...

@overload
def regression(errors: Literal['robust', 'classical'] = 'robust',
    **settings: Unpack[_Settings1]) -> Method: ...
@overload
def regression(errors: _Sweep[Literal['robust', 'classical']] = 'robust',
    **settings: Unpack[_Settings1]) -> list[Method]: ...

@overload
def residual_model(learner: _Learner = 'rf', learner_params: dict[str, Any] | None = None,
    folds: int = 5, **settings: Unpack[_Settings1]) -> Method: ...
@overload
def residual_model(learner: _Sweep[_Learner] = 'rf',
    learner_params: _Sweep[dict[str, Any] | None] = None, folds: _Sweep[int] = 5,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

@overload
def shap_importance(learner: _Learner = 'xgboost', learner_params: dict[str, Any] | None = None,
    rows: int = 200, **settings: Unpack[_Settings1]) -> Method: ...
@overload
def shap_importance(learner: _Sweep[_Learner] = 'xgboost',
    learner_params: _Sweep[dict[str, Any] | None] = None, rows: _Sweep[int] = 200,
    **settings: Unpack[_Settings1]) -> list[Method]: ...

@overload
def plugin(function: Callable[..., Any] | str, /, *,
    signals: str | _List[str] | None = None, skip: str | _List[str] = (), only: str | _List[str] = (),
    **keys: str | float | Mapping[str, object] | Callable[..., object] | None) -> Method: ...
@overload
def plugin(function: Callable[..., Any] | str, /, **keys: object) -> Method | list[Method]: ...

class _Estimator(Protocol):
    def fit(self, x: Any, y: Any, /) -> object: ...
