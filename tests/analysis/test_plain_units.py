"""Signals and outcomes with two values, and the first sentence."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from simstudy import Result, analyze, methods
from simstudy.analysis.report import build_report


@pytest.fixture(scope="module")
def trial():
    """Recovery of 31.5% on placebo and 50.3% on the drug."""
    recovered = np.repeat(["yes", "no", "yes", "no"], [63, 137, 151, 149])
    frame = pd.DataFrame({"arm": np.repeat(["placebo", "drug"], [200, 300]), "well": recovered})
    return frame.sample(frac=1, random_state=1)


DIFFERENCE = 151 / 300 - 63 / 200


def first_sentence(result):
    return result.summary().splitlines()[0].split(". ")[0]


@pytest.mark.parametrize("arms", [("placebo", "drug"), (0, 1), (1, 2), (10, 50), ("no", "Yes")])
@pytest.mark.parametrize("outcomes", [("no", "yes"), (0, 1), (1, 2), (False, True)])
def test_the_estimate_is_the_difference_in_shares(arms, outcomes, trial):
    frame = pd.DataFrame(
        {
            "arm": trial.arm.map(dict(zip(["placebo", "drug"], arms, strict=True))),
            "well": trial.well.map(dict(zip(["no", "yes"], outcomes, strict=True))),
        }
    )
    [row] = analyze(frame, "well ~ arm | 1").itertuples()
    assert row.estimate == pytest.approx(DIFFERENCE)
    assert row.se == pytest.approx(np.sqrt(0.315 * 0.685 / 200 + 0.25 / 300), rel=0.05)
    assert row.contrast == f"{arms[1]} - {arms[0]}"
    share = f"the share with well = {outcomes[1]}"
    assert row.unit == f"difference in {share}, {arms[1]} less {arms[0]}"


def test_the_first_sentence_gives_direction_size_and_unit(trial):
    result = analyze(trial, "well ~ arm | 1")
    assert first_sentence(result).startswith(
        "arm is linked to well: the share with well = yes is 18.8 percentage points higher where "
        "arm is drug (+0.188, drug less placebo; 95% interval 0.1"
    )
    assert "curved" not in result.verdicts.reason[0]
    assert result.verdicts.contrast[0] == "drug - placebo"


@pytest.mark.parametrize(
    "formula", ['well ~ C(arm, reference="drug") | 1', "C(well, reference=yes) ~ arm | 1"]
)
def test_a_reference_turns_the_sign(formula, trial):
    result = analyze(trial, formula)
    assert result.estimate[0] == pytest.approx(-DIFFERENCE)
    assert "points lower" in first_sentence(result)


def test_the_first_sentence_of_a_slope_a_curve_and_no_link():
    x, noise = np.random.default_rng(1).normal(size=(2, 400))
    x = np.append(x[:200], -x[:200])
    frame = pd.DataFrame({"x": 10 * x, "line": noise - x, "curve": noise + x**2, "flat": noise})
    line, curve, flat = (analyze(frame, f"{name} ~ x | 1") for name in frame.columns[1:])
    assert f"line is lower where x is higher ({line.estimate[0]:.2f}" in first_sentence(line)[:-1]
    assert line.unit[0] == "difference in line per SD of x"
    assert line.contrast[0] is None
    assert "curved" in first_sentence(curve)
    assert first_sentence(flat).startswith("There is no evidence")
    assert "per SD of x" in first_sentence(flat)


def test_a_margin_bounds_the_difference_itself():
    """3% are exposed, at a risk of 22% against 10%. Per SD that would be inside the margin."""
    rng, words = np.random.default_rng(1), []
    for _ in range(80):
        exposed = rng.random(1000) < 0.03
        frame = pd.DataFrame({"x": exposed * 1, "y": (rng.random(1000) < 0.1 + 0.12 * exposed) * 1})
        words.append(analyze(frame, "y ~ x | 1", margin=0.05).verdict[0])
    assert words.count("ruled out") <= 2


@pytest.mark.parametrize(("margin", "word"), [(0.29, "undecided"), (0.31, "ruled out")])
def test_each_end_of_a_lopsided_interval_is_set_against_the_margin(margin, word, trial):
    def lopsided(x, y, z, rng):
        return Result(0.5, 0.02, (-0.05, 0.3))

    assert analyze(trial, "well ~ arm | 1", lopsided, margin=margin).verdict[0] == word


def log_odds(x, y, z, rng):
    counts = pd.crosstab(x, y).to_numpy()
    estimate, se = np.log(counts).ravel() @ [1, -1, -1, 1], np.sqrt((1 / counts).sum())
    interval = (estimate - 1.96 * se, estimate + 1.96 * se)
    return Result(2 * stats.norm.sf(abs(estimate / se)), estimate, interval, se)


def test_a_plug_ins_estimate_is_not_called_a_difference_in_shares(trial):
    result = analyze(trial, "well ~ arm | 1", log_odds)
    assert result.estimate[0] == pytest.approx(np.log(151 / 149 * 137 / 63))
    assert result.unit[0] == "estimate of log_odds (in its own unit)"
    assert "+0.79" in first_sentence(result)
    blocks = build_report(result.evidence).blocks
    end = [block.get("text") for block in blocks].index("The data")
    for words in ("difference", "share", "slope", "per sd"):
        assert words not in f"{result.summary()} {blocks[:end]}".lower()


def test_a_plug_in_may_name_its_unit_and_the_margin_stays_in_ours(trial):
    named = methods.plugin(log_odds, unit="log odds ratio")
    assert "the log odds ratio is +0.79" in first_sentence(analyze(trial, "well ~ arm | 1", named))
    result = analyze(trial, "well ~ arm | 1", [named, methods.gcm()])
    assert result.verdicts.estimate[0] == pytest.approx(DIFFERENCE)


@pytest.mark.parametrize("outcome", ["event", "cost"])
def test_no_line_leaves_the_datas_range_and_events_are_rates(outcome):
    rng = np.random.default_rng(1)
    x, z = np.exp(1.5 * rng.normal(size=300)), rng.normal(size=300)
    frame = pd.DataFrame({"x": x, "z": z, "flag": rng.random(300) < 0.1})
    frame = frame.assign(event=(x > 3) + 1, cost=np.minimum(x, 4) + rng.random(300) / 9)
    report = build_report(analyze(frame, f"{outcome} ~ x + flag | z", "gcm").evidence)
    low, high = (0, 1) if outcome == "event" else (frame.cost.min(), frame.cost.max())
    lines = [line for axes in report.figures["trends.png"].axes for line in axes.lines]
    heights = np.concatenate([np.asarray(line.get_ydata(), float) for line in lines])
    assert low <= heights.min() < heights.max() <= high
    assert (len(heights) < 30) == (outcome == "event")
    if outcome == "event":
        assert np.isclose(heights, (x[frame.flag] > 3).mean()).any()


def test_what_decides_no_verdict_comes_last(trial):
    chosen = ["gcm", "omnibus", "residual_model(learner='linear')"]
    blocks = build_report(analyze(trial, "well ~ arm | 1", chosen).evidence).blocks
    parts = [block["text"] for block in blocks if block.get("level") == 2]
    assert parts[-1] == "Further views, which decide no verdict"
    assert blocks[-1]["name"] == "residuals"
