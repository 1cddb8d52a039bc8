"""Which methods run, and on which signals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from simstudy import methods
from simstudy.core.data import Layout
from simstudy.core.formula import as_categories
from simstudy.core.method import DEPENDENT_ROWS, Method, permutations_needed
from simstudy.core.settings import as_list
from simstudy.study.given import as_records
from simstudy.support.errors import InputError
from simstudy.tables import Table
from simstudy.tables.text import quoted
from simstudy.tables.unit_signals import too_few_units

EVERY_METHOD = "all"
_LEARNERS = ("rf", "xgboost", "linear")
_MOST_PERMUTATIONS = 2000


def given_methods(given: Any) -> list[Method | str]:
    """The user's methods as records, before any table is read. "all" is left for later."""
    found: list[Method | str] = []
    for item in [] if given is None else as_list(given):
        every = isinstance(item, str) and item.strip().lower() == EVERY_METHOD
        found += [EVERY_METHOD] if every else as_records(item, methods, Method)
    return found


def choose(given: list[Method | str], table: Table, alpha: float, notes: list[str]) -> list[Method]:
    """Methods with distinct names, each limited to the signals that it can take."""
    chosen = [_checked(item, table, alpha, notes) for item in given if isinstance(item, Method)]
    if EVERY_METHOD in given:
        own = {method.spec for method in chosen}
        chosen += [method for method in _every(table, alpha, notes) if method.spec not in own]
    return _named_apart(chosen or [_checked(methods.auto(), table, alpha, notes)])


def fitted_to(method: Method, table: Table, alpha: float) -> tuple[Method | None, dict[str, str]]:
    """The method cut down to the signals that it takes, and why it refuses each of the others."""
    layout, rows, refusals = table.layout, table.n, {}
    outputs = method.outputs(layout)
    for name in outputs:
        single = method if method.joint else replace(method, signals=(name,))
        try:
            single.refuse_unfit(_layout_for(single, table), rows, alpha)
            _refuse_many_values(method, table, name)
        except InputError as error:
            refusals[name] = str(error)
    if len(refusals) == len(outputs):
        return None, refusals
    kept = tuple(name for name in outputs if name not in refusals)
    return (replace(method, signals=kept) if refusals else method), refusals


def _layout_for(method: Method, table: Table) -> Layout:
    """With the clusters of the signals that it uses, where only those have some."""
    each = method.null.scope == "each"
    units = table.treated_units((each and method.signals) or table.formula.signals)
    return table.recast_as(units).layout if units and not too_few_units(units) else table.layout


def _refuse_many_values(method: Method, table: Table, signal: str) -> None:
    if not method.most_values or table.frame[signal].dtype == "category":
        return
    if (values := table.frame[signal].nunique()) > method.most_values:
        raise InputError(
            f"Method {method.name!r} needs categories, but {signal!r} is a number with {values:,} "
            f"values. Use auto, or write {as_categories(signal)} if it holds categories."
        )


def _checked(method: Method, table: Table, alpha: float, notes: list[str]) -> Method:
    """A signal that the user named must be tested; one that "." swept up may be passed over."""
    method = _despite_doubt(method, table, notes)
    if table.finding and method.is_plugin and method.dependence != "ignore":
        notes.append(
            f"{method.name} is your own function, so it allows for the dependent rows only if it "
            "takes `cluster` or `time` and makes use of them."
        )
    fitted, refusals = fitted_to(method, table, alpha)
    for signal, refusal in refusals.items():
        if fitted is None or signal not in table.swept or method.signals:
            unasked = table.finding and not method.takes_dependence(table.layout)
            raise InputError(f"{refusal} {table.finding}" if unasked else refusal)
        notes.append(f"Not tested: {refusal}")
    return fitted or method


def _despite_doubt(method: Method, table: Table, notes: list[str]) -> Method:
    """Dependence that may be chance does not bar a method that the user asked for by name."""
    declared = table.formula.cluster or table.formula.time
    if declared or not table.doubtful or method.takes_dependence(table.layout):
        return method
    notes.append(
        f"{method.name} cannot allow for dependent rows. The signs of them here may be chance, so "
        "it ran as if the rows were independent; if they are not, it finds links too readily."
    )
    return replace(method, takes=method.takes | DEPENDENT_ROWS, dependence="ignore")


def _cci(table: Table, alpha: float) -> Method:
    """With enough permutations to pass the correction, and a smaller forest to pay for them."""
    needed = permutations_needed(alpha / len(table.formula.signals))
    permutations = min(max(160, needed), _MOST_PERMUTATIONS)
    return methods.cci(permutations=permutations, learner_params={"n_estimators": 100})


def _every(table: Table, alpha: float, notes: list[str]) -> Iterator[Method]:
    passed_over: dict[str, None] = {}
    for method in _catalogue(table, alpha):
        fitted, refusals = fitted_to(method, table, alpha)
        if fitted is None:
            passed_over[f"Not run: {next(iter(refusals.values()))}"] = None
        else:
            yield fitted
            if refusals:
                passed_over[f"{method.kind} cannot take {quoted(refusals)}."] = None
    notes += passed_over


def _catalogue(table: Table, alpha: float) -> Iterator[Method]:
    yield from (methods.auto(), methods.gcm(), methods.gcm_per_group(), methods.omnibus())
    yield from (methods.pcm(), _cci(table, alpha))
    for kind in (methods.model_comparison, methods.residual_model, methods.per_group_models):
        yield from kind(learner=list(_LEARNERS))
    yield from methods.permutation_importance(learner=list(_LEARNERS))
    yield from methods.shap_importance(learner=list(_LEARNERS))
    yield from (replace(method, role="comparison") for method in _standard(table))
    yield methods.correlation()


def _standard(table: Table) -> Iterator[Method]:
    """Those that suit the outcome. They rest on a model of Z, and so decide no verdict here."""
    outcome = table.frame[table.formula.outcome]
    yield methods.regression()
    if table.outcome_values:
        yield methods.logistic()
    elif outcome.dtype != "category" and (outcome == outcome.round().abs()).all():
        yield methods.poisson()
    signals = tuple(signal.name for signal in table.layout.signals if signal.categorical)
    if signals and (table.outcome_values or outcome.dtype == "category"):
        yield replace(methods.cmh(), signals=signals)
    if table.cluster is not None:
        yield methods.mixed()


def _named_apart(chosen: list[Method]) -> list[Method]:
    """Methods of one name go by their SPECs, and an exact repeat is dropped.

    A study's rule, `with_distinct_names`, gives shorter names and refuses a repeat.
    """
    counts, named = Counter(method.name for method in chosen), dict[str, Method]()
    for method in chosen:
        name = method.spec if counts[method.name] > 1 else method.name
        if name in named and not method.is_plugin:
            continue
        name = f"{name} {len(named) + 1}" if name in named else name
        named[name] = replace(method, name=name)
    return list(named.values())
