from helpers import run_here

import simstudy
from simstudy import methods, scenarios
from simstudy.report.scorecard import power_table, score_table, size_table

RAGGED = """n = 100
replicates = 200
scenario = [
  { kind = "linear", signals = 1, effect = [0, 0.2] },
  { kind = "linear", signals = 1, effect = [0, 0.2], name = "plain", confounding = 0 },
  { kind = "null", signals = 2, name = "small", n = [30, 60] },
]
method = [{ kind = "gcm", max_n = 60 }, "omnibus", "correlation"]
"""


def test_scenarios_that_differ_in_n_get_a_scorecard(cli, tmp_path):
    (tmp_path / "s.toml").write_text(RAGGED)
    status, shown, _ = cli("run", "s.toml", "--workers", 0)
    assert status == 0
    assert "Inflated" in shown
    summary = simstudy.load_results("out/s").measures

    scores = {row[0]: (row[3], row[4].text) for row in score_table(summary).rows}
    assert scores == {"gcm": ("2", "0"), "omnibus": ("4", "0"), "correlation": ("4", "3")}
    cases = [row[:2] for row in size_table(summary).rows]
    assert cases == [["linear", "100"], ["plain", "100"], ["small", "30"], ["small", "60"]]
    # Correlation is sound where Z does not move the signal, whatever it does elsewhere at that n.
    assert [row[-1].mark for row in power_table(summary).rows] == ["warning", ""]
    assert "inflated for correlation on 3 of 4" in (tmp_path / "out/s/report.html").read_text()


def test_a_recommendation_weighs_only_the_links_that_ran_at_its_n():
    links = [scenarios.u_shaped(signals=1).with_n(50), scenarios.linear(effect=0.3, signals=1)]
    choice = run_here(links, ["gcm", "omnibus"], 200, 100).recommendation()
    assert choice.uncovered == []


def test_a_scorecard_shows_every_method_in_the_study_s_order():
    nulls = [scenarios.null(signals=1).with_n(30), scenarios.null(signals=1, name="large")]
    tests = [methods.gcm(name=f"m{i}", skip=["null"] if i == 0 else []) for i in range(14)]
    table = size_table(run_here(nulls, tests, 60, 2).measures)
    assert table.header[2:] == [method.name for method in tests]
