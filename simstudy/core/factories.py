"""Decorators that make a plain function a public kind of method or scenario.

The function is written for one checked value of each setting. The decorator adds the checking,
the keywords that every method or scenario takes, sweeps, the record's name and settings, and the
signature and docstring that `help` shows. A sweep returns a list of records.
"""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial, update_wrapper
from textwrap import dedent
from typing import Annotated, Any

from pydantic import Field

from simstudy.core.method import DEPENDENT_ROWS, Dependence, Method
from simstudy.core.scenario import Scenario
from simstudy.core.settings import (
    Count,
    Names,
    call_text,
    checked,
    choices,
    combinations,
    is_sweep,
    parameters,
    show,
)
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_REPLICATES
from simstudy.usercode.sources import is_reference, load_reference

# Settings whose text may point at the user's own code, as "file.py:name" or "module:name".
CODE_SETTINGS = ("learner", "link", "metric")
METHOD_KEYS = {
    "name": None,
    "signals": None,
    "replicates": None,
    "skip": (),
    "only": (),
    "max_n": None,
    "dependence": "allow",
}
# Where a section of a numpydoc docstring starts.
_SECTION = re.compile(r"\n\n(?=[A-Z][\w ]+\n-{3,}\n)")

Label = Annotated[str, Field(min_length=1, max_length=200)]
Replicates = Annotated[Count, Field(le=MAX_REPLICATES)]


def method_factory(build: Callable[..., Method]) -> Callable[..., Any]:
    """Make a kind of method. The sections below join its docstring.

    Parameters
    ----------
    name : str, optional
        Its name in the results; by default its kind.
    signals : str or list of str, optional
        Test only these signals. A method that tests all signals together refuses it.
    replicates : int, optional
        How many data sets it tests in a study, in place of the study's count.
    skip : str or list of str, optional
        Names of a study's scenarios not to run it on.
    only : str or list of str, optional
        Names of the only scenarios of a study to run it on.
    max_n : int, optional
        The largest n of a study at which to run it.
    dependence : {"allow", "ignore"}
        What to do with rows in clusters or in time. By default a method allows for them, or
        refuses if it cannot. With "ignore" it treats them as independent, which shows the cost.

    Returns
    -------
    Method or list of Method
        A sweep (a list of values for a setting that takes one) gives a list.
    """

    def kind(*values: Any, **given: Any) -> Method | list[Method]:
        common = {key: given.pop(key) for key in METHOD_KEYS if key in given}
        return _records(build, values, given, METHOD_KEYS, partial(finish_method, **common))

    return _published(kind, build, METHOD_KEYS, method_factory, "Method | list[Method]")


def scenario_factory(build: Callable[..., Scenario]) -> Callable[..., Any]:
    """Make a kind of scenario. The sections below join its docstring.

    Parameters
    ----------
    name : str, optional
        Its name in the results; by default its kind.

    Returns
    -------
    Scenario or list of Scenario
        A sweep (a list of values for a setting that takes one) gives a list.
    """

    def kind(*values: Any, name: str | None = None, **given: Any) -> Scenario | list[Scenario]:
        finish = partial(finish_scenario, name=name, remake=kind)
        return _records(build, values, given, ["name"], finish)

    return _published(kind, build, {"name": None}, scenario_factory, "Scenario | list[Scenario]")


def _published(
    kind: Any, build: Any, common: Mapping[str, Any], documented: Any, result: str
) -> Callable[..., Any]:
    """`kind` under the name of `build`, showing every keyword that it takes."""
    entry = inspect.Parameter
    own = [setting.replace(annotation=entry.empty) for setting in parameters(build).values()]
    added = [entry(key, entry.KEYWORD_ONLY, default=value) for key, value in common.items()]
    update_wrapper(kind, build, assigned=("__module__", "__name__", "__qualname__"))
    kind.build = build
    kind.__signature__ = inspect.Signature([*own, *added], return_annotation=result)
    if documented.__doc__:  # `python -OO` drops docstrings
        shared = sections(documented.__doc__)
        kind.__doc__ = with_parameters(build.__doc__, shared["Parameters"], shared["Returns"])
    return kind


def sections(docstring: str | None) -> dict[str, str]:
    """The text under each numpydoc heading, and under "" the text before the first."""
    opening, *rest = _SECTION.split(inspect.cleandoc(docstring or ""))
    return {"": opening} | {part.split("\n")[0]: part.split("\n", 2)[2] for part in rest}


def with_parameters(docstring: str | None, entries: str, returns: str = "") -> str:
    """The docstring with `entries` after its own Parameters, and `returns` around its Returns."""
    own = sections(docstring)
    opening = own.pop("")
    listed = "\n".join([own.pop("Parameters", ""), dedent(entries).strip()]).strip()
    if returns and "Returns" in own:
        result, meaning = returns.split("\n", 1)
        own["Returns"] = "\n".join([result, *own["Returns"].split("\n")[1:], meaning])
    parts = {"Parameters": listed, "Returns": returns} | own
    headed = [f"{title}\n{'-' * len(title)}\n{text}" for title, text in parts.items() if text]
    return "\n\n".join([opening, *headed])


def one_or_list(made: list[Any]) -> Any:
    return made[0] if len(made) == 1 else made


def finish_method(
    method: Method,
    kind: str,
    settings: Mapping[str, Any],
    changed: Mapping[str, Any],
    name: str | None = None,
    signals: Any = None,
    replicates: int | None = None,
    skip: Any = (),
    only: Any = (),
    max_n: int | None = None,
    dependence: str = "allow",
) -> Method:
    if signals is not None and method.joint:
        raise InputError(f"{kind} tests all signals together, so it takes no `signals`. Remove it.")
    if signals is not None:
        signals = checked("signals", signals, Annotated[Names, Field(min_length=1)])
        changed = {**changed, "signals": signals}
    if checked("dependence", dependence, Dependence) == "ignore":
        settings, changed = ({**given, "dependence": "ignore"} for given in (settings, changed))
        method = replace(method, takes=method.takes | DEPENDENT_ROWS, dependence="ignore")
    return replace(
        method,
        kind=kind,
        name=checked("name", name or kind, Label),
        settings=settings,
        spec=call_text(kind, changed),
        signals=signals,
        replicates=None if replicates is None else checked("replicates", replicates, Replicates),
        skip=checked("skip", skip, Names),
        only=checked("only", only, Names),
        max_n=checked("max_n", max_n, Count | None),
    )


def finish_scenario(
    scenario: Scenario,
    kind: str,
    settings: Mapping[str, Any],
    changed: Mapping[str, Any],
    name: str | None,
    remake: Callable[..., Any],
) -> Scenario:
    """A scenario that sets its own `stream_name` keeps it: a path must not decide the draws.

    It keeps too the value that it chose for any setting that was None.
    """
    spec = call_text(kind, changed)
    return replace(
        scenario,
        kind=kind,
        name=checked("name", name or kind, Label),
        settings={
            key: scenario.settings.get(key) if v is None else v for key, v in settings.items()
        },
        spec=spec,
        stream_name=scenario.stream_name or spec,
        remake=partial(remake, name=name, **changed),
    )


def _records(
    build: Callable[..., Any],
    values: tuple[Any, ...],
    given: dict[str, Any],
    common: Iterable[str],
    finish: Callable[..., Any],
) -> Any:
    """The finished record for these arguments; for a sweep, however short, a list of them."""
    declared = parameters(build)
    try:
        placed = inspect.Signature(list(declared.values())).bind_partial(*values).arguments
        given = dict(**placed, **given)
    except TypeError:
        mend = "Give each setting once, by name."
        raise InputError(f"{build.__name__} got too many values without a name. {mend}") from None
    given |= {key: _with_code(given[key]) for key in CODE_SETTINGS if key in given}
    made = []
    for settings in combinations(choices(build, given, common)):
        changed = {key: v for key, v in settings.items() if show(v) != show(declared[key].default)}
        made.append(finish(build(**settings), build.__name__, settings, changed))
    return made if any(is_sweep(given[key], declared[key]) for key in given) else made[0]


def _with_code(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_code(item) for item in value]
    return load_reference(value) if is_reference(value) else value
