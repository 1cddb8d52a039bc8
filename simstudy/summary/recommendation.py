"""Which method to use at one n, and why, as fields and in plain sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from simstudy.core.rates import Rate
from simstudy.core.wording import duration, listed, percent, rate_with_error

ENOUGH_POWER = 0.8
_HOPELESS = 0.1  # a worst case below this ranks little but false alarms
_FEWEST_REPLICATES = 20  # with fewer, even a test of several times its size may pass as sound

Standing = Literal["best", "tied", "too few replicates to tell", "behind"]


@dataclass(frozen=True)
class Ranked:
    """One method's place in a recommendation.

    Attributes
    ----------
    method : str
        The method's name.
    worst_power, worst_mcse : float
        Its lowest power over the study's links, and that power's Monte Carlo error.
    replicates : int
        The replicates behind that power.
    worst_link : str
        The scenario in which it is lowest.
    mean_power, mean_mcse : float
        Its mean power over the links, and that mean's Monte Carlo error.
    cpu_ms : float
        Its cost for one data set, in milliseconds.
    standing : {"best", "tied", "too few replicates to tell", "behind"}
        How it compares with the leader.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study("linear(effect=0.3, signals=1)", ["gcm", "correlation"], 99, 50)
    >>> choice = simstudy.run(study, workers=0, progress=False).recommendation()
    >>> choice.ranking[0].method, choice.ranking[0].standing
    ('gcm', 'best')
    """

    method: str
    worst_power: float
    worst_mcse: float
    replicates: int
    worst_link: str
    mean_power: float
    mean_mcse: float
    cpu_ms: float
    standing: Standing

    @property
    def worst_text(self) -> str:
        """The worst-case power with its Monte Carlo error, as text."""
        return rate_with_error(Rate(round(self.worst_power * self.replicates), self.replicates))


@dataclass(frozen=True)
class Recommendation:
    """Which method to use at one sample size. It prints as sentences.

    Attributes
    ----------
    n : int
        The sample size.
    ranking : list of Ranked
        The methods that are not excluded, by worst-case power.
    excluded : dict
        Why each of the other methods is excluded, by its name.
    cover : list of str
        The smallest set of methods, each run at alpha over their number, that finds as many
        links as any set can with 80% power.
    uncovered : list of str
        The links that this set leaves.
    unchecked : list of str
        The links that have no matching null, so that size is unchecked there.
    coarse : list of str
        The methods whose p-values cannot pass a correction over all signals.
    high : list of str
        The ranked methods whose size is a little high, though not inflated.
    signals : int
        The most signals in a scenario, for which each power is corrected.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study("u_shaped(effect=0.3, signals=1)", ["gcm", "correlation"], 100, 50)
    >>> choice = simstudy.run(study, workers=0, progress=False).recommendation()
    >>> list(choice.excluded)
    ['correlation']
    """

    n: int
    ranking: list[Ranked]
    excluded: dict[str, str]
    cover: list[str]
    uncovered: list[str]
    unchecked: list[str]
    coarse: list[str]
    high: list[str]
    signals: int = 1

    @property
    def best(self) -> list[str]:
        """The leader, and every method that could not be told from it; none if all miss a link."""
        if not self.ranking or self.ranking[0].worst_power < _HOPELESS:
            return []
        return [entry.method for entry in self.ranking if entry.standing != "behind"]

    def table(self) -> pd.DataFrame:
        """The ranking as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each ranked method, with the fields of `Ranked` as columns.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("linear(effect=0.3, signals=1)", ["gcm", "correlation"], 99, 50)
        >>> choice = simstudy.run(study, workers=0, progress=False).recommendation()
        >>> choice.table()["method"].tolist()
        ['gcm']
        """
        return pd.DataFrame(self.ranking)

    def answer(self) -> list[str]:
        """The method to use, and those that cannot be told from it.

        Returns
        -------
        list of str
            Sentences.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("linear(effect=0.3, signals=1)", ["gcm", "correlation"], 99, 50)
        >>> choice = simstudy.run(study, workers=0, progress=False).recommendation()
        >>> choice.answer()[0].split(".")[0]
        'At n = 99, the recommended method is gcm'
        """
        return [self._leader(), *self._rivals()]

    def advice(self) -> list[str]:
        """The answer, then what qualifies it.

        Returns
        -------
        list of str
            Sentences.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("linear(effect=0.3, signals=1)", ["gcm", "correlation"], 99, 50)
        >>> choice = simstudy.run(study, workers=0, progress=False).recommendation()
        >>> choice.advice()[-1].split(":")[0]
        'correlation is excluded because its size is inflated'
        """
        return [*self.answer(), *self._covered(), *self._cautions()]

    def __str__(self) -> str:
        return "\n".join(self.advice())

    def _leader(self) -> str:
        if not self.ranking:
            return f"At n = {self.n:,}, no method can be recommended."
        leader = self.ranking[0]
        power = leader.worst_text
        if leader.replicates < _FEWEST_REPLICATES:
            return (
                f"At n = {self.n:,}, the replicates are too few to tell which method to use. With "
                f"only {leader.replicates}, {leader.method} leads at a worst-case power of {power}."
            )
        if not self.best:
            broadest = max(self.ranking, key=lambda entry: entry.mean_power)
            return (
                f"At n = {self.n:,}, no method can be recommended for every link: the best "
                f"worst-case power is {power}. {broadest.method} has the most power on average, "
                f"{percent(broadest.mean_power, 0)}."
            )
        cost = f", at {duration(leader.cpu_ms / 1000)} a data set" if leader.cpu_ms > 0 else ""
        its = "After correcting for the number of signals, its" if self.signals > 1 else "Its"
        return (
            f"At n = {self.n:,}, the recommended method is {leader.method}. {its} worst-case power "
            f"is {power}, on {leader.worst_link}{cost}."
        )

    def _rivals(self) -> Iterator[str]:
        rivals = self.best[1:]
        if tied := [e.method for e in self.ranking if e.method in rivals and e.standing == "tied"]:
            yield f"{listed([self.best[0], *tied])} tie, so cost or convenience can decide."
        if unsure := [method for method in rivals if method not in tied]:
            yield f"The replicates are too few to tell {self.best[0]} from {listed(unsure)}."

    def _covered(self) -> Iterator[str]:
        if not self.ranking or self.ranking[0].replicates < _FEWEST_REPLICATES:
            return
        which = "the other links" if self.uncovered else "every link"
        if self.uncovered:
            some = self.cover or len(self.uncovered) == 1
            links = listed(self.uncovered, 4) if some else "any of the links"
            corrected = ", once corrected for the number of signals" * (self.signals > 1)
            yield f"No method covers {links} with 80% power at this n{corrected}."
        if len(self.cover) == 1:
            yield f"{self.cover[0]} alone covers {which} with at least 80% power."
        elif self.cover:
            yield (
                f"The smallest set that covers {which} with at least 80% power is "
                f"{listed(self.cover)}, each run at alpha / {len(self.cover)}."
            )

    def _cautions(self) -> Iterator[str]:
        yield from (f"{name} is excluded because {why}." for name, why in self.excluded.items())
        if self.high:
            yield f"The size of {listed(self.high)} is a little high, which flatters the power."
        if self.coarse:
            yield (
                f"With so few permutations, {listed(self.coarse)} cannot pass a correction over "
                "all signals, and so can find nothing here."
            )
        if self.unchecked:
            yield f"Size is unchecked on {listed(self.unchecked)}: add a null like it to the study."


@dataclass(frozen=True)
class Choices:
    """The recommendation at each n, rising."""

    by_n: list[Recommendation]

    @property
    def lead(self) -> Recommendation | None:
        """The first whose best methods are still among the best at every larger n; else the last.

        At the largest n most tests find every link, which hides how they differ.
        """
        for place, choice in enumerate(self.by_n):
            best = set(choice.best)
            if best and all(best <= set(later.best) for later in self.by_n[place:]):
                return choice
        return self.by_n[-1] if self.by_n else None

    def answer(self) -> Iterator[str]:
        """The leading choice, and what becomes of it with more rows."""
        if not (lead := self.lead):
            return
        yield from lead.answer()
        if lead is self.by_n[-1] or lead.ranking[0].replicates < _FEWEST_REPLICATES:
            return
        leader = lead.ranking[0]
        yield f"No method overtakes {leader.method} at a larger n."
        if leader.worst_power < ENOUGH_POWER:
            later = [(c.n, e) for c in self.by_n for e in c.ranking if e.method == leader.method]
            enough = (pair for pair in later if pair[1].worst_power >= ENOUGH_POWER)
            n, entry = next(enough, later[-1])
            reach = "reaches" if entry.worst_power >= ENOUGH_POWER else "is still only"
            yield f"Its worst-case power {reach} {entry.worst_text} at n = {n:,}."
