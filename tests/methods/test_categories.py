from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import on_frame
from scipy import stats

from simstudy.core.data import Batch, Column, Layout
from simstudy.core.method import Context
from simstudy.methods import auto, omnibus


def batch_of(x, y, *z):
    """Integers are categories. Each array is (sets, n), or (n,) if all sets share it."""

    def column(name, values):
        return Column(name, tuple(range(values.max() + 1)) if values.dtype.kind == "i" else None)

    conditions = tuple(column(f"z{i}", values) for i, values in enumerate(z))
    layout = Layout(column("y", y), (column("x", x),), conditions)
    arrays = np.stack(np.broadcast_arrays(*map(np.atleast_2d, (y, x, *z))), axis=1).astype(float)
    return Batch(layout, arrays[:, 1:2].copy(), arrays[:, 0].copy(), arrays[:, 2:].copy())


def pvalues(batch, method=auto):
    return method().test(batch, Context((0,)))["pvalue"][:, 0]


def drawn(rng, logits):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=-1)


@pytest.mark.parametrize("method", [auto, omnibus])
@pytest.mark.parametrize("z", ["1", "C(block)", "C(block) + w"])
def test_levels_that_differ_are_not_each_others_noise(method, z):
    rng, plots = np.random.default_rng(1), np.arange(24)
    frame = pd.DataFrame({"x": np.repeat(list("ABCDEFGH"), 3), "block": plots % 3})
    frame = frame.assign(w=rng.normal(size=24), y=5 * (plots < 12) + rng.normal(size=24))
    rows = on_frame(method(), frame, f"y ~ x | {z}", detailed=True)
    assert rows["pvalue"].item() < 0.05
    assert rows.details[0, 0]["kind"] == "differs by category"
    if method is auto:
        alone = on_frame(omnibus(), frame, f"y ~ x | {z}")["pvalue"].item()
        assert rows.details[0, 0]["pvalues"]["omnibus"] == pytest.approx(alone)


@pytest.mark.parametrize("turned", [False, True])
def test_it_is_near_the_f_test(turned):
    levels = np.arange(48) // 6
    values = 1.2 * (levels % 2) + np.random.default_rng(2).normal(size=(200, 48))
    peer = stats.f_oneway(*values.reshape(200, 8, 6).swapaxes(0, 1), axis=1).pvalue
    own = pvalues(batch_of(values, levels) if turned else batch_of(levels, values))
    assert np.mean(own <= 0.05) > np.mean(peer <= 0.05) - 0.1


def test_it_is_near_the_chi_square_test():
    x = np.arange(200) % 5
    logits = np.broadcast_to(0.33 * np.outer(x % 2 * 2 - 1, [1, -1, 1, -1]), (150, 200, 4))
    y = drawn(np.random.default_rng(3), logits)
    peer = [stats.chi2_contingency(stats.contingency.crosstab(x, row).count).pvalue for row in y]
    assert np.mean(pvalues(batch_of(x, y)) <= 0.05) > np.mean(np.array(peer) <= 0.05) - 0.1


def test_one_rare_level_that_stands_out_is_found():
    x = np.repeat(np.arange(7), [50] * 6 + [4])
    y = 1.0 * ((np.arange(304) % 40 == 0) | (x == 6))
    assert pvalues(batch_of(x, y)).item() < 1e-3


@pytest.mark.parametrize("outcome", ["numbers", "categories"])
@pytest.mark.parametrize("numeric_z", [False, True])
def test_the_order_of_levels_and_rows_is_immaterial(outcome, numeric_z):
    rng = np.random.default_rng(4)
    z, order = rng.normal(size=150), rng.permutation(150)
    x, y = (drawn(rng, np.outer(z, np.linspace(-1, 1, k))) for k in (5, 3))
    y = y if outcome == "categories" else z**2 + 0.2 * x + rng.normal(size=150)
    z = z if numeric_z else np.digitize(z, [-1, 0, 1])
    other = batch_of((x[order] + 2) % 5, 2 - y[order], z[order])
    assert pvalues(other) == pytest.approx(pvalues(batch_of(x, y, z)), rel=1e-6)


@pytest.mark.parametrize("as_outcome", [int, float])
def test_counted_rows_are_as_if_written_out(as_outcome):
    x, y, z = np.indices((4, 3, 2)).reshape(3, -1)
    counts = np.random.default_rng(5).integers(5, 15, (1, 24)).astype(float)
    counted = replace(batch_of(x, y.astype(as_outcome), z), counts=counts)
    assert pvalues(counted) == pytest.approx(pvalues(counted.written_out()))


@pytest.mark.slow
@pytest.mark.parametrize("outcome", ["spread", "skewed", "rare", "categories"])
@pytest.mark.parametrize("numeric_z", [False, True])
def test_the_level_holds_where_z_drives_rare_levels(outcome, numeric_z):
    rng, shape = np.random.default_rng(6), (1500 if numeric_z else 5000, 150)
    groups, noise = rng.integers(4, size=shape), rng.normal(size=shape)
    z = rng.normal(size=shape) if numeric_z else groups - 1.5
    x = drawn(rng, z[..., None] * np.linspace(-1.5, 1.5, 6) - np.linspace(0, 4, 6))
    y = {
        "spread": z + np.exp(0.8 * z) * noise,
        "skewed": np.exp(z + noise),
        "rare": 1.0 * (0.6 * z + noise > 2),
        "categories": drawn(rng, z[..., None] * np.array([0, 0.5, 1]) - np.array([0, 1, 3])),
    }[outcome]
    found = pvalues(batch_of(x, y, z if numeric_z else groups))
    assert np.mean(found <= 0.05) < 0.06
    assert np.mean(found <= 0.004) < 0.006
