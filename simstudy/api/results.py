"""What a study gave: its summary, rows, recommendation and report."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, TypeAlias

from simstudy.api.folders import purpose_of
from simstudy.core.settings import checked
from simstudy.core.wording import listed
from simstudy.engine.manifest import load_outline
from simstudy.engine.store import FolderStore, Store
from simstudy.study.outline import Outline
from simstudy.support.errors import InputError
from simstudy.support.outputs import OutputFolder
from simstudy.support.terminal import note

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from simstudy.report.document import Document
    from simstudy.report.measure_table import ResultTable
    from simstudy.summary.recommendation import Recommendation
    from simstudy.summary.table import Summary

_Function: TypeAlias = Callable[["pd.DataFrame"], object]
Wanted: TypeAlias = str | _Function | Mapping[str, _Function] | Sequence["Wanted | None"]


class Results:
    """What a study gave. All of it is computed from the stored rows.

    `run` and `load_results` return one. In a notebook it shows its report.

    Attributes
    ----------
    folder : Path
        The result folder.

    Examples
    --------
    >>> import simstudy
    >>> results = simstudy.run(simstudy.Study("null(signals=1)", "gcm", n=50, replicates=20))
    >>> results.summary()["reading"].unique().tolist()
    ['size']
    """

    def __init__(self, outline: Outline, store: Store, folder: Path, lasting: bool = True) -> None:
        self.outline, self.store, self.folder, self._lasting = outline, store, folder, lasting

    def __repr__(self) -> str:
        return f"<Results of {self.outline.title!r} in {self.folder}>"

    @cached_property
    def measures(self) -> "Summary":
        """The measures of every cell, added nulls included, from which the report is made."""
        from simstudy.summary.table import summarise

        measures = summarise(self.outline, self.store)
        if isinstance(self.store, FolderStore) and (damaged := self.store.left_out):
            note(f"Damage was found in {listed(damaged, 3)}. Run the study again to mend that.")
        return measures

    def summary(
        self,
        added_nulls: bool = False,
        alpha: float | Sequence[float] | None = None,
        measures: "Wanted | None" = None,
    ) -> "pd.DataFrame":
        """The rates and other measures of each cell and signal, as in summary.csv.

        Parameters
        ----------
        added_nulls : bool
            Give the table for the nulls that the study added by itself, in place of its own.
        alpha : float or list of float, optional
            The levels at which a test rejects, in place of the study's. Each gets its own rows.
        measures : str, mapping of str to callable, or a list of them, optional
            Further measures: "size_adjusted_power", "auc", "ks_distance", "mse", "relative_bias",
            "model_se_error", "bias_eliminated_coverage", or "all" of those. The name of a stored
            number, such as "statistic", gives its mean. A function of your own takes a DataFrame
            of one cell's and signal's replicates, less the failed ones, and returns a number. Its
            Monte Carlo error comes from resampling those replicates.

        Returns
        -------
        pandas.DataFrame
            A row for each scenario, n, method and signal, with each measure beside its Monte Carlo
            error. With `alpha` or `measures`, the column `note` says why a value cannot be given.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("linear(effect=0.3, signals=1)", "gcm", n=100, replicates=50)
        >>> float(simstudy.run(study).summary()["rejection_rate"][0])
        1.0
        >>> median = {"median": lambda rows: rows["estimate"].median()}
        >>> table = simstudy.run(study).summary(alpha=[0.01, 0.05], measures=median)
        >>> table.query("signal == 'x1'")[["alpha", "median"]].round({"median": 1}).values.tolist()
        [[0.01, 0.3], [0.05, 0.3]]
        """
        from simstudy.summary.further import further

        added_nulls = checked("added_nulls", added_nulls, bool)
        usual = alpha is None and measures is None
        summary = self.measures if usual else further(self.measures, alpha, measures, added_nulls)
        return summary.public(added_nulls)

    def compare(
        self,
        first: str,
        second: str,
        alpha: float | Sequence[float] | None = None,
        measures: "Wanted | None" = None,
    ) -> "pd.DataFrame":
        """The difference between two methods, on the data sets where both have a result.

        Both tested the same data sets, so the difference is usually known far better than the two
        separate Monte Carlo errors suggest.

        Parameters
        ----------
        first, second : str
            The methods' names. A difference is the first's value less the second's.
        alpha : float or list of float, optional
            The levels at which a test rejects, in place of the study's.
        measures : str, mapping of str to callable, or a list of them, optional
            Any that `summary` has or takes, and "relative_precision". By default they are the
            rejection rate and, if both estimate the same thing, bias, empirical SE, RMSE, coverage
            and interval width.

        Returns
        -------
        pandas.DataFrame
            A row for each scenario, n, signal and `measure`, with the values `first` and `second`,
            their `difference`, its `difference_mcse`, and its 95% interval from `low` to `high`.

        Examples
        --------
        >>> import simstudy
        >>> link = "u_shaped(effect=0.3, signals=1)"
        >>> results = simstudy.run(simstudy.Study(link, ["gcm", "omnibus"], n=200, replicates=100))
        >>> bool(results.compare("gcm", "omnibus")["high"][0] < 0)
        True
        """
        from simstudy.summary.paired import compare

        return compare(self.outline, self.store, (first, second), alpha, measures)

    def replicates(self) -> "pd.DataFrame":
        """Every stored result of the study's own cells, all in memory at once.

        Returns
        -------
        pandas.DataFrame
            A row for each test: its cell, `signal`, `replicate` (from 0), `pvalue`, `estimate`,
            `se`, `low`, `high`, `statistic`, `truth`, a plug-in's further numbers, and `error`.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("linear(effect=0.3, signals=1)", "gcm", n=100, replicates=50)
        >>> simstudy.run(study).replicates()["replicate"].tolist()[:3]
        [0, 1, 2]
        """
        from simstudy.summary.long_form import long_form

        return long_form(self.outline, self.store)

    def recommendation(self, n: int | None = None) -> "Recommendation | None":
        """Which method to use.

        Parameters
        ----------
        n : int, optional
            One of the study's sample sizes; by default the largest.

        Returns
        -------
        Recommendation or None
            None if the study has no link to find, or is not finished.

        Examples
        --------
        >>> import simstudy
        >>> link = "u_shaped(effect=0.3, signals=1)"
        >>> study = simstudy.Study(link, ["gcm", "omnibus"], n=200, replicates=100)
        >>> simstudy.run(study).recommendation().best
        ['omnibus']
        """
        from simstudy.summary.ranking import recommend

        sizes = self.outline.sizes
        if n is not None and n not in sizes:
            raise InputError(f"The study has no n = {n}. Use one of {sizes}.")
        return recommend(self.measures, n or sizes[-1])

    def plot(
        self,
        measure: str | Sequence[str] = "rejection_rate",
        x: str | None = None,
        hue: str | None = None,
        col: str | None = None,
        ax: "Axes | None" = None,
        where: Mapping[str, object] | None = None,
        alpha: float | Sequence[float] | None = None,
        measures: "Wanted | None" = None,
    ) -> "Figure":
        """Draw a measure along a setting, with 95% intervals for its Monte Carlo error.

        Nothing is averaged: whatever else varies gets panels of its own.

        Parameters
        ----------
        measure : str or list of str, default "rejection_rate"
            Any that `summary` has or takes. Several get a panel each.
        x : str, optional
            "n", a swept setting, "effect", "scenario", "method", "signal" or "alpha". By default
            n if that varies, or else a swept setting.
        hue : str, optional
            What the colours stand for, from the same choices; by default the method.
        col : str, optional
            What the columns of panels stand for.
        ax : matplotlib.axes.Axes, optional
            Draw here. Whatever else varies then gets lines of its own, named in the legend.
        where : dict, optional
            Show only these values, as in ``{"n": 200, "method": ["gcm", "pcm"]}``. Of several
            signals the first linked one is shown, unless "signal" is picked or given a place.
        alpha : float or list of float, optional
            Other levels than the study's, as in `summary`.
        measures : mapping of str to callable, optional
            Functions of your own, as in `summary`, which `measure` may then name.

        Returns
        -------
        matplotlib.figure.Figure
            Save it with its `savefig`. It is not pyplot's, unless `ax` is.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("linear(effect=[0, 0.1, 0.2], signals=1)", "gcm", 100, 50)
        >>> figure = simstudy.run(study, workers=0).plot("rejection_rate", x="effect")
        >>> figure.savefig("power.pdf")
        """
        from simstudy.report.exports import Selection

        return Selection(self.measures, measure, where, alpha, measures).plot(x, hue, col, ax)

    def table(
        self,
        measure: str | Sequence[str] = "rejection_rate",
        rows: str | Sequence[str] | None = None,
        columns: str | Sequence[str] | None = None,
        where: Mapping[str, object] | None = None,
        alpha: float | Sequence[float] | None = None,
        measures: "Wanted | None" = None,
    ) -> "ResultTable":
        """Tabulate a measure, each value beside its Monte Carlo error.

        Nothing is averaged: whatever else varies gets rows of its own.

        Parameters
        ----------
        measure : str or list of str, default "rejection_rate"
            Any that `summary` has or takes. With several, "measure" may be a row or column.
        rows, columns : str or list of str, optional
            "n", a swept setting, "effect", "scenario", "method", "signal" or "alpha", outermost
            first. By default the methods go across, and the rest down.
        where : dict, optional
            Show only these values, as in `plot`.
        alpha : float or list of float, optional
            Other levels than the study's, as in `summary`.
        measures : mapping of str to callable, optional
            Functions of your own, as in `summary`, which `measure` may then name.

        Returns
        -------
        ResultTable
            It has `to_latex`, `to_html`, `to_markdown` and `to_frame`.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("null(signals=1)", ["gcm", "regression"], [50, 100], 50)
        >>> table = simstudy.run(study, workers=0).table("coverage", rows="n", columns="method")
        >>> table.to_markdown().splitlines()[0]
        '| n | gcm | regression |'
        """
        from simstudy.report.exports import Selection

        return Selection(self.measures, measure, where, alpha, measures).table(rows, columns)

    def report(
        self,
        out: str | Path | None = None,
        figures: str | Sequence[str] = (),
        tables: str | Sequence[str] = (),
    ) -> Path:
        """Write report.html, report.md, figures/ and summary.csv.

        Parameters
        ----------
        out : str or Path, optional
            Where to write; by default the result folder. A file that simstudy did not write for
            this study, or that has been edited, is never replaced.
        figures : {"pdf", "svg"} or a list of both, optional
            Also write each figure in this format. Later reports keep those files up to date.
        tables : {"latex"}, optional
            Also write a table of each measure, with its Monte Carlo errors, into tables/.

        Returns
        -------
        Path
            That of report.html.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("linear(effect=0.3, signals=1)", "gcm", n=100, replicates=50)
        >>> simstudy.run(study).report("my-report").as_posix()
        'my-report/report.html'
        """
        from simstudy.report.exports import paper_files

        # A temporary folder of rows goes with these results, and the report must outlast it.
        path = Path(out or (self.folder if self._lasting else mkdtemp(prefix="simstudy-report-")))
        is_copy = self._lasting and path.resolve() != self.folder.resolve()
        folder = OutputFolder(
            path, purpose_of(self.outline.scenarios, self.folder if is_copy else None)
        )
        folder.refuse_unfit_for_report()
        extras = paper_files(self.measures, self._document, folder, figures, tables)
        return self._document.write(folder, {"summary.csv": self.summary()}, extras)

    @cached_property
    def _document(self) -> "Document":
        from simstudy.report.study import study_document

        return study_document(self.measures)

    def _repr_html_(self) -> str:
        # In a frame, so that the report's styles stay out of the notebook.
        page = escape(self._document.html())
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 48rem; border: 0"></iframe>'


def load_results(folder: str | Path) -> Results:
    """Open a result folder, finished or not. None of the study's code is needed or run.

    Parameters
    ----------
    folder : str or Path
        A folder that `run` wrote, or one under its earlier/.

    Returns
    -------
    Results
        What the folder holds. Rows in a damaged file count as missing.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study("null(signals=1)", "gcm", n=50, replicates=20)
    >>> _ = simstudy.run(study, out="my-results")
    >>> len(simstudy.load_results("my-results").replicates())
    20
    """
    store = FolderStore(Path(folder), writing=False)
    outline = load_outline(store.folder)
    store.timeout = outline.timeout
    return Results(outline, store, Path(folder))
