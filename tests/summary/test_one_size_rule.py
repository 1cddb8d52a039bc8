"""The same rejections of a true null get the same word in a study, a plan and a check."""

from functools import partial

import numpy as np
import pytest
from helpers import run_here
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import simstudy
from simstudy import methods, scenarios
from simstudy.core.method import Method
from simstudy.core.rates import Rate, size_word
from simstudy.core.result import Rows
from simstudy.report.findings import findings
from simstudy.testing import CheckFailed, assert_calibrated

LINK, NULL = scenarios.linear(effect=0.55, signals=1), scenarios.null(signals=1)


def evenly(rejections, batch, context):
    """Rejects so many of every 2,000 replicates, and wherever the link is beyond doubt."""
    replicates = context.first + np.arange(len(batch))[:, None]
    due = (replicates + 1) * rejections // 2000 > replicates * rejections // 2000
    linked = methods.gcm().test(batch, context)["pvalue"] < 1e-6
    return Rows(due.shape, {"pvalue": np.where(due | linked, 0.01, 0.5)})


def rejecting(rejections):
    return Method(partial(evenly, rejections), name="even", spec="even")


def checked(method, **keywords):
    try:
        return assert_calibrated(method, NULL, 50, levels=0.05, **keywords)
    except CheckFailed as failure:
        return failure.report


def word_in(text):
    return next((word for word in ("inflated", "a little high") if f"is {word}" in text), "")


@pytest.mark.parametrize(
    ("rejections", "word"),
    [(110, ""), (140, "a little high"), (150, "a little high"), (160, "inflated")],
)
def test_a_study_a_plan_and_a_check_use_one_word(rejections, word):
    method = rejecting(rejections)
    study = run_here([LINK, NULL], method, 50, 2000)
    plan = simstudy.plan(LINK, method, budget=8000, workers=0, progress=False)
    check = checked(method, max_replicates=2000, miss=1e-12)  # so that it runs all 2,000
    assert plan.size == check.findings[0].rate == rejections / 2000
    told = " ".join(findings(study.measures)), plan.text, check.findings[0].reason
    assert [word_in(text) for text in told] == [word] * 3
    refused = bool(study.recommendation().excluded), plan.n is None, check.verdict == "fail"
    assert refused == (word == "inflated",) * 3


def test_a_size_that_is_a_little_high_passes_and_is_told_everywhere():
    report = checked(rejecting(140))
    assert (report.verdict, word_in(str(report))) == ("pass", "a little high")
    choice = run_here([LINK, NULL], rejecting(140), 50, 2000).recommendation()
    assert (choice.best, word_in(str(choice))) == (["even"], "a little high")


def test_an_inflated_size_fails_though_the_sequential_test_alone_would_pass_it():
    report = checked(rejecting(152), max_replicates=8000)
    assert (report.verdict, word_in(report.findings[0].reason)) == ("fail", "inflated")


@given(st.integers(1, 5000), st.floats(0, 0.3), st.integers(1, 50))
def test_the_rule_is_an_exact_binomial_test(count, share, judged):
    hits = round(share * count)
    shown = binomtest(hits, count, 0.06, alternative="greater").pvalue <= 0.001 / judged
    assert (size_word(Rate(hits, count), 0.05, judged) == "inflated") == shown
