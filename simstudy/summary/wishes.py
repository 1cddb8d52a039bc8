"""Read what a user asks of a summary: which measures, at which levels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field

from simstudy.core.settings import Share, as_list, checked
from simstudy.summary.cell_rows import CellRows
from simstudy.summary.measures import MEASURES, Measure
from simstudy.summary.own_measures import mean_of, own_statistic
from simstudy.summary.statistics import STATISTICS, Statistic
from simstudy.support.errors import InputError, unknown

Chosen: TypeAlias = dict[str, Measure | Statistic]

_BUILT_IN: Chosen = {**MEASURES, **STATISTICS}
_LEVELS = Annotated[list[Share], Field(min_length=1), BeforeValidator(as_list)]


def chosen_levels(alpha: object) -> list[float]:
    return list(dict.fromkeys(checked("alpha", alpha, _LEVELS)))


def chosen_measures(measures: object, cells: Sequence[CellRows]) -> Chosen:
    chosen: Chosen = {}
    for name, wish in wishes(measures):
        if isinstance(wish, str):
            chosen[name] = _BUILT_IN.get(wish) or _stored_number(wish, cells)
        elif name in _BUILT_IN or name in chosen:
            raise InputError(
                f"There is a measure called {name!r} already. Give yours another name."
            )
        else:
            chosen[name] = own_statistic(name, wish)
    return chosen


def needs_interval(measure: Measure | Statistic) -> bool:
    return "low" in as_list(measure.needs)


def uses_alpha(measure: Measure | Statistic) -> bool:
    return measure.uses_alpha if isinstance(measure, Statistic) else measure.needs == "pvalue"


def wishes(measures: Any) -> Iterator[tuple[str, str | Callable[..., Any]]]:
    """Each measure's column, with its function or the name by which it is known."""
    if isinstance(measures, str):
        yield from ((name, name) for name in (_BUILT_IN if measures == "all" else [measures]))
    elif isinstance(measures, list | tuple):
        yield from (entry for wish in measures for entry in wishes(wish))
    elif callable(measures) and getattr(measures, "__name__", "").isidentifier():
        yield measures.__name__, measures
    elif isinstance(measures, Mapping) and all(
        isinstance(name, str) and callable(function) for name, function in measures.items()
    ):
        yield from measures.items()
    elif measures is not None:
        raise InputError(
            "`measures` takes names, and functions under names of their own, as in "
            '["auc", {"median": lambda rows: rows.estimate.median()}].'
        )


def _stored_number(name: str, cells: Sequence[CellRows]) -> Statistic:
    firsts = (cell.numbers(*piece) for cell in cells for piece in islice(cell.pieces(), 1))
    stored = dict.fromkeys(key for numbers in firsts for key in numbers)
    if name not in stored:
        raise unknown("measure", name, [*_BUILT_IN, *stored])
    return mean_of(name)
