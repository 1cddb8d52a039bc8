"""A user's function `my_data(n, rng, ...)` as a scenario."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.adapters import Untestable, describe
from simstudy.core.data import Batch, Data, Layout
from simstudy.core.factories import finish_scenario, one_or_list
from simstudy.core.formula import Formula, find_column, parse_formula
from simstudy.core.plugins import keyword_sets, open_plugin
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Names, Number, Positive, checked
from simstudy.core.streams import stream
from simstudy.core.truth import LINKED, UNKNOWN, UNLINKED, SignalTruth, Truth
from simstudy.scenarios.truths import values_without_link
from simstudy.support.errors import InputError, unknown
from simstudy.support.files import short_hash
from simstudy.usercode.global_streams import global_streams_kept, point_global_streams_at
from simstudy.usercode.sources import is_reference
from simstudy.usercode.trials import load_tried, time_limit, trials_limited_to, tried

_KEYS = ("name", "formula", "linked", "truth", "estimand", "trial_timeout")
# Sizes at which the function is first tried, to learn its columns.
_PROBE_SIZES = (300, 300, 300, 100, 100, 100, 20, 1000, 840)


def plugin(function: Callable[..., Any] | str, /, **keys: Any) -> Scenario | list[Scenario]:
    """Your own function as a scenario.

    Parameters
    ----------
    function : callable or str
        `function(n, rng, ...)`, or "file.py:function". It returns a DataFrame of at most n rows,
        which may have missing values.
    **keys
        `formula` gives the columns' roles (by default `y ~ . | z`), and declares dependent rows
        with `cluster(name)` and `time(name)`. `linked` names the signals
        that are not independent of the outcome given Z; none is where the keyword `effect` is 0.
        `truth` maps signals to the true value of `estimand` (by default "beta"), each a number or
        the name of a keyword; or it is a function of the keywords that returns such a mapping.
        `trial_timeout` is the most seconds for the draw with which the function is first tried
        (by default the study's `timeout`, or 30). `name` names the scenario. Other keys reach the
        function as keywords.

    Returns
    -------
    Scenario or list of Scenario
        A list where a keyword is swept.

    Examples
    --------
    >>> import pandas as pd
    >>> from simstudy import scenarios
    >>> def doses(n, rng, effect=0.3):
    ...     dose = rng.normal(size=n)
    ...     return pd.DataFrame({"dose": dose, "y": effect * dose + rng.normal(size=n)})
    >>> scenarios.plugin(doses, formula="y ~ dose | 1", linked=["dose"]).truth.linked
    ['dose']
    """
    with trials_limited_to(checked("trial_timeout", keys.get("trial_timeout"), Positive | None)):
        function = load_tried(str(function)) if is_reference(function) else function
    function, kind, keys = open_plugin(function, keys)
    declared = {key: keys.pop(key) for key in _KEYS if key in keys}
    name = declared.pop("name", None)
    declared.setdefault("trial_timeout", time_limit())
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
    with trials_limited_to(checked("trial_timeout", declared["trial_timeout"], Positive)):
        both = tried(partial(_probe_twice, partial(function, **given), formula), "The scenario")
    example, layout = both[0], both[0].layout
    # One that ignores `rng` differs every time, and its saved rows must still count.
    signatures = set(map(_signature, both))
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
    structure = [values for values in (data.cluster, data.time) if values is not None]
    return short_hash(np.vstack([data.y, data.x, data.z, *structure]).astype("<f4").tobytes())


def _probe_twice(function: Any, formula: Formula, start_clock: Callable[[], None]) -> list[Data]:
    return [_probe(function, formula, start_clock) for _ in range(2)]


def _probe(function: Any, formula: Formula, start_clock: Callable[[], None]) -> Data:
    for attempt, n in enumerate(_PROBE_SIZES):
        start_clock()
        try:
            return _one_data_set(function, formula, n, stream("probe", attempt))
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            fault = error
    raise InputError(f"The scenario fails whenever it is tried: {describe(fault)}") from fault


def _one_data_set(function: Any, formula: Formula, n: int, rng: np.random.Generator) -> Data:
    import pandas as pd

    from simstudy.core.frames import data_from_frame, with_structure

    with global_streams_kept():
        point_global_streams_at(rng)
        frame = function(n, rng)
    if not isinstance(frame, pd.DataFrame):
        raise Untestable(f"it returned {type(frame).__name__}, not a DataFrame")
    if not 0 < len(frame) <= n:
        raise Untestable(f"it returned {len(frame)} rows when asked for {n}")
    frame = frame if frame.columns.inferred_type == "string" else frame.rename(columns=str)
    formula = formula.against(frame.columns)
    data = data_from_frame(frame, formula)
    if any(column.classes == 2 for column in (data.layout.outcome, *data.layout.signals)):
        from simstudy.tables.contrasts import with_contrasts

        data = data_from_frame(with_contrasts(data.to_frame(), formula), formula)
    data = with_structure(data, *_structure(frame, formula))
    if any(np.isinf(values).any() for values in (data.x, data.y, data.z)):
        raise Untestable("its table has an infinite value")
    return data


def _structure(frame: Any, formula: Formula) -> tuple[Any, Any]:
    """The columns of clusters and of times, or None for one that the formula does not name."""
    cluster, time = (frame[name] if name else None for name in (formula.cluster, formula.time))
    if any(column is not None and column.isna().any() for column in (cluster, time)):
        raise Untestable("a row of its table has no cluster, or no time")
    if time is not None and time.dtype.kind not in "fiumM":
        raise Untestable(f"its column {time.name!r} holds neither numbers nor dates")
    return cluster, time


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
        known = values_without_link(layout) if alone == UNLINKED else {}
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
