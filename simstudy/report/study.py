"""The report of a study, part by part."""

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.rates import ADJUST_NAMES
from simstudy.core.wording import counted, listed
from simstudy.report import rate_figures, row_figures, tables
from simstudy.report.document import Document
from simstudy.report.findings import cautions, findings
from simstudy.report.pilot import add_pilot
from simstudy.study.outline import ScenarioEntry
from simstudy.study.study import setting_text
from simstudy.summary.ranking import recommend
from simstudy.summary.table import RowSource, Summary

_MOST_SIZES = 12
_INTERVALS_SHOWN = 100
_PVALUES_SHOWN = 10_000


def study_document(summary: Summary, source: RowSource) -> Document:
    outline = summary.outline
    own = [scenario for scenario in outline.scenarios if not scenario.added]
    sizes = sorted({cell.n for cell in outline.cells})
    scope = [counted(len(own), "scenario"), counted(len(outline.methods), "method")]
    subtitle = (
        f"{', '.join(scope)}, n = {listed(f'{n:,}' for n in sizes)}; alpha = {outline.alpha:g}"
    )
    report = _Report(Document(outline.title, subtitle), summary, source, sizes)
    report.findings()
    report.main_table()
    report.recommendation()
    report.claims()
    report.power()
    report.signals()
    report.size()
    report.estimates()
    report.failures()
    report.data()
    report.design()
    return report.document


class _Report:
    def __init__(
        self, document: Document, summary: Summary, source: RowSource, sizes: list[int]
    ) -> None:
        self.document, self.summary, self.source = document, summary, source
        self.outline, self.n = summary.outline, sizes[-1]
        compared = sizes[-_MOST_SIZES:] if len(self.outline.methods) > 1 else []
        self.choices = [c for n in compared if (c := recommend(summary, n))]

    def findings(self) -> None:
        self.document.heading("Findings")
        for caution in cautions(self.summary):
            self.document.paragraph(caution, "warning")
        if self.choices:
            self.document.paragraph(" ".join(self.choices[-1].answer()), "lead")
        self.document.bullets(findings(self.summary))
        self.document.paragraph(
            "A rate is followed by its Monte Carlo error in points, or at 0% and 100% by the other "
            "end of its 95% interval. It is that of a single test unless a correction is named.",
            "aside",
        )

    def main_table(self) -> None:
        self.document.heading("Which test finds which link")
        self._table(
            tables.main_table(self.summary, self.n),
            f"How often each method rejects at n = {self.n:,}, ± its Monte Carlo error in points, "
            "before any correction: for the first linked signal, or for all signals together. "
            "Without a link, the rate is the test's size. At a blind spot the link is real but "
            "the method's null still holds, so more rows do not help.",
        )

    def recommendation(self) -> None:
        if not self.choices:
            return
        self.document.heading("Recommendation")
        self.document.bullets(self.choices[-1].advice())
        self._table(
            tables.ranking_table(self.choices[-1]),
            f"Methods at n = {self.n:,}, like with like. A per-signal method must reject a linked "
            "signal after a Bonferroni correction over all signals; a joint method must reject its "
            "one null. A failed replicate counts as a miss. Ties are called from paired "
            "differences on the same data sets.",
        )
        if len(self.choices) > 1:
            self._table(
                tables.choice_by_n_table(self.choices),
                "The choice at each sample size. The smallest set covers as many links as any "
                "can with 80% power, each method run at alpha over their number.",
            )

    def claims(self) -> None:
        if self.outline.claims:
            self.document.heading("Claims")
            self._table(
                tables.claim_table(self.summary),
                "Each claim is judged on the highest rejection rate among the methods that it "
                "names. It is undecided where that rate's 95% interval spans what it needs.",
            )

    def power(self) -> None:
        cells = self._curves()
        links = cells[cells["reading"] != "size"]
        if links.empty:
            return
        self.document.heading("Power")
        bands = "Bands are 95% intervals; dashed lines mark alpha and 80%."
        if max(links["label"].nunique(), links["method"].nunique()) > rate_figures.MOST_PANELS:
            bands += " Where not all fit, an even selection is shown; summary.csv has the rest."
        figure = rate_figures.power_figure(
            links.assign(panel=links["label"]), "n", self.outline.alpha
        )
        self.document.figure("power-by-n", figure, f"Rejection rate by sample size. {bands}")
        swept = cells[cells["n"] == self.n]
        swept = swept[swept.groupby(["panel", "method"])["effect"].transform("nunique") > 1]
        if len(swept):
            figure = rate_figures.power_figure(swept, "effect", self.outline.alpha)
            caption = f"Rejection rate by effect, at n = {self.n:,}. {bands}"
            self.document.figure("power-by-effect", figure, caption)

    def size(self) -> None:
        cells = tables.size_cells(self.summary)
        if cells.empty:
            return
        self.document.heading("Error rate")
        self.document.figure(
            "size",
            rate_figures.size_figure(cells, self.outline.alpha),
            "How often each method rejects a true null, with 95% intervals, against alpha "
            "(dashed). Every unlinked signal of every scenario is checked. Orange marks the worst "
            "of a method's inflated sizes. Where none is even a little high, the first null's "
            "first signal is shown.",
        )
        self._table(
            tables.any_signal_table(self.summary, self.n),
            f"How often at least one of several unlinked signals is rejected, at n = {self.n:,}.",
        )
        largest = cells.drop_duplicates("method", keep="last").head(20)
        pvalues = [self._first(row, _PVALUES_SHOWN, "pvalue") for _, row in largest.iterrows()]
        self.document.figure(
            "null-pvalues",
            row_figures.qq_figure(list(zip(largest["method"], pvalues, strict=True))),
            f"P-values under the null at n = {largest['n'].max():,}, against uniform ones with a "
            "pointwise 95% band. Points above the band are too small: the test is liberal. Points "
            "below it are conservative, as when a permutation test reaches its smallest p-value.",
        )

    def estimates(self) -> None:
        table = tables.estimation_table(self.summary, self.n)
        if not table.rows:
            return
        self.document.heading("Estimates and intervals")
        signals = (signal for s in self.outline.scenarios for signal in s.truth.signals.values())
        known = {name for signal in signals for name in signal.values}
        estimands = known & {method.estimand for method in self.outline.methods}
        self._table(
            table,
            f"Estimates of {listed(sorted(map(str, estimands)))} at n = {self.n:,}, each measure ± "
            "its Monte Carlo error. Model SE is the standard error that the method reports, and "
            "empirical SE the one that it should report.",
        )
        cells = self.summary.focus
        cells = cells[cells["coverage"].notna() & (cells["n"] == self.n) & ~cells["added"]]
        shown = []
        for _, row in cells.head(6).iterrows():
            low, high = (self._first(row, _INTERVALS_SHOWN, end) for end in ("low", "high"))
            shown.append((f"{row['method']} on {row['label']}", row["truth"], low, high))
        if shown:
            self.document.figure(
                "intervals",
                row_figures.interval_figure(shown),
                f"The first replicates' intervals at n = {self.n:,}, sorted. The thick orange ones "
                "miss the true value, which is the black line.",
            )

    def signals(self) -> None:
        several = tables.signals_table(self.summary, self.n)
        importance = tables.importance_table(self.summary, self.n)
        if several.rows or importance.rows:
            self.document.heading("Which signal gets the credit")
        self._table(
            several,
            f"Rejection rates by signal at n = {self.n:,}. Off target: the method's own null is "
            "false, although the signal alone is independent of the outcome given Z.",
        )
        self._table(
            importance,
            f"How often each signal ranks first at n = {self.n:,}, and its mean importance.",
        )

    def failures(self) -> None:
        failed, warned = tables.failure_table(self.summary), tables.warning_table(self.summary)
        if failed.rows or warned.rows:
            self.document.heading("Failures and warnings")
        self._table(
            failed,
            "Failed replicates are never redrawn. Rates elsewhere are of those that gave a result; "
            "the last column is the rate if none of the failed ones would have rejected, and if "
            "all would. Each cell is shown by the signal that failed most.",
        )
        self._table(warned, "Warnings raised while drawing or testing.")

    def data(self) -> None:
        self.document.heading("The data")
        grouped = any(any(picture.groups) for picture in self.outline.pictures)
        self.document.figure(
            "data",
            row_figures.data_figure(self.outline.pictures),
            "One simulated data set of each scenario, at its largest effect. Lines and bands give "
            f"the outcome's mean ± one SD along the signal{', within each group' * grouped}.",
        )
        for pilot in self.outline.pilots:
            add_pilot(self.document, pilot)

    def design(self) -> None:
        outline = self.outline
        self.document.heading("Design")
        precision = f" The target for each rate's Monte Carlo error was {outline.target_mcse}."
        self.document.paragraph(
            f"Seed {outline.seed}. Every method saw the same data sets, and rejects at p ≤ "
            f"{outline.alpha:g}. Correction across signals: "
            f"{ADJUST_NAMES.get(outline.adjust, 'none')}.{precision if outline.target_mcse else ''}"
        )
        added = any(scenario.added for scenario in outline.scenarios)
        note = "A null marked “added” was run only to check each method's size." if added else ""
        self._table(tables.scenario_table(self.summary), note)
        self._table(tables.method_table(self.summary), "")
        versions = ", ".join(f"{name} {version}" for name, version in outline.versions.items())
        self.document.paragraph(f"Versions: {versions}.")

    def _table(self, table: tables.ShortTable, caption: str) -> None:
        if table.left_out:
            caption += f" Another {table.left_out:,} rows or columns are in summary.csv."
        if table.rows:
            self.document.table(table.header, table.rows, caption.strip(), table.text_columns)

    def _curves(self) -> pd.DataFrame:
        """The rows that power curves join. A `panel` is a scenario with its effect left open."""
        cells = self.summary.focus
        cells = cells[~cells["added"] & cells["rejection_rate"].notna()]
        names = [_without_effect(scenario) for scenario in self.outline.scenarios]
        return cells.assign(panel=[names[i] for i in cells["scenario_id"]])

    def _first(self, row: pd.Series, count: int, name: str) -> Floats:
        """The first results of one row of the summary, less those that failed."""
        cell = self.outline.cells[row["cell"]]
        output = self.outline.outputs(cell).index(row["signal"])
        kept = np.empty(0)
        for rows in self.source.windows(cell.key, cell.replicates):
            kept = np.append(kept, rows[name][~np.isnan(rows[name][:, output]), output])
            if len(kept) >= count:
                break
        return kept[:count]


def _without_effect(scenario: ScenarioEntry) -> str:
    others = setting_text({k: v for k, v in scenario.swept.items() if k != "effect"})
    return f"{scenario.name} ({others})" if others else scenario.name
