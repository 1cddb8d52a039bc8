"""Batches of dependent rows, drawn without the package's scenarios."""

from dataclasses import replace

import numpy as np
from scipy import stats
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter

from simstudy.core import gaps
from simstudy.core.data import Batch, Column, Layout
from simstudy.core.method import Context
from simstudy.core.result import join_rows
from simstudy.tables import read_table


def autoregression(*weights, moving=(), draw=lambda rng, shape: rng.normal(size=shape)):
    top, bottom = [1, *moving], [1, *(-w for w in weights)]
    spread = np.linalg.norm(lfilter(top, bottom, np.eye(1, 2000)))

    def process(rng, shape):
        return lfilter(top, bottom, draw(rng, (*shape[:-1], shape[-1] + 300)))[..., 300:] / spread

    return process


def wave(period, height=0.8):
    def process(rng, shape):
        phase = rng.uniform(0, 2 * np.pi, (*shape[:-1], 1))
        cycle = np.sin(2 * np.pi * np.arange(shape[-1]) / period + phase)
        return height * cycle + 0.8 * rng.normal(size=shape)

    return process


def line(height=1.0):
    def process(rng, shape):
        signs = rng.choice([-1, 1], (*shape[:-1], 1))
        return signs * np.linspace(-height, height, shape[-1]) + 0.8 * rng.normal(size=shape)

    return process


def shared_within(codes, share):
    def process(rng, shape):
        levels = rng.normal(size=(*shape[:-1], codes.max() + 1))[..., codes]
        return np.sqrt(share) * levels + np.sqrt(1 - share) * rng.normal(size=shape)

    return process


def lots(size, share):
    return lambda rng, shape: shared_within(np.arange(shape[-1]) // size, share)(rng, shape)


def walk(rng, shape):
    return rng.normal(size=shape).cumsum(axis=-1) / np.sqrt(shape[-1] / 6)


def slow_under_noise(rng, shape):
    return 0.6 * autoregression(0.98)(rng, shape) + 0.8 * rng.normal(size=shape)


SERIES = {
    "independent": autoregression(),
    "AR 0.5": autoregression(0.5),
    "AR 0.8": autoregression(0.8),
    "AR 0.95": autoregression(0.95),
    "random walk": walk,
    "slow drift under noise": slow_under_noise,
    "weekly wave": wave(7),
    "trend": line(),
    "lots of 20": lots(20, 0.3),
}


def long_memory(rng, shape):
    steps = np.arange(1, 300)
    return autoregression(moving=np.cumprod((steps - 0.6) / steps))(rng, shape)


def two_regimes(rng, shape):
    switches = (rng.random(shape) < 0.03).cumsum(axis=-1) + rng.integers(2, size=(*shape[:-1], 1))
    return 1.5 * (switches % 2) + 0.7 * rng.normal(size=shape)


def tool_wear(rng, shape):
    start = rng.integers(45, size=(*shape[:-1], 1))
    return (np.arange(shape[-1]) + start) % 45 / 20 + 0.75 * rng.normal(size=shape)


def counts(rng, shape):
    return rng.poisson(2 * np.exp(0.5 * autoregression(0.9)(rng, shape))) / 2


def integrated_walk(rng, shape):
    return walk(rng, shape).cumsum(axis=-1) / 180


def threshold_autoregression(rng, shape):
    values = rng.normal(size=shape)
    for i in range(1, shape[-1]):
        values[..., i] += np.where(values[..., i - 1] > 0, 0.9, 0.3) * values[..., i - 1]
    return values / 1.8


def queue(rng, shape):
    """The waits at a counter that is busy nine tenths of the time."""
    totals = (0.9 * rng.exponential(size=shape) - rng.exponential(size=shape)).cumsum(axis=-1)
    return (totals - np.minimum(np.minimum.accumulate(totals, axis=-1), 0)) / 6


def sticky_sensor(rng, shape):
    fresh = np.where(rng.random(shape) < 0.25, np.arange(shape[-1]), 0)
    return np.take_along_axis(rng.normal(size=shape), np.maximum.accumulate(fresh, axis=-1), -1)


def quickening_wave(rng, shape):
    phase = rng.uniform(0, 2 * np.pi, (*shape[:-1], 1))
    return 0.8 * np.sin((np.arange(shape[-1]) / 50) ** 2 + phase) + 0.8 * rng.normal(size=shape)


def monthly_on_a_walk(rng, shape):
    months = rng.normal(size=(*shape[:-1], 12))[..., np.arange(shape[-1]) % 12]
    return 0.5 * (months + walk(rng, shape) + rng.normal(size=shape))


def calendar(days):
    return np.datetime64("2023-01-01") + np.arange(days)


def on_days(chosen, height, rng, shape):
    """The same days move every series, each by an amount of its own."""
    return rng.normal(0, height, (*shape[:-1], 1)) * chosen + autoregression(0.4)(rng, shape)


def month_ends(rng, shape):
    months = calendar(shape[-1] + 3).astype("M8[M]")
    return on_days(months[3:] != months[:-3], 1.5, rng, shape)


def working_days(rng, shape):
    worked = np.flatnonzero(np.random.default_rng(0).random(2 * shape[-1]) > 0.04)[: shape[-1]]
    return 0.7 * rng.normal(size=(*shape[:-1], 5))[..., worked % 5] + rng.normal(size=shape)


def paydays(rng, shape):
    days = calendar(shape[-1])
    return on_days(np.isin((days - days.astype("M8[M]")).astype(int), [0, 14]), 2, rng, shape)


def zeroed_gauge(rng, shape):
    totals = rng.normal(size=shape).cumsum(axis=-1)
    return (totals - totals[..., np.arange(shape[-1]) // 50 * 50]) / 5 + 0.5 * rng.normal(
        size=shape
    )


def shifts(rng, shape):
    levels = rng.normal(size=(*shape[:-1], 3))[..., np.arange(shape[-1]) // 8 % 3]
    return 0.6 * levels + autoregression(0.5, draw=lambda r, s: r.standard_t(3, s) / 2)(rng, shape)


def tides(rng, shape):
    return (wave(12.42)(rng, shape) + wave(25.82)(rng, shape)) / np.sqrt(2)


def rolling_mean(rng, shape):
    days = rng.normal(size=(*shape[:-1], shape[-1] + 6))
    return lfilter(np.ones(7), [np.sqrt(7)], days)[..., 6:]


def rainfall(rng, shape):
    chance, wet = rng.random(shape), np.zeros(shape, dtype=bool)
    for day in range(shape[-1]):
        wet[..., day] = chance[..., day] < np.where(wet[..., day - 1], 0.7, 0.15)
    return wet * rng.gamma(0.8, 1.8, shape)


def outbreaks(rng, shape):
    starts = (rng.random(shape) < 0.02) * rng.exponential(10, shape)
    return rng.poisson(1 + lfilter([1], [1, -0.85], starts)) / 3


def warm_up(rng, shape):
    each = (*shape[:-1], 1)
    offset, lasting = rng.normal(0, 3, each), rng.uniform(10, 40, each)
    return offset * np.exp(-np.arange(shape[-1]) / lasting) + rng.normal(size=shape)


def field_plots(rng, shape):
    """Patchy soil in a field 20 plots wide, whose lines are walked up and down in turn."""
    *each, n = shape
    soil = gaussian_filter(rng.normal(size=(*each, -(-n // 20), 20)), 2, axes=(-2, -1))
    soil[..., 1::2, :] = soil[..., 1::2, ::-1]
    walked = soil.reshape(*each, -1)[..., :n]
    return 0.7 * walked / walked.std(-1, keepdims=True) + 0.7 * rng.normal(size=shape)


def strike(rng, shape):
    """The same twelve rows move every series, each by an amount of its own."""
    during = np.arange(shape[-1]) // 12 == 17
    return rng.normal(0, 2, (*shape[:-1], 1)) * during + rng.normal(size=shape)


def stock_level(rng, shape):
    """Drawn down by a random demand, and refilled when it runs out."""
    return -rng.gamma(2, 0.1, shape).cumsum(axis=-1) % 3.5


def ageing_batteries(rng, shape):
    """Noise that grows, about a level that sags toward the end."""
    age = np.linspace(0, 1, shape[-1])
    return rng.normal(0, 2, (*shape[:-1], 1)) * age**4 + (0.5 + age) * rng.normal(size=shape)


def thermostat(rng, shape):
    values, heating = np.zeros(shape), np.ones(shape[:-1], bool)
    for i in range(1, shape[-1]):
        last = values[..., i - 1]
        heating = (last < -1) | (heating & (last < 1))
        values[..., i] = last + np.where(heating, 0.3, -0.15) + rng.normal(0, 0.1, shape[:-1])
    return values + 0.5 * rng.normal(size=shape)


def monthly_readings(rng, shape):
    """A meter that is read every 30 rows, with the rows between filled in along a line."""
    step, part = np.divmod(np.arange(shape[-1]), 30)
    read = rng.normal(size=(*shape[:-1], step[-1] + 2))
    filled = read[..., step] * (1 - part / 30) + read[..., step + 1] * part / 30
    return filled + 0.3 * rng.normal(size=shape)


def rankings(rng, shape):
    """A place in a chart of ten, which moves by a step at a time."""
    places = rng.integers(-1, 2, shape).cumsum(axis=-1) + rng.integers(18, size=(*shape[:-1], 1))
    return np.abs(places % 18 - 9) / 3


def beds(rng, shape):
    values = rng.poisson(8, shape)
    for i in range(1, shape[-1]):
        staying = rng.binomial(values[..., i - 1], 0.9)
        values[..., i] = np.minimum(staying + rng.poisson(0.8, shape[:-1]), 12)
    return values / 2


def shelf_price(rng, shape):
    return np.rint(2 * autoregression(0.97)(rng, shape)) / 2


def river(rng, shape):
    floods = (rng.random(shape) < 0.05) * rng.pareto(3, shape)
    return np.log1p(lfilter([8], [1, -0.9], floods)) + 0.1 * rng.normal(size=shape)


def returns(rng, shape):
    return np.exp(0.6 * autoregression(0.95)(rng, shape)) * autoregression(0.2)(rng, shape)


def two_machines(rng, shape):
    """Each drifts by itself, and makes five rows in its turn."""
    first, second = (autoregression(0.98)(rng, shape) for _ in range(2))
    return np.where(np.arange(shape[-1]) // 5 % 2, first, second) + 0.5 * rng.normal(size=shape)


FURTHER_SERIES = {
    "tool wear, reset every 45": tool_wear,
    "long memory, d = 0.4": long_memory,
    "AR(2) cycle": autoregression(1.5, -0.8),
    "two regimes": two_regimes,
    "hourly, with a daily season": autoregression(0.5, *[0] * 22, 0.6, -0.3),
    "counts with a drifting rate": counts,
    "integrated walk": integrated_walk,
    "weak weekly wave": wave(7, 0.3),
    "lots of 5": lots(5, 0.6),
    "a wave that quickens": quickening_wave,
    "threshold autoregression": threshold_autoregression,
    "waits in a queue": queue,
    "a sensor that sticks": sticky_sensor,
    "monthly season on a walk": monthly_on_a_walk,
    "a rush at month ends": month_ends,
    "weekdays, with holidays left out": working_days,
    "paydays": paydays,
    "a gauge that is zeroed every 50 rows": zeroed_gauge,
    "overcorrection": autoregression(moving=[-0.8]),
    "three shifts, with heavy tails": shifts,
    "tides": tides,
    "a strike of twelve days": strike,
    "a rolling mean of seven days": rolling_mean,
    "rainfall in wet and dry spells": rainfall,
    "counts with outbreaks": outbreaks,
    "an instrument that warms up": warm_up,
    "field plots, walked up and down": field_plots,
    "a stock that is refilled": stock_level,
    "batteries that age": ageing_batteries,
    "a room with a thermostat": thermostat,
    "a meter that is read monthly": monthly_readings,
    "a place in a chart": rankings,
}
# These played no part in the choice of the filter, the variance or the searches.
UNSEEN_SERIES = {
    "beds in use on a ward": beds,
    "a price that is set in whole steps": shelf_price,
    "a river with floods": river,
    "returns with calm and wild spells": returns,
    "two machines that take turns": two_machines,
}
# Clusters, the coefficient of variation of their sizes, the treated share and the ICC.
TRIALS = {
    "8 equal": (8, 0, 1 / 2, 0.1),
    "20 equal": (20, 0, 1 / 2, 0.1),
    "12 uneven": (12, 1, 1 / 2, 0.1),
    "12, 3 treated": (12, 0.7, 1 / 4, 0.2),
    "40 uneven": (40, 1, 1 / 3, 0.05),
}


def batch_of(x, y, groups=None, numbers=(), cluster=None, time=None):
    """`x` is (sets, signals, n), and the rest is (sets, n) or, if all sets share it, (n,)."""
    conditions = [Column(f"w{i}") for i in range(len(numbers))]
    columns = [np.atleast_2d(values) for values in numbers]
    if groups is not None:
        conditions.append(Column("z", tuple(range(groups.max() + 1))))
        columns.append(np.atleast_2d(groups))
    z = np.stack(np.broadcast_arrays(*columns), 1) if columns else np.empty((1, 0, y.shape[1]))
    signals = tuple(Column(f"x{j + 1}") for j in range(x.shape[1]))
    names = {
        name: name for name, given in (("cluster", cluster), ("time", time)) if given is not None
    }
    layout = Layout(Column("y"), signals, tuple(conditions), **names)
    cluster = None if cluster is None else np.atleast_2d(cluster)
    time = None if time is None else np.atleast_2d(time).astype(float)
    return Batch(layout, x.astype(float), y.astype(float), z.astype(float), cluster, time)


def series(process, sets, effect=0.0, n=400, signals=1, seed=1, link=lambda x: x, **given):
    """Signals and noise are separate draws of one process, in three groups mixed through time."""
    rng = np.random.default_rng(seed)
    groups = given.pop("groups", rng.integers(3, size=(sets, n)))
    x, noise = process(rng, (sets, signals, n)), process(rng, (sets, n))
    y = effect * link(x[:, 0]) + noise + groups
    given = {"time": np.arange(n)} | given
    return batch_of(x + np.atleast_2d(groups)[:, None], y, groups, **given)


def trial(clusters, variation, treated, icc, sets, effect=0.0, baseline=None, seed=1):
    """Clusters of 20 rows on average, assigned whole. A `baseline` risk gives a binary outcome."""
    rng, n = np.random.default_rng(seed), 20 * clusters
    shares = rng.gamma(1 / variation**2, size=(sets, clusters)) if variation else 1
    shares = np.broadcast_to(shares, (sets, clusters))
    ends = np.rint((n - clusters) * shares.cumsum(axis=1) / shares.sum(axis=1, keepdims=True))
    ends += np.arange(clusters) + 1
    cluster = (np.arange(n) >= ends[..., None]).sum(axis=1)
    x = cluster < round(treated * clusters)
    if baseline is None:
        levels = np.take_along_axis(rng.normal(size=(sets, clusters)), cluster, 1)
        y = effect * x + np.sqrt(icc) * levels + np.sqrt(1 - icc) * rng.normal(size=(sets, n))
    else:
        means = baseline + effect * (np.arange(clusters) < round(treated * clusters))
        risks = rng.beta(means * (1 / icc - 1), (1 - means) * (1 / icc - 1), (sets, clusters))
        y = rng.random((sets, n)) < np.take_along_axis(risks, cluster, 1)
    return batch_of(x[:, None], y, cluster=cluster)


def results(method, batch):
    """The method's rows, as a study would get them."""
    signals = method.tested(batch.layout)
    parts = [
        gaps.test_available(
            method, batch.sets(first, min(first + 200, len(batch))), Context(signals, "", first)
        )
        for first in range(0, len(batch), 200)
    ]
    return join_rows(parts)


def undeclared(batch):
    layout = replace(batch.layout, cluster=None, time=None)
    return replace(batch, layout=layout, cluster=None, time=None)


def as_found(data):
    """What `analyze` makes of a series with nothing declared."""
    signals, given = data.layout.signal_names, [column.name for column in data.layout.conditions]
    formula = f"y ~ {' + '.join(signals)} | {' + '.join(given) or 1}"
    return read_table(undeclared(data).to_frame(), formula, "auto").data(signals)


def pvalues_by_default(batch, *methods):
    """Each method's, as (methods, sets, signals), with nothing declared."""
    found = [as_found(batch.dataset(i)).as_batch() for i in range(len(batch))]
    return np.array([[results(method, one)["pvalue"][0] for one in found] for method in methods])


def assert_at_most(hits, rate):
    """No more hits than chance allows at this rate."""
    assert hits.sum() <= stats.binom.ppf(0.999, hits.size, rate), hits.mean()
