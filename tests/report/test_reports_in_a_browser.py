import shutil

import pandas as pd
import pytest

import simstudy
from simstudy import methods, scenarios

SCRIPT, SUM, DOLLARS = "<script>alert(1)</script>", "=1+1", r"$\nope{$ ../x"
FORMULA = "scrap ~ . | ball_type"


@pytest.fixture(scope="module")
def table(reference):
    frame = pd.read_csv(reference / "factory.csv").iloc[::2, :5].replace("football", SUM)
    return frame.rename(columns={"x1": SCRIPT, "x2": DOLLARS, "x3": "=A1"})


@pytest.fixture(scope="module")
def analysis(table, tmp_path_factory):
    out = tmp_path_factory.mktemp("analysis")
    models = ["model_comparison", "residual_model", "per_group_models", "permutation_importance"]
    chosen = [f"{kind}(learner='linear')" for kind in [*models, "shap_importance", "cci"]]
    simstudy.analyze(table, FORMULA, ["gcm", *chosen], margin=0.15, out=out)
    return out


@pytest.fixture(scope="module")
def study(table, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    design = simstudy.Study([scenarios.pilot(table, FORMULA)], [methods.gcm()], [60], replicates=40)
    simstudy.run(design, out=out, workers=0).report()
    return out


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("report", ["analysis", "study"])
def test_a_report_shows_its_figures_and_only_text(report, browser, request):
    folder = request.getfixturevalue(report)
    page, events, requests = browser.new_page(offline=True), [], []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto((folder / "report.html").as_uri())
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(list((folder / "figures").iterdir())) > 1
    assert all(widths)
    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.locator("script").count() == 0
    assert SCRIPT in page.inner_text("body")
    assert SUM in page.inner_text("body")


def test_the_analysis_has_every_figure(analysis):
    assert {file.stem for file in (analysis / "figures").iterdir()} == {
        *("outcome", "trends", "effects", "pvalues", "four-models", "residuals"),
        *("skill-by-group", "permutation-importance", "shap-importance", "cci-null"),
    }


def test_names_stay_text_in_markdown_and_csv(analysis):
    assert "<script>" not in (analysis / "report.md").read_text("utf-8")
    for name in ("analysis.csv", "verdicts.csv"):
        assert "'=A1" in pd.read_csv(analysis / name).signal.tolist()
