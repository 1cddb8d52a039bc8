"""`plot` and `table` show the summary's own numbers, each in a place of its own."""

import io
import re
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pandas as pd
import pytest
from helpers import row_of, run_here
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from simstudy import InputError, Result, methods, scenarios

AWKWARD = r"_a$\nope{$ <b>&|50%"
FACTORS = ["n", "effect", "groups", "method", "scenario", "shift", "signal", "alpha"]


def shifted(x, y, z, rng, shift=0.0):
    if len(x) < 50 and rng.random() < 0.2:
        raise ValueError("no convergence")
    return Result(rng.random(), estimate=shift + rng.normal(), interval=(shift - 1, shift + 1))


@pytest.fixture(scope="module")
def results():
    links = scenarios.linear(effect=[0, 0.3], groups=[2, 4], signals=2)
    tests = ["gcm", methods.plugin(shifted, shift=[0.5, 2], name=AWKWARD), "correlation"]
    return run_here([links, scenarios.u_shaped(signals=2, groups=3)], tests, [40, 80], 30)


def drawn(figure):
    """Each panel's title, with its lines by their labels."""
    return {
        axes.get_title(): {
            line.get_label(): line.get_xydata()
            for line in axes.lines
            if not line.get_label().startswith("_child")
        }
        for axes in figure.axes
    }


def test_a_table_holds_the_summary_s_values_and_errors(results):
    where = {"scenario": "linear", "effect": 0.3, "n": 80}
    table = results.table("bias", rows="groups", columns="method", where=where)
    assert list(table.to_frame()) == ["gcm", f"{AWKWARD}(shift=0.5)", f"{AWKWARD}(shift=2)"]
    for groups in (2, 4):
        row = row_of(results.summary(), **where, groups=groups, method="gcm", signal="x1")
        assert table.to_frame().loc[groups, "gcm"] == row["bias"]
        assert table.to_frame(errors=True).loc[groups, "gcm"] == row["bias_mcse"]
        assert f"{row['bias']:z.3f} ({row['bias_mcse']:.3f})" in repr(table)
    assert table.notes[0] == "Bias for linear (effect=0.3), n = 80, signal x1."


@given(st.permutations(FACTORS), st.integers(0, 2), st.integers(0, 2))
def test_no_choice_of_rows_and_columns_loses_or_merges_a_result(results, order, down, across):
    rows, columns = order[:down], order[down : down + across]
    shown = results.table("cpu_ms", rows or None, columns or None).to_frame().to_numpy()
    summary = results.summary().query("signal != 'any'")
    wanted = summary if "signal" in rows + columns else summary.query("signal == 'x1'")
    assert sorted(shown[~np.isnan(shown)]) == sorted(wanted["cpu_ms"].dropna())


def test_a_plot_gives_whatever_else_varies_its_own_panels(results):
    panels = drawn(results.plot("rejection_rate", x="n", hue="method", col="scenario"))
    assert len(panels) == 5
    summary = results.summary().query("method == 'gcm' and signal == 'x1'")
    wanted = summary.query("scenario == 'linear' and effect == 0.3 and groups == 4")
    line = next(lines for title, lines in panels.items() if "0.3" in title and "=4" in title)["gcm"]
    assert line.tolist() == wanted[["n", "rejection_rate"]].to_numpy().tolist()


def test_a_scenario_that_does_not_sweep_a_setting_stands_at_its_own_value(results):
    panels = drawn(results.plot(x="groups", where={"n": 80, "method": "gcm"}, col="scenario"))
    at = {title.split()[0]: lines.popitem()[1][:, 0].tolist() for title, lines in panels.items()}
    assert at == {"linear": [2, 4], "u_shaped": [3]}


def test_a_method_s_setting_joins_its_variants_and_others_are_level(results):
    figure = results.plot("mean_estimate", x="shift", where={"scenario": "u_shaped", "n": 80})
    [lines] = drawn(figure).values()
    baseline, swept, _ = lines.values()
    assert baseline[0, 1] == baseline[1, 1]
    assert swept == pytest.approx(np.array([[0.5, 0.5], [2, 2]]), abs=0.6)


def test_on_the_user_s_axes_each_result_gets_its_own_line(results):
    figure = Figure()
    axes = figure.subplots(1, 2)[1]
    assert results.plot(ax=axes, where={"effect": 0.3, "method": ["gcm", "correlation"]}) is figure
    assert len(drawn(figure)[axes.get_title()]) == 4
    assert axes.get_ylabel() == "Rejection rate, signal x1"
    assert "hollow: inflated size" in [text.get_text() for text in axes.get_legend().texts]


def test_the_default_axis_is_what_varies(results):
    one_n = {"n": 80, "scenario": "linear", "effect": 0.3, "method": "gcm"}
    assert results.plot(where=one_n).axes[0].get_xlabel() == "groups"
    listed = results.plot(where={"n": 80, "scenario": "u_shaped", "shift": 2}).axes[0]
    assert listed.get_yticklabels()[0].get_text() == "gcm"


def test_other_levels_further_measures_and_the_user_s_own():
    results = run_here(scenarios.linear(effect=[0, 0.2], signals=1), "gcm", 40, 30)
    asked = {"alpha": [0.01, 0.2], "measures": ["auc", {"mid": lambda r: r["pvalue"].median()}]}
    names = ["rejection_rate", "auc", "mid"]
    wanted = results.summary(**asked).query("effect > 0 and signal == 'x1'")[names]
    asked["measures"] = asked["measures"][1]
    table = results.table(names, rows="alpha", where={"effect": 0.2}, **asked)
    assert table.to_frame().to_numpy().tolist() == wanted.to_numpy().tolist()


def test_failures_and_inflated_sizes_are_marked(results):
    table = results.table(rows="n", where={"scenario": "u_shaped", "shift": 2})
    small, large = (line for line in repr(table).splitlines() if re.match("[48]0 ", line))
    assert ("†" in small, "†" in large, large.endswith("*")) == (True, False, True)
    assert "Some replicates failed" in table.notes[-1]


def test_names_stay_text(results):
    where = {"scenario": "u_shaped", "shift": 2}
    table, name, texts = results.table(where=where), f"{AWKWARD}(shift=2)", []
    parser = HTMLParser()
    parser.handle_data = texts.append
    for page in (table.to_html(), MarkdownIt().enable("table").render(table.to_markdown())):
        parser.feed(page)
        assert name in texts
        texts.clear()
    for x in ("n", "method"):
        svg = io.StringIO()
        results.plot(x=x, where=where).savefig(svg, format="svg")  # bad mathematics would raise
        assert "nope" in svg.getvalue()


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda r: r.plot("rejection"), "Did you mean 'rejection_rate'"),
        (lambda r: r.plot("power"), "Size and power are both the measure 'rejection_rate'"),
        (lambda r: r.plot(x="noise"), "does not vary 'noise'. Use one of: .*groups"),
        (lambda r: r.plot(x="n", hue="n"), "two places"),
        (lambda r: r.plot(col="scenario", ax=Figure().subplots()), "cannot hold 5 panels"),
        (lambda r: r.table(where={"n": 50}), "Its values are 40 and 80"),
        (lambda r: r.table("first_rate"), "None of these results has a value"),
        (lambda r: r.table().to_latex(label="a}"), "needs a `caption`"),
    ],
)
def test_a_mistake_gets_its_mend(results, call, message):
    with pytest.raises(InputError, match=message):
        call(results)


def test_the_effect_may_go_by_its_own_name():
    trial = run_here(scenarios.trial(cohens_d=[0, 0.5, 1]), "regression", 40, 20)
    frames = [trial.table(rows=name).to_frame() for name in ("effect", "cohens_d")]
    pd.testing.assert_frame_equal(*frames, check_names=False)
    assert frames[0].index.tolist() == [0, 0.5, 1]


def ridge(x, y, z, *, alpha=1.0):
    return Result(estimate=x @ y / (x @ x + alpha), interval=(-np.inf, np.inf))


def test_a_setting_may_be_called_alpha():
    results = run_here("linear(signals=1)", methods.plugin(ridge, alpha=[1, 100]), 40, 10)
    assert results.table("bias", rows="alpha").to_frame().index.tolist() == [1, 100]
    both = results.table("bias", rows="method_alpha", columns="alpha", alpha=[0.01, 0.05])
    assert both.to_frame().shape == (2, 2)


def test_the_user_s_measure_is_computed_only_where_it_is_shown(results):
    seen = set()

    def middle(rows):
        seen.add((rows["n"].iloc[0], rows["effect"].iloc[0], rows["pvalue"].median()))
        return rows["pvalue"]

    where = {"scenario": "linear", "effect": 0.3, "groups": 2, "n": 80, "method": "gcm"}
    table = results.table("middle", where=where, measures=middle)
    assert len(seen) == 1
    row = row_of(results.summary(measures=middle), **where, signal="x1")
    assert table.to_frame().squeeze() == row["middle"]


def test_a_few_failures_keep_no_panel_to_which_the_measure_does_not_apply(results):
    figure = results.plot("auc", x="n", col="scenario", where={"scenario": "linear"})
    assert len(figure.axes) == 2
    assert all("effect=0.3" in title for title in drawn(figure))


def test_methods_have_the_colours_along_names_too(results):
    figure = results.plot(x="scenario")
    assert all({"gcm", "correlation"} <= lines.keys() for lines in drawn(figure).values())


def test_long_titles_still_tell_their_panels_apart():
    links = scenarios.linear(effect=[0, 0.1, 0.2], groups=[2, 4], name="A rather long name " * 2)
    assert len(drawn(run_here(links, "gcm", 40, 5).plot(x="n", col="scenario"))) == 6


def test_the_user_s_font_supplies_letters_that_ours_lacks(results):
    with matplotlib.rc_context({"font.family": "STIXGeneral"}):
        figure = results.plot(where={"scenario": "u_shaped"})
    assert figure.axes[0].title.get_fontfamily() == ["DejaVu Sans", "STIXGeneral"]
