"""A user's function `my_data(n, rng, ...)` as a scenario."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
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
from simstudy.core.wording import counted, listed
from simstudy.scenarios.plugin_tables import DrawnTable, drawn_table
from simstudy.scenarios.truths import values_without_link
from simstudy.support.errors import InputError, unknown
from simstudy.support.files import short_hash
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
        which may have missing values. Where the true value changes from one data set to the next,
        it returns `table, truth`: a number, or a mapping of signals to numbers.
    **keys
        `formula` gives the columns' roles (by default `y ~ . | z`), and declares dependent rows
        with `cluster(name)` and `time(name)`; `y ~ x | .` conditions on all other columns. `linked`
        names the signals that are not independent of the outcome given Z; none is where the keyword
        `effect` is 0.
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
    made = []
    for settings, given in _keyword_sets(function, keys, "linked" in declared):
        built = _build(function, settings, given, declared, name or kind)
        made.append(finish_scenario(built, kind, settings, given, name, remake))
    return one_or_list(made)


def _keyword_sets(
    function: Any, keys: dict[str, Any], has_null: bool
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """With one spelling of each effect, so that a study knows its own null when it has one.

    Whole numbers stay whole where they are all that is given and no null is made from them.
    """
    sets = keyword_sets(function, ("n", "rng"), keys, _KEYS)
    as_floats = has_null or any(isinstance(given.get("effect"), float) for _, given in sets)
    for settings, given in sets:
        effect = settings.get("effect")
        is_number = isinstance(effect, Real) and not isinstance(effect, bool)
        if is_number and as_floats and ("effect" in given or effect == 0):
            spelt = {"effect": float(settings["effect"]) + 0.0}  # -0.0 is 0.0 too
            settings, given = settings | spelt, dict(sorted((given | spelt).items()))
        yield settings, given


def _build(
    function: Any,
    settings: dict[str, Any],
    given: dict[str, Any],
    declared: dict[str, Any],
    name: str,
) -> Scenario:
    formula = parse_formula(checked("formula", declared.get("formula", "y ~ . | z"), str))
    with trials_limited_to(checked("trial_timeout", declared["trial_timeout"], Positive)):
        both = tried(partial(_probe_twice, partial(function, **given), formula), "The scenario")
    first, layout = both[0], both[0].data.layout
    # One that ignores `rng` differs every time, and its saved rows must still count.
    signatures = {_signature(table.data) for table in both}
    return Scenario(
        draw=partial(_draw, function, given, formula, layout, first.has_truth),
        layout=layout,
        truth=_truth(layout, settings, declared, first.has_truth),
        batched=False,
        notes=_notes(name, formula, first.unused),
        example=first.data,
        signature=signatures.pop() if len(signatures) == 1 else "",
    )


def _notes(name: str, formula: Formula, unused: Sequence[str]) -> tuple[str, ...]:
    """A confounder that the formula leaves out makes every test look invalid."""
    if not unused:
        return ()
    mended = f"{formula.outcome} ~ {' + '.join(formula.signals)} | ."
    return (
        f"Scenario {name!r} draws {counted(len(unused), 'column')} that its formula leaves unused: "
        f"{listed(unused)}. No test conditions on them, so a null may not hold. To condition on "
        f"all other columns, write '{mended}'; otherwise leave them out of its table.",
    )


def _signature(data: Data) -> str:
    """Of a few digits, so that the last bits of another processor do not count."""
    structure = [values for values in (data.cluster, data.time) if values is not None]
    return short_hash(np.vstack([data.y, data.x, data.z, *structure]).astype("<f4").tobytes())


def _probe_twice(
    function: Any, formula: Formula, start_clock: Callable[[], None]
) -> list[DrawnTable]:
    return [_probe(function, formula, start_clock) for _ in range(2)]


def _probe(function: Any, formula: Formula, start_clock: Callable[[], None]) -> DrawnTable:
    for attempt, n in enumerate(_PROBE_SIZES):
        start_clock()
        try:
            return drawn_table(function, formula, n, stream("probe", attempt))
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            fault = error
    raise InputError(f"The scenario fails whenever it is tried: {describe(fault)}") from fault


def _draw(
    function: Any,
    given: dict[str, Any],
    formula: Formula,
    layout: Layout,
    has_truth: tuple[str, ...],
    n: int,
    sets: int,
    rng: np.random.Generator,
) -> Batch:
    table = drawn_table(partial(function, **given), formula, n, rng)
    data = table.data
    if (data.layout.signal_names, data.layout.categorical_z) != (
        layout.signal_names,
        layout.categorical_z,
    ):
        raise Untestable("its columns or their types differ from one data set to the next")
    if table.has_truth != has_truth:
        raise Untestable("it gives the truth for some data sets or signals, and not for others")
    if not has_truth:
        return data.as_batch()
    truths = [table.truths.get(name, np.nan) for name in layout.signal_names]
    return replace(data.as_batch(), truths=np.array([truths]))


def _truth(
    layout: Layout, settings: Mapping[str, Any], declared: Mapping[str, Any], drawn: Sequence[str]
) -> Truth:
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
        if name in drawn:
            known.pop(estimand, None)
        sole = len(names) == 1
        given_others = alone if sole or linked == () else UNKNOWN
        signals[name] = SignalTruth(alone, given_others, False if sole else None, known)
    joint = UNKNOWN if linked is None else LINKED if linked else UNLINKED
    return Truth(signals, joint, estimand if drawn else None)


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
