import re

import pandas as pd
from helpers import run_here
from markdown_it import MarkdownIt

from simstudy import methods, scenarios
from simstudy.cli.rate_table import legend, rate_lines
from simstudy.report.document import markdown_text
from simstudy.report.findings import cautions, findings
from simstudy.report.spreadsheet import csv_text
from simstudy.report.tables import main_table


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
    tables = {n: main_table(summary, n) for n in (50, 100)}
    lines = list(rate_lines(tables, 50))
    assert max(map(len, lines)) <= 50
    rates = re.findall(r"[\d.]+% (?:± [\d.]+|\(.*?\))([*!])", "\n".join(lines))
    assert sorted(rates) == ["!"] * 2 + ["*"] * 10
    assert legend(tables) == "* blind spot   ! inflated size"


def test_a_long_sweep_is_shown_from_end_to_end_in_few_digits():
    sweep = scenarios.linear(signals=1, effect=[i / 300 for i in range(1, 51)])
    table = main_table(run_here(sweep, "gcm", 50, 2).measures, 50)
    ends = ["linear (effect=0.00333333)", "linear (effect=0.166667)"]
    assert ([table.rows[0][0], table.rows[-1][0]], table.left_out) == (ends, 14)
