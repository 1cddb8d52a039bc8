"""Make a kind of a function that picks ingredients, and give it every setting and its description.

A setting that several kinds take is described here, once. A kind's own docstring describes the
others, and any that it understands differently.

Parameters
----------
effect : float
    The size of the link, in the outcome's units: the SD of its share of the outcome's mean, so
    that equal effects compare across shapes. For a signal with two values it is the difference
    in the outcome's mean, 1 less 0. At 0 there is no link.
linked : int
    How many signals, from the first, each have a link of that size.
link : str or callable
    The link's shape: "linear", "u_shaped", "opposite_slopes", "variance_only", "threshold",
    "saturating" or "sine". Or your own function of an array of the standardised signal, which
    may be named as "file.py:function". It is centred, and scaled to `effect`.
at : float
    Where a threshold lies, in SDs of the signal above its mean given Z.
steepness : float
    How soon a saturating link levels off: it is tanh(steepness * signal).
dimension : int
    The number of continuous confounders. `covariates` means the same here.
omitted : int
    How many of the last of them are left out of the data. That links signal and outcome even at
    effect 0.
signals : int
    The number of signals, named x1, x2, ...
sd : float or None
    The outcome's whole SD given Z, link included, so the noise shrinks as the effect grows. With
    None the noise keeps the kind's own SD, and the link adds to it.
groups : int or list of str, optional
    The number of groups, or their names. The factory family has three ball types, and the kinds
    with continuous Z have none. With 1, only the covariates and factors are left.
shares : list of float, optional
    Each group's share of the rows: 0.45, 0.35 and 0.2 for three groups, and otherwise equal.
means : list of float, optional
    The outcome's mean in each group.
confounding : float
    How far Z moves the signals. At 0 it does not.
group_sizes : {"fixed", "random"}
    Whether groups have their shares exactly, or only on average.
noise : {"normal", "heavy", "skewed"}
    The shape of a continuous outcome's noise. Heavy has kurtosis 10.2, and skewed skewness 2.3.
signal_shape : {"normal", "heavy", "skewed", "binary"}
    The shape of the signals given Z. Binary signals are 0 or 1.
outcome : {"continuous", "binary", "count", "ordinal"}
    The type of outcome. An ordinal one is a rating from 1 to `levels`.
levels : int
    The highest rating of an ordinal outcome.
treated : float
    The share of ones in a binary signal, over all rows.
covariates : int, optional
    How many continuous confounders stand beside the groups, named z1, z2, ...
covariate_shape : {"linear", "smooth", "step", "spread"}
    How each covariate moves signals and outcome: along a line, along sin(2 z), by a step at 0, or
    along a line while it also widens their spread.
factors : list of int
    Further categorical confounders f1, f2, ..., by the number of levels of each.
dropout : float
    The share of rows that is lost at random. n counts the rows before the loss.
cluster_size : int, optional
    Put the rows in clusters of this mean size. n counts rows, so a larger n adds clusters.
clusters : int, optional
    Put the rows in this many clusters instead, so that a larger n makes them larger.
cluster_cv : float
    The SD of the clusters' sizes over their mean.
icc : float
    The share of the noise's variance that lies between clusters, on the outcome's own scale.
signal_icc : float
    The same for the signals given Z, or for the normal values behind them. At 1, a signal with
    two values is assigned at random to whole clusters, of which the share `treated` get a 1.
autocorrelation : float
    Put the rows in time order, with this lag-one correlation in the noise and in each signal, or
    in the normal values behind them. Beside clusters, each cluster is its own series.
drift : float
    Put the rows in time order, with this share of the variance of noise and signals wandering
    slowly. `autocorrelation` is then that of the rest.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial, wraps
from typing import Any

from simstudy.core.factories import scenario_factory, sections, with_parameters
from simstudy.core.scenario import Scenario
from simstudy.scenarios.design import Design
from simstudy.support.errors import InputError

Build = Callable[..., Scenario]
_ENTRY = re.compile(r"^(\w+) : .*(?:\n .*)*", re.MULTILINE)


def preset(
    build: Build,
    fixed: Mapping[str, Any] | None = None,
    refusals: Mapping[str, str] | None = None,
    **defaults: Any,
) -> Callable[..., Any]:
    """The kind `build(design, ...)`, which takes every setting of `Design` that is not `fixed`.

    `refusals` say why it lacks a setting that other kinds have.
    """
    held = fixed or {}
    shared = {
        k: entry for k, entry in inspect.signature(Design).parameters.items() if k not in held
    }
    own = dict(list(inspect.signature(build).parameters.items())[1:])

    @wraps(build)
    def from_settings(**settings: Any) -> Scenario:
        design = Design(**{name: settings[name] for name in shared}, **held)
        scenario = build(design, **{name: settings[name] for name in own})
        only = partial(_with_fewer_signals, kind, settings) if "signals" in shared else None
        return replace(scenario, only=only)

    others = (e.replace(default=defaults.get(e.name, e.default)) for e in shared.values())
    merged = [*own.values(), *(entry for entry in others if entry.name not in own)]
    vars(from_settings).update(__signature__=inspect.Signature(merged), refusals=refusals or {})
    kind = scenario_factory(described(from_settings))
    return kind


def described(build: Build) -> Build:
    """Fill in the Parameters of a kind's docstring."""
    if not __doc__:  # `python -OO` drops docstrings
        return build
    own = sections(build.__doc__)
    known = "\n".join([sections(__doc__)["Parameters"], own.get("Parameters", "")])
    entries = {entry[1]: entry[0] for entry in _ENTRY.finditer(known)}
    listed = "\n".join(entries[name] for name in inspect.signature(build).parameters)
    build.__doc__ = with_parameters(f"{own['']}\n\nExamples\n--------\n{own['Examples']}", listed)
    return build


def matched_by(
    null: Callable[..., Any], design: Design, scenario: Scenario, **own: Any
) -> Scenario:
    """Kinds that are alike at effect 0 share one null, so a study need run it only once."""
    return replace(scenario, without_link=partial(null, **own, **asdict(design)))


def _with_fewer_signals(kind: Any, settings: dict[str, Any], names: Sequence[str]) -> Scenario:
    last = max(int(name.removeprefix("x")) for name in names)
    try:
        return kind(**settings | {"signals": max(last, settings.get("linked", 1))})
    except InputError:  # a kind that is built on a pair of signals
        return kind(**settings | {"signals": 2})
