"""A study's design, under the ADEMP headings of Morris, White and Crowther (2019)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from simstudy.core.rates import ADJUST_NAMES
from simstudy.core.wording import count_span, counted, listed, nominal, number
from simstudy.report.document import Document
from simstudy.report.glossary import meaning_of, title_of
from simstudy.report.points import Point, level_text
from simstudy.report.tables import ShortTable
from simstudy.report.view import view_of
from simstudy.summary.columns import measures_of
from simstudy.summary.table import Summary
from simstudy.usercode.releases import NUMERICAL, PYTHON

_SCOPES = {
    "each": "each signal",
    "joint": "all signals together",
    "given_others": "each signal, given the others",
    "isolated": "each signal, against the outcome and the other signals",
}
_ASPECTS = {
    "distribution": "the outcome's distribution does not depend on the signal",
    "mean": "the outcome's mean does not depend on the signal",
    "median": "the outcome's median does not depend on the signal",
    "covariance": "outcome and signal have no covariance at any value of Z",
    "average_covariance": "outcome and signal have no covariance on average",
}
_ESTIMANDS = {
    "beta": "the change in the outcome's mean for one SD of the signal given Z, or between the "
    "signal's values if it has two, unless a scenario of your own declares another true value",
    "slope": "the change in the outcome's mean for one unit of the signal, given Z",
    "correlation": "that of signal and outcome, with no allowance for Z",
    "log_odds_ratio": "the log odds ratio for one unit of the signal, given all of Z",
    "common_log_odds_ratio": "the log odds ratio within the categories of Z",
    "log_rate_ratio": "the log rate ratio for one unit of the signal, given Z",
}


def add_design(document: Document, summary: Summary) -> None:
    document.heading("Design")
    document.paragraph(
        "The headings are the ADEMP scheme of Morris, White and Crowther (2019), “Using simulation "
        "studies to evaluate statistical methods”, Statistics in Medicine 38(11).",
        "aside",
    )
    for title, add in (
        ("Aims", _aims),
        ("Data-generating mechanisms", _mechanisms),
        ("Estimands", _estimands),
        ("Methods", _methods),
        ("Performance measures", _performance),
    ):
        document.heading(title, 3)
        add(document, summary)


def _aims(document: Document, summary: Summary) -> None:
    outline, cells = summary.outline, summary.focus
    readings = set(cells.loc[cells["rejection_rate"].notna(), "reading"])
    questions = {
        "how often a true null is rejected": "size" in readings,
        "how often a link is found": bool(readings - {"size", "unknown"}),
        "how often the null is rejected": "unknown" in readings,
        "how close the estimates come to the truth": cells["bias"].notna().any(),
        "how often the intervals cover it": cells["coverage"].notna().any(),
    }
    verb = "compare" if len(outline.methods) > 1 else "evaluate"
    aim = f"To {verb} {listed((method.name for method in outline.methods), 12)}"
    if asked := [question for question, is_asked in questions.items() if is_asked]:
        aim += f": {listed(asked)}"
    claims = f" The study also tests {counted(len(outline.claims), 'claim')}."
    document.paragraph(f"{aim}.{claims * bool(outline.claims)}")


def _mechanisms(document: Document, summary: Summary) -> None:
    outline = summary.outline
    document.paragraph(
        f"Seed {outline.seed} fixed the data sets drawn from the scenarios below, and every method "
        f"saw the same ones. {' '.join(_varied(summary))}"
    )
    rows = []
    for s in outline.scenarios:
        none = "none" if s.truth.is_null else "not declared"
        rows.append([s.label, s.spec, ", ".join(s.involved[:6]) or none, len(s.truth.signals)])
    note = "A null marked “added” was run only to check each method's size."
    note *= any(s.added for s in outline.scenarios)
    header = ["Scenario", "Definition", "Linked signals", "Signals"]
    ShortTable(header, rows, note, 3).add_to(document)


def _varied(summary: Summary) -> Iterator[str]:
    sizes = listed(map(level_text, summary.sizes), 12)
    own = ", though not each in every scenario" * summary.ragged
    yield f"The sample size was n = {sizes}{own}."
    swept: dict[str, dict[str, None]] = defaultdict(dict)
    for scenario in summary.outline.scenarios:
        for key, value in scenario.swept.items():
            swept[key][level_text(value)] = None
    if swept:
        settings = (f"{key} over {listed(values, 8)}" for key, values in swept.items())
        yield f"These settings were varied: {'; '.join(settings)}."


def _estimands(document: Document, summary: Summary) -> None:
    outline, cells = summary.outline, summary.focus
    tests = cells.loc[cells["rejection_rate"].notna(), "method_id"].unique()
    nulls = _sharing((outline.methods[i].null.aspect, outline.methods[i].name) for i in tests)
    lines = [f"The null of {who} is that, given Z, {_ASPECTS[a]}." for a, who in nulls.items()]
    estimating = cells[cells["mean_estimate"].notna() | cells["interval_width"].notna()]
    methods = [outline.methods[i] for i in estimating["method_id"].unique()]
    for estimand, who in _sharing((m.estimand, m.name) for m in methods if m.estimand).items():
        meaning = f": {_ESTIMANDS[estimand]}" if estimand in _ESTIMANDS else ""
        lines.append(f"The estimand of {who} is {estimand}{meaning}.")
    document.bullets(lines or ["No method has given a result yet."])
    truths = view_of(summary, "truth").only(lambda point: point.known)
    rows = {
        (
            p.text("scenario", ()),
            p.levels["signal"],
            outline.methods[p.row["method_id"]].estimand,
        ): p
        for p in truths.points
    }
    table = [[*names, _true_value(point, summary)] for names, point in rows.items()]
    ShortTable(["Scenario", "Signal", "Estimand", "True value"], table, "", 3).add_to(document)


def _true_value(point: Point, summary: Summary) -> str:
    drawn = summary.outline.scenarios[point.row["scenario_id"]].truth.drawn
    return "drawn with each data set" if drawn else number(point.value)


def _sharing(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The names that go with each key, as a phrase."""
    names = defaultdict(list)
    for key, name in pairs:
        names[key].append(name)
    return {key: listed(own, 12) for key, own in names.items()}


def _methods(document: Document, summary: Summary) -> None:
    outline, rows = summary.outline, []
    for position, method in enumerate(outline.methods):
        own = summary.focus[summary.focus["method_id"] == position]
        counts = count_span(own["replicates"]) if len(own) else "none"
        rows.append([method.name, method.spec, _SCOPES[method.null.scope], counts])
    ShortTable(["Method", "Definition", "Looks at", "Replicates"], rows, "", 3).add_to(document)
    first = ("simstudy", PYTHON, *NUMERICAL)  # the rest may be dozens that these depend on
    names = sorted(outline.versions, key=lambda name: name not in first)
    versions = listed((f"{name} {outline.versions[name]}" for name in names), 12)
    document.paragraph(f"Versions: {versions}.")


def _performance(document: Document, summary: Summary) -> None:
    outline, names, rules = summary.outline, filled_measures(summary), []
    if "rejection_rate" in names:
        rules.append(f"A test rejects at p ≤ {outline.alpha:g}.")
    if "adjusted_rate" in names:
        rules.append(f"The correction across signals is {ADJUST_NAMES[outline.adjust]}'s.")
    if "interval_width" in names:
        rules.append(f"Intervals are judged against a level of {nominal(1 - outline.alpha)}.")
    if "ruled_out_rate" in names:
        rules.append(f"The margin is ±{outline.margin:g}.")
    if outline.target_mcse:
        rules.append(f"The target for each rate's Monte Carlo error was {outline.target_mcse}.")
    document.paragraph(
        f"{' '.join(rules)} Each measure has its Monte Carlo error: the standard deviation that it "
        "would show over repeats of the whole study. Failed replicates are counted, and never "
        "redrawn. summary.csv has these measures for every cell."
    )
    rows = [[title_of(name), name, meaning_of(name)] for name in names]
    ShortTable(["Measure", "Column", "Definition"], rows, "", 3).add_to(document)


def filled_measures(summary: Summary) -> list[str]:
    """Those with a value in some cell. A correction counts only where it can change something."""
    cells = summary.own_focus
    corrected = summary.outline.adjust != "none" and (cells["output_count"] > 1).any()
    filled = [name for name in measures_of(cells) if cells[name].notna().any()]
    return [name for name in filled if corrected or name != "adjusted_rate"]
