"""What `plan` returns."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from simstudy.planning import overview
from simstudy.planning.sentences import sentences, why_not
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
    reason: str | None
    text: str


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
        "n" or "effect".
    n : int or None
        The rows, as given or solved for. What was solved for is None if not reached.
    effect : float or None
        The effect, likewise.
    low, high : float or None
        The 95% interval of what was solved for, which holds simulation error only.
    power : float or None
        The power at the answer; if there is none, the best that was seen.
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
        self.n, self.effect = int(solution.setting("n") or 0) or None, solution.setting("effect")
        self.low, self.high = (solved.low, solved.high) if solved else (None, None)
        self.power, self.size = solution.power, float(size.value) if size.count else None
        self.replicates, self.search_replicates = solution.replicates, solution.search_replicates
        self.failed = solution.failures.total() + solution.null_replicates - size.count
        stricter = solved and solution.corrected
        self.corrected = stricter.value if isinstance(stricter, Estimate) else None
        self.reason, self.text = why_not(solution), " ".join(sentences(solution))

    def __repr__(self) -> str:
        return self.text

    def row(self) -> dict[str, object]:
        """The attributes by name.

        Returns
        -------
        dict
            It also has the settings that tell this scenario from others of its name.

        Examples
        --------
        >>> import simstudy
        >>> answers = simstudy.plan("linear(effect=0.2)", "gcm", precision=0.1)
        >>> answers[0].row()["status"]
        'reached'
        """
        row = {name: getattr(self, name) for name in AnswerFields.__annotations__}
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
            if name not in AnswerFields.__annotations__:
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
            return sentences(solutions[0]), [], []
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
