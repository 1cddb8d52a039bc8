"""A user's function `my_test(x, y, z, rng, ...)` as a method."""

import inspect
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from simstudy.core.adapters import Answers, attempt
from simstudy.core.answers import as_result
from simstudy.core.data import Batch, Column, Data, Floats, Layout
from simstudy.core.factories import METHOD_KEYS, finish_method, one_or_list
from simstudy.core.method import DEPENDENT_ROWS, EVERYTHING, Context, Method, Unit
from simstudy.core.plugins import keyword_sets, open_plugin
from simstudy.core.result import Rows
from simstudy.core.settings import checked
from simstudy.core.streams import Rng
from simstudy.core.truth import JOINT_SIGNAL, Aspect, Null, Scope
from simstudy.usercode.global_streams import SeededCalls, global_streams_kept

_KEYS = (*METHOD_KEYS, "null", "scope", "estimand", "unit", "continuous_z")
_DATA = ("x", "y", "z")
_GENERATORS = ("generator", "gen", "prng")
_SEEDS = ("seed", "random_state")
_SEED_LIMIT = 2**31  # which every library takes


def plugin(function: Callable[..., Any] | str, /, **keys: Any) -> Method | list[Method]:
    """Your own function as a method.

    Parameters
    ----------
    function : callable or str
        `function(x, y, z, rng, ...)`, or "file.py:function". It may leave out `rng`. If it names
        `cluster` or `time`, it gets each row's cluster code or time, or None where the data have
        none. It returns a p-value, a `Result`, or a mapping or any object with a `pvalue`, as
        scipy's tests do. The statistic and any other single numbers are kept in a study's rows.
    **keys
        `null` is the aspect that it tests (by default "distribution") and `scope` its scope (by
        default "each"; with "joint", x is an (n, signals) array). `estimand` names the true value
        that its estimate is compared with (by default "beta"), and `unit` says in words what that
        estimate is. `continuous_z=False` says that it needs groups. `name`, `signals`,
        `replicates`, `skip`, `only` and `max_n` are as for any method. Other keys reach the
        function as keywords.

    Returns
    -------
    Method or list of Method
        A list where a keyword is swept.

    Examples
    --------
    >>> from scipy import stats
    >>> from simstudy import methods
    >>> def pearson(x, y, z):
    ...     return stats.pearsonr(x, y)
    >>> methods.plugin(pearson, null="covariance")
    pearson
    """
    function, kind, keys = open_plugin(function, keys)
    aspect = checked("null", keys.pop("null", "distribution"), Aspect)
    null = Null(aspect, checked("scope", keys.pop("scope", "each"), Scope))
    estimand = checked("estimand", keys.pop("estimand", "beta"), str | None)
    unit = checked("unit", keys.pop("unit", None), str | None)
    continuous_z = checked("continuous_z", keys.pop("continuous_z", True), bool)
    takes = DEPENDENT_ROWS | (EVERYTHING if continuous_z else EVERYTHING - {"continuous_z"})
    common = {key: keys.pop(key) for key in METHOD_KEYS if key in keys}
    made = []
    fixed, supplied = _arguments(function, keys)
    for settings, given in keyword_sets(function, fixed, keys, _KEYS, supplied):
        test = PluginTest(function, given, null.scope == "joint", fixed, supplied)
        method = Method(
            test, null, estimand, takes, unit=Unit(unit) if unit else None, is_plugin=True
        )
        made.append(finish_method(method, kind, settings, given, **common))
    return one_or_list(made)


def _arguments(function: Any, keys: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that the function takes by position, and those that it asks for by name.

    One that has a value of its own, or is given one, is a setting like any other.
    """
    entries = list(inspect.signature(function).parameters.values())
    placed = [e for e in entries if e.kind in (e.POSITIONAL_ONLY, e.POSITIONAL_OR_KEYWORD)]
    fixed = _roles([entry.name.lower() for entry in placed])
    wanting = {e.name: e for e in entries[len(fixed) :] if e.name not in keys and _is_open(e)}
    asked = tuple(name for name in wanting if name in ("cluster", "time"))
    if "rng" in fixed:
        return fixed, asked
    if any(entry.name == "rng" for entry in entries):
        return fixed, (*asked, "rng")
    fourth = [e for e in placed[3:4] if e.default is e.empty and e.name not in (*asked, *keys)]
    if fourth or any(entry.kind is entry.VAR_POSITIONAL for entry in entries[:4]):
        return (*fixed, "rng"), asked
    return fixed, (*asked, *(name for name in wanting if name in (*_GENERATORS, *_SEEDS)))


def _roles(names: list[str]) -> tuple[str, ...]:
    """Parameters that are called x, y and z get those, in whatever order they stand."""
    for roles in ((*_DATA, "rng"), _DATA):
        if sorted(names[: len(roles)]) == sorted(roles):
            return tuple(names[: len(roles)])
    return (*_DATA, "rng") if names[3:4] == ["rng"] else _DATA


def _is_open(entry: inspect.Parameter) -> bool:
    return entry.default is entry.empty or entry.default is None


@dataclass(frozen=True, eq=False)
class PluginTest:
    """A plug-in's `Method.test`.

    The `function` takes the `fixed` arguments by position, and by name its `keywords` and those
    that are `supplied`.
    """

    function: Any
    keywords: dict[str, Any]
    joint: bool
    fixed: tuple[str, ...]
    supplied: tuple[str, ...]

    def __call__(self, batch: Batch, context: Context) -> Rows:
        signals = [None] if self.joint else context.tested
        names = (
            [JOINT_SIGNAL] if self.joint else [batch.layout.signal_names[j] for j in context.tested]
        )
        answers, seeded = Answers((len(batch), len(signals)), context, extras=True), SeededCalls()
        caller = _Caller(self, batch.layout, seeded.rng)
        with global_streams_kept():
            for index in range(len(batch)):
                caller.turn_to(batch.dataset(index))
                replicate = f"{context.stream_name}\x1f{context.first + index}\x1f"
                for output, signal in enumerate(signals):
                    name = replicate + names[output]
                    answer = attempt(context, index, output, seeded.call, name, caller.call, signal)
                    answers.enter(index, output, answer)
        return answers.rows()


class _Caller:
    """Hands the function copies, so that one which changes its inputs harms no other."""

    def __init__(self, test: PluginTest, layout: Layout, rng: Rng) -> None:
        from simstudy.core.frames import ConditionFrames

        generators = [name for name in test.supplied if name in ("rng", *_GENERATORS)]
        self.function = partial(test.function, **test.keywords | dict.fromkeys(generators, rng))
        self.rng = rng
        self.in_order = itemgetter(*map((*_DATA, "rng").index, test.fixed))
        self.changing = [name for name in test.supplied if name not in generators]
        self.frames = ConditionFrames(layout)

    def turn_to(self, data: Data) -> None:
        self.data, self.y = data, _values(data.layout.outcome, data.y)
        self.frames.fill(data.z)

    def call(self, signal: int | None) -> Any:
        """Test the signal at this position, or all of them."""
        data, function = self.data, self.function
        x = data.x.T if signal is None else _values(data.layout.signals[signal], data.x[signal])
        if self.changing:
            function = partial(function, **{name: self._keyword(name) for name in self.changing})
        arguments = x.copy(), self.y.copy(), self.frames.unspoilt(), self.rng
        return as_result(function(*self.in_order(arguments)))

    def _keyword(self, name: str) -> Any:
        """A seed is a whole number, since `np.random.seed` and scikit-learn take no generator."""
        if name in _SEEDS:
            return int(self.rng.integers(_SEED_LIMIT))
        return copy(getattr(self.data, name))


def _values(column: Column, values: Floats) -> Any:
    """Two categories stay 0 and 1, so that a test written for numbers takes them."""
    if column.levels is None or len(column.levels) <= 2:
        return values
    return np.asarray(column.levels)[values.astype(np.int64)]
