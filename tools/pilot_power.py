"""Print the table of predicted and true power in docs/pilot.md. Run with `tests` on the path.

Arguments choose the designs whose names contain one of them.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from dependent_data import autoregression, walk

from simstudy import Study, analyze, run, scenarios
from simstudy.scenarios.pilot.ingredients import borrowed_signals

TABLES, PILOTS, REPLICATES = 600, 100, 20
Rng = np.random.Generator
PLAIN, PANEL = "y ~ x | 1", "y ~ x | cluster(unit) + time(t)"
SUBJECTS, DAILY = "y ~ x | cluster(unit)", "y ~ x | cluster(shop) + time(day)"


class Design(NamedTuple):
    """`table` gives one with no link. The power is for a `larger` one, if that is given."""

    table: Callable[[Rng], pd.DataFrame]
    formula: str
    slope: float
    larger: Callable[[Rng], pd.DataFrame] | None = None

    def linked(self, rng: Rng, large: bool = False) -> pd.DataFrame:
        table = (self.larger if large and self.larger else self.table)(rng)
        table["y"] += self.slope * table.x
        if "chance" in table:
            table["y"] = 1 * (table.pop("chance") < table.y)
        return table


def panel(rng: Rng, units: int, times: int, memory: float, level: float, **more: float):
    shape, (unit, t) = (units, times), np.divmod(np.arange(units * times), times)
    x = autoregression(more.get("signal_memory", memory))(rng, shape).ravel()
    y = autoregression(memory)(rng, shape).ravel() + rng.normal(0, level, units)[unit]
    table = pd.DataFrame({"unit": unit, "t": t, "x": x, "y": y})
    return table[rng.random(len(table)) >= more.get("missed", 0)]


def shops(rng: Rng, count: int, days: int) -> pd.DataFrame:
    table = panel(rng, count, days, 0.7, 2)
    return table.rename(columns={"unit": "shop", "t": "day"})


def shocked(rng: Rng, count: int, days: int, common: bool = False) -> pd.DataFrame:
    """Shops that share daily shocks, and perhaps a `common` signal."""
    table = panel(rng, count, days, 0.5, 2).rename(columns={"unit": "shop", "t": "day"})
    table["y"] += rng.normal(0, 1.5, days)[table.day]
    return table.assign(x=table.x.to_numpy()[table.day]) if common else table


def uneven(rng: Rng, count: int, days: int) -> pd.DataFrame:
    """Shops that daily shocks move by different amounts, in both variables."""
    table = shops(rng, count, days)
    shocks = rng.normal(1, 0.3, count)[table.shop] * rng.normal(0, 1.5, days)[table.day]
    return table.assign(x=table.x + shocks, y=table.y + shocks)


def busy_days(rng: Rng, days: int) -> pd.DataFrame:
    dates = pd.date_range("2024", periods=days).repeat(6)
    x, y = rng.normal(size=(2, len(dates))) + rng.normal(size=days).repeat(6)
    return pd.DataFrame({"date": dates, "x": x, "y": y})


def seasonal(rng: Rng, weeks: int) -> pd.DataFrame:
    dates = pd.date_range("2021", periods=weeks, freq="W")
    wave = np.sin(2 * np.pi * (np.arange(weeks) / 52.18 + rng.random()))
    x, y = autoregression(0.3)(rng, (2, weeks)) + 1.5 * wave
    return pd.DataFrame({"date": dates, "x": 1 * (x > 0), "y": y})


def decembers(rng: Rng) -> pd.DataFrame:
    dates = pd.date_range("2019", periods=72, freq="MS")
    x, y = autoregression(0.4)(rng, (2, 72)) + 4 * (dates.month == 12)
    return pd.DataFrame({"date": dates, "x": x, "y": y})


def crowded_days(rng: Rng) -> pd.DataFrame:
    t = np.arange(60).repeat(rng.poisson(5, 60))
    x, y = autoregression(0.7)(rng, (2, 60))[:, t]
    return pd.DataFrame({"t": t, "x": x, "y": (y + rng.normal(size=len(t))) / np.sqrt(2)})


def wandering(rng: Rng) -> pd.DataFrame:
    x, z = rng.normal(size=(2, 80))
    y = walk(rng, (1, 80))[0]
    return pd.DataFrame({"t": np.arange(80), "x": x, "z": z, "y": z + y / np.diff(y).std()})


def slopes(rng: Rng, sd: float, two_values: bool = False, binary: bool = False) -> pd.DataFrame:
    unit = np.arange(18).repeat(40 if binary else 24)
    x = rng.integers(0, 2, len(unit)) if two_values else rng.normal(size=len(unit))
    y = rng.normal(0, sd, 18)[unit] * (x - two_values / 2)
    table = pd.DataFrame({"unit": unit, "x": x})
    if binary:
        return table.assign(y=0.4 + y, chance=rng.random(len(unit)))
    return table.assign(y=y + rng.normal(size=18)[unit] + rng.normal(size=len(unit)))


def crossover(rng: Rng, units: int, periods: int = 2, level: float = 1.5, covariate: bool = False):
    unit, period = np.divmod(np.arange(units * periods), periods)
    y = 0.8 * period + rng.normal(0, level, units)[unit] + rng.normal(0, 0.6, len(unit))
    table = pd.DataFrame({"subject": unit, "period": period + 1, "x": (unit + period) % 2, "y": y})
    z = rng.normal(size=len(unit))
    return table.assign(z=z, y=y + z / 2) if covariate else table


def clinics(rng: Rng, units: int, periods: int = 2, rows: int = 25) -> pd.DataFrame:
    """A crossover, or with more periods a stepped wedge."""
    unit, period = np.divmod(np.arange(units * periods).repeat(rows), periods)
    x = (unit + period) % 2 if periods == 2 else 1 * (period > unit % (periods - 1))
    cells = rng.normal(0, 0.25, (units, periods)) + rng.normal(0, 0.3, (units, 1))
    y = 0.3 * period + cells[unit, period] + rng.normal(size=len(x))
    return pd.DataFrame({"clinic": unit + 1, "period": period + 1, "x": x, "y": y})


def interrupted(rng: Rng, months: int, share: float = 0.5, count: int = 1) -> pd.DataFrame:
    """In each further shop the flag comes a fifth of the time later."""
    shop, t = np.divmod(np.arange(count * months), months)
    x = 1 * (t >= (share + shop / 5) * months)
    y = autoregression(0.3)(rng, (count, months)).ravel() + 2 * shop
    return pd.DataFrame({"shop": shop, "t": t, "x": x, "y": y})


def with_gaps(rng: Rng, months: int) -> pd.DataFrame:
    return interrupted(rng, months, 0.6)[rng.random(months) >= 0.1].copy()


def of(table: Callable[..., pd.DataFrame], *values: float, **named: float):
    return lambda rng: table(rng, *values, **named)


DESIGNS = {
    "30 subjects, 6 visits, AR 0.7": Design(of(panel, 30, 6, 0.7, 1), PANEL, 0.17),
    "the same, with the subjects in Z": Design(of(panel, 30, 6, 0.7, 1), f"{PANEL} + C(unit)", 0.2),
    "30 subjects, 10 visits of which 35% are missed": Design(
        of(panel, 30, 10, 0.7, 1, missed=0.35), PANEL, 0.17
    ),
    "20 subjects that differ by much, 8 visits, AR 0.95 for the noise alone": Design(
        of(panel, 20, 8, 0.95, 2, signal_memory=0), PANEL, 0.045
    ),
    "one series of 60 rows, AR 0.85": Design(of(panel, 1, 60, 0.85, 0), "y ~ x | time(t)", 0.28),
    "a random walk of 80 rows, with a covariate": Design(wandering, "y ~ x | z + time(t)", 0.2),
    "60 days of about 5 rows, which share the signal": Design(
        crowded_days, "y ~ x | time(t)", 0.25
    ),
    "20 shops that share daily shocks for 10 days": Design(of(shocked, 20, 10), DAILY, 0.19),
    "12 such shops for 40 days, which share the signal too": Design(
        of(shocked, 12, 40, True), DAILY, 0.65
    ),
    "18 subjects whose slopes differ": Design(of(slopes, 0.3), SUBJECTS, 0.2),
    "the same, for a signal of two values": Design(of(slopes, 0.5, True), SUBJECTS, 0.4),
    "the same, for a yes/no outcome too": Design(of(slopes, 0.2, True, True), SUBJECTS, 0.14),
    "two shops in Z, 60 days each, AR 0.7": Design(of(shops, 2, 60), "y ~ x | shop", 0.25),
    "five shops in Z that share daily shocks for 120 days, from pilots of 40": Design(
        of(shocked, 5, 40), "y ~ x | shop", 0.12, of(shocked, 5, 120)
    ),
    "72 months, with a peak in both variables each December": Design(decembers, PLAIN, 0.35),
    "ten shops that daily shocks move unevenly in both variables, for 40 days": Design(
        of(uneven, 10, 40), "y ~ x | shop", 0.13
    ),
    "80 days of 6 rows that move both variables, from pilots of 40": Design(
        of(busy_days, 40), PLAIN, 0.12, of(busy_days, 80)
    ),
    "a yes/no signal that shares a yearly wave for 78 weeks, from pilots of 156": Design(
        of(seasonal, 156), PLAIN, 0.65, of(seasonal, 78)
    ),
    "a crossover of 24 subjects": Design(of(crossover, 24), PLAIN, 0.45),
    "a crossover of 18 subjects, as ABA and BAB": Design(of(crossover, 18, 3), PLAIN, 0.4),
    "a crossover of 48 subjects with a covariate, from pilots of 16": Design(
        of(crossover, 16, 2, 3, True), "y ~ x | z", 0.3, of(crossover, 48, 2, 3, True)
    ),
    "a crossover of 16 clinics, with 25 rows a period": Design(of(clinics, 16), PLAIN, 0.27),
    "a crossover of 8 clinics": Design(of(clinics, 8), PLAIN, 0.4),
    "a stepped wedge of 10 clinics in 6 periods": Design(of(clinics, 10, 6, 8), PLAIN, 0.45),
    "a flag for the second half of 48 months, AR 0.3": Design(of(interrupted, 48), PLAIN, 2.5),
    "such a flag, with the time in Z": Design(of(interrupted, 48), "y ~ x | t", 2.5),
    "the same for 120 months of which a tenth are missed, from pilots of 60": Design(
        of(with_gaps, 60), "y ~ x | t", 2.5, of(with_gaps, 120)
    ),
    "a flag for the second half of 96 months, from pilots of 48": Design(
        of(interrupted, 48), "y ~ x | time(t)", 1.8, of(interrupted, 96)
    ),
    "such flags in two shops": Design(of(interrupted, 40, 0.4, 2), "y ~ x | shop", 1.7),
}


def is_found(design: Design, seed: int) -> bool:
    table = design.linked(np.random.default_rng([1, seed]), large=True)
    return bool(analyze(table, design.formula).pvalue[0] <= 0.05)


def predicted(design: Design, seed: int) -> float:
    """For the design's slope, which `effect` takes per SD of the signal as the pilot shows it."""
    rng = np.random.default_rng([2, seed])
    table = design.linked(rng)
    pilot = partial(scenarios.pilot, table, design.formula)
    scenario = pilot(effect=design.slope * borrowed_signals(pilot(effect=0)).scale)
    n = len(design.larger(rng) if design.larger else table)
    study = Study(scenario, "auto", n, REPLICATES, seed=seed)
    return float((run(study, workers=0, progress=False).replicates().pvalue <= 0.05).mean())


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        if any(part in name for part in sys.argv[1:] or [""]):
            true = np.mean([is_found(design, seed) for seed in range(TABLES)])
            each = [predicted(design, seed) for seed in range(PILOTS)]
            print(f"| {name} | {true:.2f} | {np.mean(each):.2f} | {np.std(each):.2f} |", flush=True)
