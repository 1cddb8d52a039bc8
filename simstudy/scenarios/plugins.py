"""A user's function `my_data(n, rng, ...)` as a scenario."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.adapters import Untestable, describe
from simstudy.core.data import Batch, Data, Layout
from simstudy.core.factories import finish_scenario, one_or_list
from simstudy.core.formula import Formula, find_column, parse_formula
from simstudy.core.plugins import keyword_sets, open_plugin
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Names, Number, checked
from simstudy.core.streams import stream
from simstudy.core.truth import LINKED, UNKNOWN, UNLINKED, SignalTruth, Truth
from simstudy.support.errors import InputError, unknown
from simstudy.support.files import short_hash
from simstudy.usercode.global_streams import global_streams_kept, point_global_streams_at

_KEYS = ("name", "formula", "linked", "truth", "estimand")
# Sizes at which the function is first tried, to learn its columns.
_PROBE_SIZES = (300, 300, 300, 100, 100, 100, 20, 1000, 840)


def plugin(function: Any, /, **keys: Any) -> Any:
    """Your own `function(n, rng, ...)`, which returns a DataFrame with n rows.

    `formula` gives the columns' roles (by default `y ~ . | z`), and `linked` names the signals
    that are not independent of the outcome given Z; none is where the keyword `effect` is 0.
    `truth` maps signals to the true value of `estimand` (by default "beta"), each a number or
    the name of a keyword; or it is a function of the keywords that returns such a mapping.
    Other keys reach the function as keywords.
    """
    function, kind, keys = open_plugin(function, keys)
    declared = {key: keys.pop(key) for key in _KEYS if key in keys}
    name = declared.pop("name", None)
    remake = partial(plugin, function, **declared)
    made = [
        finish_scenario(
            _build(function, settings, given, declared), kind, settings, given, name, remake
        )
        for settings, given in keyword_sets(function, ("n", "rng"), keys, _KEYS)
    ]
    return one_or_list(made)


def _build(
    function: Any, settings: dict[str, Any], given: dict[str, Any], declared: dict[str, Any]
) -> Scenario:
    formula = parse_formula(checked("formula", declared.get("formula", "y ~ . | z"), str))
    example = _probe(partial(function, **given), formula)
    layout = example.layout
    # One that ignores `rng` differs every time, and its saved rows must still count.
    signatures = set(map(_signature, (example, _probe(partial(function, **given), formula))))
    return Scenario(
        draw=partial(_draw, function, given, formula, layout),
        layout=layout,
        truth=_truth(layout, settings, declared),
        batched=False,
        example=example,
        signature=signatures.pop() if len(signatures) == 1 else "",
    )


def _signature(data: Data) -> str:
    """Of a few digits, so that the last bits of another processor do not count."""
    return short_hash(np.vstack([data.y, data.x, data.z]).astype("<f4").tobytes())


def _probe(function: Any, formula: Formula) -> Data:
    for attempt, n in enumerate(_PROBE_SIZES):
        try:
            with redirect_stdout(sys.stderr):
                return _one_data_set(function, formula, n, stream("probe", attempt))
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            fault = error
    raise InputError(f"The scenario fails whenever it is tried: {describe(fault)}") from fault


def _one_data_set(function: Any, formula: Formula, n: int, rng: np.random.Generator) -> Data:
    import pandas as pd

    from simstudy.core.frames import data_from_frame

    with global_streams_kept():
        point_global_streams_at(rng)
        frame = function(n, rng)
    if not isinstance(frame, pd.DataFrame):
        raise Untestable(f"it returned {type(frame).__name__}, not a DataFrame")
    if len(frame) != n:
        raise Untestable(f"it returned {len(frame)} rows when asked for {n}")
    frame = frame if frame.columns.inferred_type == "string" else frame.rename(columns=str)
    data = data_from_frame(frame, formula.against(frame.columns))
    if not all(np.isfinite(values).all() for values in (data.x, data.y, data.z)):
        raise Untestable("its table has a missing or infinite value")
    return data


def _draw(
    function: Any,
    given: dict[str, Any],
    formula: Formula,
    layout: Layout,
    n: int,
    sets: int,
    rng: np.random.Generator,
) -> Batch:
    data = _one_data_set(partial(function, **given), formula, n, rng)
    if (data.layout.signal_names, data.layout.categorical_z) != (
        layout.signal_names,
        layout.categorical_z,
    ):
        raise Untestable("its columns or their types differ from one data set to the next")
    return data.as_batch()


def _truth(layout: Layout, settings: Mapping[str, Any], declared: Mapping[str, Any]) -> Truth:
    names = layout.signal_names
    spelt = partial(find_column, columns=names, what="signal")
    values = {spelt(k): v for k, v in _true_values(declared.get("truth", {}), settings).items()}
    linked = None
    if "linked" in declared:
        linked = tuple(map(spelt, checked("linked", declared["linked"], Names)))
    if linked and isinstance(settings.get("effect"), int | float) and settings["effect"] == 0:
        linked = ()
    estimand = checked("estimand", declared.get("estimand", "beta"), str)
    signals = {}
    for name in names:
        alone = UNKNOWN if linked is None else LINKED if name in linked else UNLINKED
        known = {"beta": 0.0} if alone == UNLINKED else {}
        known |= {estimand: values[name]} if name in values else {}
        sole = len(names) == 1
        given_others = alone if sole or linked == () else UNKNOWN
        signals[name] = SignalTruth(alone, given_others, False if sole else None, known)
    return Truth(signals, UNKNOWN if linked is None else LINKED if linked else UNLINKED)


def _true_values(truth: Any, settings: Mapping[str, Any]) -> dict[str, float]:
    try:
        truth = truth(**settings) if callable(truth) else truth
    except Exception as error:
        raise InputError(f"`truth` is called with the keywords: {describe(error)}") from error
    entries = checked("truth", truth, dict[str, Any])
    for value in entries.values():
        if isinstance(value, str) and value not in settings:
            raise unknown("keyword in `truth`", value, settings)
    return {
        name: checked("truth", settings[value] if isinstance(value, str) else value, Number)
        for name, value in entries.items()
    }
