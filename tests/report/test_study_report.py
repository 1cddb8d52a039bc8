import inspect
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run_here
from markdown_it import MarkdownIt

from simstudy import Result, methods, scenarios
from simstudy.cli.rate_table import legend, rate_lines
from simstudy.report.document import markdown_text
from simstudy.report.estimates import compares_estimators
from simstudy.report.findings import cautions, findings
from simstudy.report.spreadsheet import csv_text
from simstudy.report.study import study_document
from simstudy.report.tables import main_table
from simstudy.summary.ranking import choices_by_n
from simstudy.summary.recommendation import Choices


def test_a_large_study_gives_a_short_self_contained_report(tmp_path):
    tests = [methods.gcm(name=f"method {i}") for i in range(9)] + [methods.correlation()]
    links = [scenarios.linear(effect=[0, 0.1, 0.2]), scenarios.u_shaped(), scenarios.correlated()]
    results = run_here(links, tests, [50, 200], 100, tmp_path, margin=0.15)
    page = results.report().read_text()
    assert len(pd.read_csv(tmp_path / "summary.csv")) == 5 * 2 * 10 * 13
    assert page.count("<tr>") < 200
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", page)
    for words in ("blind spot", "inflated size", "after Holm", "Seed 1", "numpy"):
        assert words in page
    names = ["data", "intervals", "null-pvalues", "power-by-effect", "power-by-n", "size"]
    assert sorted(file.stem for file in (tmp_path / "figures").iterdir()) == names
    assert len(re.findall(r"\]\(figures/", (tmp_path / "report.md").read_text())) == len(names)
    assert "srcdoc" in results._repr_html_()

    (tmp_path / "figures" / "mine.png").touch()
    run_here(links[0][0], "gcm", out=tmp_path).report()
    left = {file.stem for file in (tmp_path / "figures").iterdir()}
    assert left == {"data", "intervals", "mine", "null-pvalues", "size"}


def test_markdown_keeps_text_as_text():
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for text in ("<b>x</b>", "[a](b)", "*a* _b_ `c` ~~d~~", "a|b", "# x", "- x", "&amp;", "a\\"):
        for line in (f"{markdown_text(text)}", f"| {markdown_text(text)} |\n|---|"):
            inline = [token for token in parser.parse(line) if token.type == "inline"]
            assert [(child.type, child.content) for child in inline[0].children] == [("text", text)]
    assert markdown_text("gcm_per_group") == "gcm_per_group"


def test_a_spreadsheet_runs_no_name_as_a_formula():
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "plain"], "number": [-1.5, 2, 3]})
    assert csv_text(frame) == "'=name,number\n'=1+1,-1.5\n'@x,2.0\nplain,3.0\n"


def test_findings_claim_no_more_than_the_replicates_show():
    summary = run_here("null", "gcm", 50, 1, target_mcse=0.01).measures
    assert not any("too seldom" in line for line in findings(summary))
    capped = run_here("linear", "gcm", 50, 40, target_mcse=0.01).measures
    assert "0.01 is not met in 1 cell" in cautions(capped)[0]


def test_a_narrow_terminal_breaks_no_entry():
    tests = [*(methods.gcm(name=f"method_{i}") for i in range(5)), "correlation"]
    summary = run_here("u_shaped(signals=1)", tests, [50, 100], 30).measures
    table = main_table(summary)
    lines = list(rate_lines(table, 50))
    assert max(map(len, lines)) <= 50
    rates = re.findall(r"[\d.]+% (?:± [\d.]+|\(.*?\))([*!])", "\n".join(lines))
    assert sorted(rates) == ["!"] * 2 + ["*"] * 10
    assert legend(table) == "* blind spot   ! inflated size"


def test_a_long_sweep_is_shown_from_end_to_end_in_few_digits():
    sweep = scenarios.linear(signals=1, effect=[i / 300 for i in range(1, 51)])
    table = main_table(run_here(sweep, "gcm", 50, 2).measures, 50)
    ends = ["linear (effect=0.00333333)", "linear (effect=0.166667)"]
    assert ([table.rows[0][0], table.rows[-1][0]], table.left_out) == (ends, 14)


def test_the_report_leads_with_the_smallest_n_at_which_the_choice_is_clear():
    links = [scenarios.linear(signals=1, effect=0.2), scenarios.u_shaped(signals=1, effect=0.2)]
    choices = choices_by_n(run_here(links, ["gcm", "omnibus"], [100, 800], 100).measures)
    assert (choices.lead.n, choices.lead.best) == (100, ["omnibus"])
    assert list(choices.answer())[-1].endswith("at n = 800.")

    small, large = choices.by_n
    first, second = large.ranking
    swapped = [replace(first, method=second.method), replace(second, method=first.method)]
    assert Choices([small, replace(large, ranking=swapped)]).lead.n == 800


def test_with_one_n_a_swept_setting_takes_the_axis_and_the_design_has_its_headings():
    sweep = scenarios.linear(signals=1, effect=[0, 0.2], groups=[1, 2, 4])
    document = study_document(run_here(sweep, ["gcm", "regression"], 60, 20).measures)
    axes = {file: figure.axes[0].get_xlabel() for file, figure in document.figures.items()}
    assert axes["power-by-groups.png"] == axes["size-by-groups.png"] == "groups"
    assert "Sample size n" not in axes.values()
    headings = [block["text"] for block in document.blocks if block.get("level") == 3]
    assert headings == [
        *("Aims", "Data-generating mechanisms", "Estimands", "Methods", "Performance measures")
    ]


def halved(x, y, z):
    slope = np.polyfit(x, y, 1)[0] / 2
    return Result(estimate=slope, interval=(slope - 0.05, slope + 0.05))


def test_a_study_of_estimators_leads_with_bias_rmse_and_coverage(cli):
    line = scenarios.linear(signals=1, groups=1, effect=0.5)
    results = run_here(line, [halved, "gcm"], [40, 160], 30, "out")
    document = study_document(results.measures)
    headings = [block["text"] for block in document.blocks if block.get("level") == 2]
    assert headings[:2] == ["Findings", "Estimates and intervals"]
    first = next(iter(document.figures.values()))
    assert [axes.get_ylabel() for axes in first.axes] == ["Bias", "RMSE", "Coverage"]
    findings = next(block["lines"] for block in document.blocks if block["kind"] == "bullets")
    assert findings[2].startswith("halved is biased")
    assert "No bias shows beyond Monte Carlo error for gcm." in findings


def fitted(x, y, z):
    return Result(0.5, estimate=np.cov(x, y)[0, 1] / x.var())


def sloped(n, rng, effect=0.0):
    x, spare = rng.normal(size=(2, n))
    return pd.DataFrame({"x": x, "y": effect * x + rng.normal(size=n), "spare": spare})


@pytest.mark.parametrize(
    ("own_truth", "tests", "effect", "leads"),
    [
        (True, [fitted, "gcm"], [0, 0.5], True),
        (True, ["gcm"], 0.5, True),
        (False, [fitted], 0.5, True),
        (True, ["gcm"], [0, 0.5], False),
        (False, ["gcm"], 0.5, False),
        (True, [fitted, "omnibus"], 0.5, False),
    ],
)
def test_the_design_tells_estimators_with_pvalues_from_tests(own_truth, tests, effect, leads):
    own = {"formula": "y ~ x | 1", "linked": "x", "truth": {"x": "effect"}}
    make = partial(scenarios.plugin, sloped, **own) if own_truth else scenarios.linear
    assert compares_estimators(run_here(make(effect=effect), tests, 40, 5).measures) == leads


def test_a_run_gives_a_scenario_s_note_once(cli):
    Path("own.py").write_text(f"import pandas as pd\n{inspect.getsource(sloped)}")
    study = '[[scenario]]\nkind = "own.py:sloped"\nformula = "y ~ x | 1"\n[[method]]\nkind = "gcm"'
    Path("own.toml").write_text(f"n = 40\nreplicates = 5\n{study}")
    for command in (("run", "own.toml", "--out", "out", "--workers", "0"), ("report", "out")):
        assert "".join(cli(*command)[1:]).count("unused") == 1


def test_a_paper_s_files_stay_up_to_date_and_spare_the_user_s(cli):
    run_here("null(signals=1)", "omnibus", 40, 20, "out")
    assert "Use one of: png, pdf, svg" in cli("report", "out", "--figures", "jpg")[2]
    Path("out/figures").mkdir()
    Path("out/figures/size.pdf").write_text("mine")
    assert cli("report", "out", "--figures", "pdf", "--figures", "svg", "--tables", "latex")[0] == 0
    assert Path("out/figures/size_2.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in Path("out/figures/size.svg").read_text()
    assert "from 20 replicates" in Path("out/tables/rejection_rate.tex").read_text()

    for drawing in Path("out/figures").glob("*.svg"):
        drawing.unlink()
    run_here("null(signals=1)", "omnibus", 40, 30, "out").report()
    assert "from 30 replicates" in Path("out/tables/rejection_rate.tex").read_text()
    assert Path("out/figures/size.pdf").read_text() == "mine"
    assert Path("out/figures/size_2.pdf").exists()
    assert not list(Path("out/figures").glob("*.svg"))


def test_a_method_that_fits_no_scenario_is_said_to_have_no_replicates(tmp_path):
    results = run_here("null(signals=1)", ["gcm", "logistic"], out=tmp_path, skip_unfit=True)
    report = results.report().with_suffix(".md").read_text("utf-8")
    assert "| logistic | logistic | each signal | none |" in report
