"""The `pilot` factory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike, fspath
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from simstudy.core.data import Batch, Data, Floats, Layout
from simstudy.core.factories import scenario_factory
from simstudy.core.normals import normals
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Names, Number, Positive
from simstudy.core.shares import sizes_by_share
from simstudy.core.truth import UNLINKED, Link, SignalTruth, Truth
from simstudy.scenarios.factory.kinds import EFFECT, saturate
from simstudy.scenarios.factory.outcomes import refuse_discrete_spread
from simstudy.scenarios.pilot.discrete import DiscreteLink, outcome_kind
from simstudy.scenarios.pilot.driver import Driver
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.links import MeanLink, Shape, SpreadLink, opposite_slopes
from simstudy.scenarios.pilot.pools import FEWEST_ROWS, pick_between
from simstudy.support.errors import InputError, unknown

LinkName = Literal[
    "linear", "u_shaped", "opposite_slopes", "variance_only", "threshold", "saturating"
]
TOO_SMALL = "The pilot is too small to trust"  # opens the notes that qualify an answer
_TRUSTED_ROWS = 100
_TRUSTED_GROUP_ROWS = 10


def _one_table(value: Any) -> Any:
    if isinstance(value, list | tuple):
        raise ValueError("it should be a path or a DataFrame")
    return fspath(value) if isinstance(value, PathLike) else value


@scenario_factory
def pilot(
    table: Annotated[Any, BeforeValidator(_one_table)],
    formula: str,
    link: LinkName | Callable[..., Any] = "linear",
    effect: Number = EFFECT,
    signal: str | None = None,
    signals: Names | None = None,
    at: Number = 1.0,
    steepness: Positive = 2.0,
) -> Scenario:
    """Data like your own table's, with any link in it removed and a chosen one added.

    Group shares, means and spreads, the signals' joint distribution and the shape of the noise
    come from `table`. `link` joins `signal` (by default the first) to the outcome, with an SD of
    `effect` in the outcome's units. `signals` draws only those named, beside the linked one.
    """
    settings = dict(locals())
    data, notes = _read(table, formula)
    fit = Fit.of(data)
    linked = _linked_position(signal, data.layout)
    notes += [*_cautions(fit), *_tiny_effect(fit, effect)]
    if signals is not None:
        kept = sorted({linked, *(_position(name, data.layout) for name in signals)})
        fit, linked = fit.with_signals(kept), kept.index(linked)
    driver = Driver.of(fit, linked)
    curves = {"u_shaped": np.square, "threshold": partial(np.less, at)}
    curves["saturating"] = partial(saturate, steepness)
    outcome = _outcome(fit, driver, link, link if callable(link) else curves.get(link), effect)
    name = getattr(link, "__name__", "own") if callable(link) else link
    return Scenario(
        draw=PilotDraw(fit, linked, driver, outcome),
        layout=fit.data.layout,
        truth=_truth(fit, linked, driver, outcome, link if effect else None),
        min_rows=int(data.groups.max()) + len(data.continuous) + 5,
        only=partial(_only, settings),
        notes=tuple(notes),
        stream_name=f"pilot {data.n} {len(fit.data.x)} {linked} {name} {effect}",
    )


def _only(settings: dict[str, Any], names: tuple[str, ...]) -> Scenario:
    return pilot(**settings | {"signals": names})


def _read(source: Any, formula: str) -> tuple[Data, list[str]]:
    from simstudy.tables import read_table

    table = read_table(source, formula)
    notes, rows = list(table.notes), table.complete(table.formula.signals)
    if not rows.all():
        notes.append(f"The pilot uses the {rows.sum():,} of {len(rows):,} rows with every signal.")
    if rows.sum() < FEWEST_ROWS:
        raise InputError("The pilot has too few complete rows. Add rows, or name fewer signals.")
    data = table.data(table.formula.signals, rows)
    outcome = data.layout.outcome
    if outcome.classes > 2 or not np.ptp(data.y):
        raise InputError(
            f"A pilot's outcome must be a number that varies or have two categories, but "
            f"{outcome.name!r} has {len(np.unique(data.y))} value(s). Recode it."
        )
    return data, notes


def _linked_position(signal: str | None, layout: Layout) -> int:
    if signal is not None:
        return _position(signal, layout)
    return next((i for i, column in enumerate(layout.signals) if column.classes <= 2), 0)


def _position(name: str, layout: Layout) -> int:
    if name not in layout.signal_names:
        raise unknown("signal", name, layout.signal_names)
    return layout.signal_names.index(name)


def _cautions(fit: Fit) -> list[str]:
    data, sizes, cautions = fit.data, np.bincount(fit.data.groups), []
    free = data.n - len(sizes) - len(data.continuous)
    if free < _TRUSTED_ROWS - 10:
        cautions.append(
            f"{TOO_SMALL} closely: {data.n} rows fix the outcome's variance "
            f"only to about ±{196 * np.sqrt(2 / free):.0f}%, and a sample size planned from it is "
            "as uncertain. Plan for the upper end, or gather more pilot rows."
        )
    if small := int((sizes < _TRUSTED_GROUP_ROWS).sum()):
        cautions.append(
            f"{TOO_SMALL} in {small:,} of its {len(sizes):,} groups, which "
            f"have under {_TRUSTED_GROUP_ROWS} rows. A group with under {FEWEST_ROWS} takes its "
            "spread from the whole pilot."
        )
    return cautions


def _tiny_effect(fit: Fit, effect: float) -> list[str]:
    sd = np.sqrt(fit.variances[0] @ fit.pools.shares)
    if not 0 < abs(effect) < sd / 100:
        return []
    return [
        f"An effect of {effect:g} is tiny beside the outcome's SD of {sd:.3g} given Z. Set "
        f"`effect` in the units of {fit.data.layout.outcome.name!r}."
    ]


def _outcome(fit: Fit, driver: Driver, link: Any, curve: Any, effect: float) -> Any:
    kind = outcome_kind(fit)
    if link == "variance_only":
        refuse_discrete_spread(kind)
        return SpreadLink.of(fit, driver, effect)
    cancelling = link == "opposite_slopes"
    slopes = opposite_slopes(fit, driver) if cancelling else np.ones(len(fit.pools.sizes))
    shape = Shape.under(driver, curve or np.positive, slopes)
    return (MeanLink if kind == "continuous" else DiscreteLink).of(fit, driver, shape, effect)


def _truth(fit: Fit, linked: int, driver: Driver, outcome: Any, link: Any) -> Truth:
    """`link` is None at effect 0. Signals tied to the linked one are linked through it."""
    pools, blocks, truths = fit.pools, fit.block[1:], {}
    sds = np.sqrt(fit.variances[1:] @ pools.shares)
    for j, column in enumerate(fit.data.layout.signals):
        tied = bool((blocks == blocks[j]).sum() > 1)
        alone, given_others, beta = UNLINKED, UNLINKED, 0.0
        if link is not None and blocks[j] == blocks[linked]:
            points = driver.points if j == linked else pools.centred(fit.stock[j + 1]) / sds[j]
            alone, beta = _moved(driver.means(points * outcome.shift), outcome, pools.shares)
            if j == linked:
                alone = replace(alone, median=isinstance(outcome, MeanLink) or None)
                unsure = tied and link not in ("linear", "variance_only")
                changes = {"covariance": None, "average_covariance": None} if unsure else {}
                given_others = replace(alone, **changes)
        values = {"beta": beta} if column.classes <= 2 else {}
        truths[column.name] = SignalTruth(alone, given_others, tied, values)
    return Truth(truths, truths[fit.data.layout.signal_names[linked]].alone)


def _moved(covariances: Floats, outcome: Any, shares: Floats) -> tuple[Link, float]:
    negligible = 1e-9 * np.abs(outcome.shift).max()
    beta = float(f"{shares @ covariances:.12g}")
    in_a_pool, on_average = (bool(np.abs(v).max() > negligible) for v in (covariances, beta))
    moves_mean = not isinstance(outcome, SpreadLink)
    return Link(True, moves_mean, None, in_a_pool, on_average), beta if on_average else 0.0


@dataclass(frozen=True)
class PilotDraw:
    """Holds the pilot's numbers, so that a worker needs no file."""

    fit: Fit
    linked: int
    driver: Driver
    outcome: MeanLink | SpreadLink | DiscreteLink

    def __call__(self, n: int, sets: int, rng: np.random.Generator) -> Batch:
        fit, data = self.fit, self.fit.data
        sizes = np.bincount(data.groups)
        bounds = np.append(0, sizes.cumsum())
        groups = np.arange(len(sizes)).repeat(sizes_by_share(sizes / data.n, n))[None]
        rows = pick_between(bounds, groups, sets, rng) if len(data.continuous) else bounds[groups]
        pool = fit.pools.of_row[rows]
        x = normals(rng, sets, len(data.x), n)
        x *= fit.blur[1:].take(pool, axis=1).swapaxes(0, 1)
        x += self._borrowed(pool, sets, rng)
        y = self.outcome.draw(self.driver(x[:, self.linked], pool), rows, pool, rng)
        x += fit.trend[1:].take(rows, axis=1).swapaxes(0, 1)
        return Batch(data.layout, x, y, np.ascontiguousarray(data.z[:, rows].swapaxes(0, 1)))

    def _borrowed(self, pool: Any, sets: int, rng: np.random.Generator) -> Floats:
        """Residuals as (sets, signals, n). The signals of one block share each row's donor."""
        stock = self.fit.stock[1:]
        blocks, block_of = np.unique(self.fit.block[1:], return_inverse=True)
        donors = self.fit.pools.pick(pool[:, None], (sets, len(blocks)), rng)
        if len(blocks) < len(stock):
            donors = donors.take(block_of, axis=1)
        donors += stock.shape[1] * np.arange(len(stock))[:, None]
        return stock.take(donors)
