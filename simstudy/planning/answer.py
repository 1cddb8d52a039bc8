"""What `plan` returns."""

from collections.abc import Iterator, Sequence
from math import isclose
from typing import TYPE_CHECKING, Literal

from simstudy.planning import overview
from simstudy.planning.protocol import command
from simstudy.planning.sentences import protocol, sentences, why_not
from simstudy.planning.settings import CLUSTERING
from simstudy.planning.solution import Estimate, Solution

if TYPE_CHECKING:
    import pandas as pd


class AnswerFields:
    """What an `Answer` has, and a `Plan` that holds only one."""

    scenario: str
    method: str
    status: Literal["reached", "not_reached"]
    n: int | None
    effect: float | None
    low: float | None
    high: float | None
    power: float | None
    size: float | None
    replicates: int
    search_replicates: int
    failed: int
    signal: str
    solved_for: str
    target: float
    level: float
    adjust: str
    margin: float | None
    corrected: float | None
    value: float | None
    clusters: int | None
    cluster_size: float | None
    treated_rows: int | None
    control_rows: int | None
    rows_kept: int | None
    cost: float | None
    ceiling: float | None
    effect_sd: float | None
    pilot_low: float | None
    pilot_high: float | None
    reason: str | None
    text: str
    command: str | None
    protocol: str | None


_FIELDS = tuple(AnswerFields.__annotations__)


def _plain(count: float) -> float:
    return round(count) if isclose(count, round(count)) else round(count, 2)


class Answer(AnswerFields):
    """The answer for one scenario and method. It prints as sentences.

    Attributes
    ----------
    scenario, method, signal : str
        What was planned for.
    status : {"reached", "not_reached"}
        Whether there is an answer.
    reason : str or None
        Why there is none.
    solved_for : str
        "n", or the name of a setting. That setting, or one that was varied, is an attribute too.
    value : float or None
        What was solved for; None if not reached.
    n : int or None
        The rows to recruit, as given or solved for.
    effect, effect_sd : float or None
        The effect, likewise, and the SD that it was given.
    clusters, cluster_size : int, float or None
        The number of clusters, and their mean size.
    treated_rows, control_rows : int or None
        The rows in each arm; their expected numbers, where chance decides.
    rows_kept : int or None
        The rows that are left after drop-out.
    cost : float or None
        What the design costs, if costs were given.
    costs : dict
        Roughly the cost at each value of the varied setting that was tried.
    ceiling : float or None
        The power at which a fixed number of clusters stops, if that is below 99%.
    pilot_low, pilot_high : float or None
        How far the answer could move because the pilot is small, as a 95% interval.
    low, high : float or None
        The 95% interval of what was solved for, which holds simulation error only.
    power : float or None
        The power at the answer; if there is none, the ceiling or the best that was seen.
    size : float or None
        The rejection rate at that n with the link taken out.
    target, level : float
        The power that was asked for, and what the size should be.
    adjust : str
        The correction over the signals.
    margin : float or None
        The effect to be ruled out.
    corrected : float or None
        Roughly the answer after Bonferroni's correction, if none was asked for.
    replicates, search_replicates : int
        All that the answer took, and the search's part.
    failed : int
        Replicates with no result. They count as misses, and are left out of the size.
    text : str
        The answer in sentences, cautions first.
    command, protocol : str or None
        The `simstudy analyze` command that has this power, and a paragraph for a study protocol.

    Examples
    --------
    >>> import simstudy
    >>> [answer] = simstudy.plan("linear(effect=0.2)", "gcm", precision=0.1)
    >>> answer.low <= answer.n <= answer.high
    True
    """

    def __init__(self, solution: Solution) -> None:
        question, solved, size = solution.question, solution.solved, solution.size
        self.scenario, self.method = question.scenario.name, question.method.name
        self.signal, self.solved_for = question.signal, question.axis.setting
        self.target, self.level = question.power, question.level
        self.adjust, self.margin, self._swept = question.adjust, question.margin, question.swept
        self.status = "reached" if solved else "not_reached"
        self.n, self.value = int(solution.setting("n") or 0) or None, solved and solved.value
        self.effect = solution.setting(question.scenario.effect_setting)
        self.effect_sd = question.effect_sd
        self.ceiling = solution.ceiling.value if solution.ceiling else None
        self.pilot_low, self.pilot_high = solution.pilot_range or (None, None)
        self.low, self.high = (solved.low, solved.high) if solved else (None, None)
        self.power, self.size = solution.power, float(size.value) if size.count else None
        self.replicates, self.search_replicates = solution.replicates, solution.search_replicates
        self.failed = solution.failures.total() + solution.null_replicates - size.count
        stricter = solved and solution.corrected
        self.corrected = stricter.value if isinstance(stricter, Estimate) else None
        self.reason, self.text = why_not(solution), " ".join(sentences(solution))
        self.command = command(question.at(solved.value)) if solved else None
        self.protocol = protocol(solution)
        self._count(solution)
        named = filter(None, [question.axis.setting, question.vary])
        self._own = {
            name: solution.setting(name)
            for name in named
            if name not in _FIELDS or name in CLUSTERING
        }
        vars(self).update(self._own)

    def _count(self, solution: Solution) -> None:
        count = solution.headcount if solution.solved else None
        self.clusters, self.rows_kept = (count.clusters, count.kept) if count else (None, None)
        self.cluster_size = self.treated_rows = self.control_rows = None
        if count and count.clusters:
            self.cluster_size = _plain(count.rows / count.clusters)
        if count and count.treated is not None:
            self.treated_rows, self.control_rows = count.treated, count.rows - count.treated
        self.cost = solution.cost
        self.costs = {value: quote.cost for value, quote in solution.quotes.items()}

    def __repr__(self) -> str:
        return self.text

    def row(self) -> dict[str, object]:
        """The attributes by name.

        Returns
        -------
        dict
            It also has the setting that was solved for or varied, and those that tell this scenario
            from others of its name.

        Examples
        --------
        >>> import simstudy
        >>> answers = simstudy.plan("linear(effect=0.2)", "gcm", precision=0.1)
        >>> answers[0].row()["status"]
        'reached'
        """
        row = {name: getattr(self, name) for name in _FIELDS} | self._own
        return row | {key: value for key, value in self._swept.items() if key not in row}


class Plan(AnswerFields):
    """A sequence of answers, one for each scenario and method. It prints as sentences or a table.

    With only one `Answer`, its attributes can be read here: `plan.n`.

    Attributes
    ----------
    answers : tuple of Answer
        In the order of the scenarios, then of the methods.
    covering : dict
        For each method, the n that is enough for every scenario; None if one is not reached.

    Examples
    --------
    >>> import simstudy
    >>> answers = simstudy.plan(["linear(effect=0.2)", "u_shaped"], "gcm", precision=0.1)
    >>> [answer.status for answer in answers], answers.covering
    (['reached', 'not_reached'], {'gcm': None})
    """

    def __init__(self, solutions: Sequence[Solution]) -> None:
        self._solutions, self.answers = solutions, tuple(map(Answer, solutions))
        self.covering = overview.covering(solutions)

    def __iter__(self) -> Iterator[Answer]:
        return iter(self.answers)

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, index: int) -> Answer:
        return self.answers[index]

    if not TYPE_CHECKING:  # or a checker would accept any name

        def __getattr__(self, name: str) -> object:
            if name.startswith("_") or name == "answers" or name not in vars(self[0]):
                raise AttributeError(f"A plan has no attribute {name!r}.")
            if len(self) > 1:
                raise AttributeError(f"This plan has {len(self)} answers. Use plan[0].{name}.")
            return getattr(self[0], name)

    def __repr__(self) -> str:
        before, table, after = self.printed()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        notes = [f"Note: {note}" for note in self.notes()]
        return "\n".join([*before, *lines, *after, *notes])

    def printed(self) -> tuple[list[str], list[list[str]], list[str]]:
        """The parts that are printed, for a layout of your own.

        Returns
        -------
        before, table, after : list
            Sentences, a table of text whose first row is its header, and more sentences. One
            answer is all told in `before`.

        Examples
        --------
        >>> import simstudy
        >>> answers = simstudy.plan(["linear(effect=0.2)", "u_shaped"], "gcm", precision=0.1)
        >>> answers.printed()[1][0][:3]
        ['scenario', 'method', 'n']
        """
        solutions = self._solutions
        if len(self) == 1:
            analysis = [f"Analyse the data with: {self[0].command}"] * bool(self[0].command)
            return [*sentences(solutions[0]), *analysis], [], []
        after = ["", *overview.conclusions(solutions), *overview.reasons(solutions)]
        return overview.warnings(solutions), overview.table(solutions), after

    def cautions(self) -> list[str]:
        """What undermines an answer, and why any is not reached.

        Returns
        -------
        list of str
            Sentences, each after the answers that it concerns.

        Examples
        --------
        >>> import simstudy
        >>> answers = simstudy.plan("u_shaped", "gcm", precision=0.1)
        >>> answers.cautions()[0].split(":")[0]
        'Not reached for gcm on u_shaped'
        """
        return [*overview.warnings(self._solutions), *overview.reasons(self._solutions)]

    def notes(self) -> list[str]:
        """What the scenarios say that no answer does, such as how a pilot was read.

        Returns
        -------
        list of str
            Sentences.

        Examples
        --------
        >>> import simstudy
        >>> answers = simstudy.plan("linear(effect=0.2)", "gcm", precision=0.1)
        >>> answers.notes()
        []
        """
        return overview.notes(self._solutions)

    def rows(self) -> list[dict[str, object]]:
        """The answers as `simstudy plan --json` prints them.

        Returns
        -------
        list of dict
            Each answer's attributes, and its method's `covering_n`.

        Examples
        --------
        >>> import simstudy
        >>> answers = simstudy.plan(["linear(effect=0.2)", "u_shaped"], "gcm", precision=0.1)
        >>> [row["status"] for row in answers.rows()]
        ['reached', 'not_reached']
        """
        return [answer.row() | {"covering_n": self.covering.get(answer.method)} for answer in self]

    def table(self) -> "pd.DataFrame":
        """The answers as a table.

        Returns
        -------
        pandas.DataFrame
            The same rows as `rows` gives.

        Examples
        --------
        >>> import simstudy
        >>> answers = simstudy.plan(["linear(effect=0.2)", "u_shaped"], "gcm", precision=0.1)
        >>> answers.table()["scenario"].tolist()
        ['linear', 'u_shaped']
        """
        import pandas as pd

        return pd.DataFrame(self.rows())
