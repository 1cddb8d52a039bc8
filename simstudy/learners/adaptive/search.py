"""Grow a basis until neither the outcome nor a signal shows anything more of Z.

A test of residuals is biased by the product of what the two regressions miss, so signal and outcome
are fitted on one basis, and terms are judged by the two together. What the outcome shows plainly
is added for all signals at once. After that, signals that need different terms part ways, so a
signal's fit never depends on which others are tested.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import log

import numpy as np

from simstudy.core.data import Data, Floats, Integers, Mask
from simstudy.learners.adaptive import ruling, ties
from simstudy.learners.adaptive.branch import Branch
from simstudy.learners.adaptive.corners import shared_corner
from simstudy.learners.adaptive.determined import residuals_or_zeros, zero_if_determined
from simstudy.learners.adaptive.ladders import LadderName
from simstudy.learners.adaptive.moves import PLAIN_LEAD, Move, OutOfReach, Round
from simstudy.learners.adaptive.start import spare_terms

INSEPARABLE = (
    "Z moves both signal and outcome in a way too intricate for these rows to take out, and what "
    "is left would look like a link. Add rows, or give Z in a simpler form"
)
_MOST_DOUBTFUL_MOVES = (8, 2)  # where Z's effect is seen to be tangled, and where it is not
_COST_OF_A_CHOICE = 6.0  # degrees of freedom
_COST_OF_A_CHOSEN_TERM = 0.2
_LEFT_BY_A_TERM = 0.5  # rows' worth of shared residual
_MOST_LEFT = 0.3  # standard errors
_ROWS_FOR_A_RESTART = 2500
_MOST_CORNERS = 3
_GIVE_UP = OutOfReach(LadderName((), "full", by_group=False), both=True)


@dataclass(frozen=True)
class ZFit:
    """The outcome and some signals, less their least-squares fits on one basis.

    Attributes
    ----------
    signals : numpy.ndarray
        The positions of these signals among those that were given.
    x, y : numpy.ndarray
        The residuals of the signals, as (signals, n), and of the outcome. They are exactly zero
        for a variable that Z determines.
    failure : str
        Why these signals cannot be tested, or empty if they can.
    """

    signals: Integers
    x: Floats
    y: Floats
    failure: str
    _branch: Branch
    _searched: float = 0.0

    @property
    def parameters(self) -> int:
        return self._branch.basis.rank

    @property
    def spent(self) -> int:
        """The degrees of freedom spent: the parameters, and an allowance for the search."""
        return self.parameters + round(min(self._searched, (len(self.y) - self.parameters) / 2))

    @property
    def leverage(self) -> Floats:
        """The weight of each row in its own fitted value."""
        return self._branch.basis.leverage

    @property
    def groups(self) -> Integers:
        """Each row's group, among those that have a mean of their own."""
        return self._branch.basis.groups

    def terms(self) -> Floats:
        """What the variables were regressed on, as (terms, n). Some may be redundant."""
        return self._branch.basis.terms()

    def without_z(self, values: Floats) -> Floats:
        """The residuals of further variables, as (variables, n), on the same basis."""
        return self._branch.basis.without(np.asarray(values, float))

    def only(self, kept: Mask) -> Iterator["ZFit"]:
        """This fit for some of its signals, unless there are none."""
        if kept.all():
            yield self
        elif kept.any():
            yield replace(self, signals=self.signals[kept], x=self.x[kept])

    def widened(self, values: Floats) -> "ZFit":
        """This fit on a basis that also has whatever these further variables show of Z."""
        if not self._branch.basis.variables:
            return self
        branch = _grown(self._branch, np.asarray(values, float), 2 * log(len(values)))
        if branch.basis is self._branch.basis:
            return self
        residuals = branch.basis.without(np.vstack([self.y, self.x]))
        return replace(self, x=residuals[1:], y=residuals[0], _branch=branch)


def regress_on_z(data: Data, outcome: Floats, signals: Floats | Sequence[Floats]) -> list[ZFit]:
    """Take Z out of an outcome and some signals. Each signal is in exactly one of the fits."""
    return _fits(data, np.array([outcome, *signals], float))


def _fits(data: Data, values: Floats, corners: int = 0) -> list[ZFit]:
    """Of the outcome and then the signals, once so many corners have joined Z."""
    start = Branch.start(data, values[0], spare_terms(data.n))
    pending, fits = [(start, _Party(values, np.arange(len(values) - 1)))], list[ZFit]()
    while pending:
        for result in _advanced(*pending.pop()):
            if isinstance(result, ZFit):
                fits.append(result)
            else:
                pending.append(result)
    fits = [mended for fit in fits for mended in _with_ties(fit, data, values, corners)]
    if not data.layout.continuous_z or corners == _MOST_CORNERS:
        return fits
    return [mended for fit in fits for mended in _with_corners(fit, data, values, corners)]


def _refitted(data: Data, values: Floats, signals: Integers, corners: int) -> Iterator[ZFit]:
    for fit in _fits(data, values[[0, *signals + 1]], corners):
        yield replace(fit, signals=signals[fit.signals])


def _with_corners(fit: ZFit, data: Data, values: Floats, corners: int) -> Iterator[ZFit]:
    """A signal that shares a corner of Z with the outcome is fitted again, with it as a factor."""
    kept = np.ones(len(fit.signals), bool)
    for position, residuals in enumerate(fit.x):
        if (corner := shared_corner(data.z, fit.y, residuals)) is not None:
            kept[position] = False
            marked = data.with_factor(f"corner of Z {corners}", corner.astype(np.int64))
            yield from _refitted(marked, values, fit.signals[[position]], corners + 1)
    yield from fit.only(kept)


def _with_ties(fit: ZFit, data: Data, values: Floats, corners: int) -> Iterator[ZFit]:
    """Rows that share a value of Z can show what a search missed, or stand in for one."""
    party = _Party(values, np.arange(len(values) - 1))
    if fit.failure and (cells := ties.cells(data.z)) is not None:
        yield party.of_rows([*fit.signals + 1]).fit_on(Branch.of_means(cells))
        return
    kept = np.ones(len(fit.signals), bool)
    for position in data.layout.continuous_z:
        if (codes := ties.cells(data.z[[position]])) is None:
            continue
        missed = kept & ties.share_a_pattern(codes, fit._branch.basis, fit.y, fit.x)
        if missed.any():
            signals, kept = fit.signals[missed], kept & ~missed
            as_factor = data.with_factor(data.layout.conditions[position].name, codes)
            yield from _refitted(as_factor, values, signals, corners)
    yield from fit.only(kept)


def simplest_fit(data: Data, values: Floats) -> ZFit:
    """The fit of one variable, as its outcome, with only the terms that it plainly shows."""
    branch = _grown(Branch.start(data, values, spare=0), values[None], PLAIN_LEAD / 2)
    residuals = residuals_or_zeros(branch.basis, values[None])
    return ZFit(np.arange(0), residuals[1:], residuals[0], "", branch)


@dataclass(frozen=True)
class _Party:
    """The outcome and the signals that have made the same moves, of which some were `doubtful`.

    Row `guide` of `values` says where to look for indices: the outcome, or a signal on its own.
    `searched` is the degrees of freedom that choosing the moves has cost.
    """

    values: Floats
    signals: Integers
    guide: int = 0
    doubtful: int = 0
    searched: float = 0.0
    restarted: bool = False

    def of_rows(self, rows: list[int]) -> "_Party":
        signals = self.signals[np.array(rows, np.int64) - 1]
        return replace(self, values=self.values[[0, *rows]], signals=signals)

    def in_doubt(self, terms: int) -> "_Party":
        """After a move that chance may have suggested, and that so fits more than its share."""
        cost = _COST_OF_A_CHOICE + _COST_OF_A_CHOSEN_TERM * terms if terms else 0
        return replace(self, doubtful=self.doubtful + 1, searched=self.searched + cost)

    def short_of(self, branch: Branch) -> "_Party":
        """Allowing for what no search finds, which grows with the terms that were needed.

        A bias of b standard errors is covered by a variance that is larger by b squared.
        """
        terms, free = branch.basis.rank - branch.first.rank, branch.basis.n - branch.basis.rank
        left = min((_LEFT_BY_A_TERM * terms) ** 2, _MOST_LEFT**2 * free) * branch.numeric
        return replace(self, searched=self.searched + left)

    def fit_on(self, branch: Branch) -> ZFit:
        return self.fit(branch, residuals_or_zeros(branch.basis, self.values))

    def fit(self, branch: Branch, residuals: Floats, failure: str = "") -> ZFit:
        left = zero_if_determined(branch.basis, self.values, residuals)
        testable = left[0].any() and left[1:].any()
        return ZFit(
            self.signals, left[1:], left[0], failure if testable else "", branch, self.searched
        )


def _advanced(branch: Branch, party: _Party) -> Iterator[ZFit | tuple[Branch, _Party]]:
    """One round: the fits that it finishes, and the parties that go on."""
    values, residuals = party.values, residuals_or_zeros(branch.basis, party.values)
    tangled = branch.tangled(values, residuals)
    most = np.where(tangled, *_MOST_DOUBTFUL_MOVES)
    raised = np.where(party.doubtful >= most, PLAIN_LEAD, 0.0)
    found = branch.round(residuals, party.guide, raised, tangled)
    own = found.moves.pop(0, None)
    if found.leads[0] > PLAIN_LEAD and not (isinstance(own, OutOfReach) or branch.exhausted):
        assert own is not None
        yield branch.after(found, own, values[0], residuals[:1]), party
        return
    for (move, leader), rows in _ways(found, tangled, branch.exhausted).items():
        if move is None:
            yield from _finished(
                branch, party, residuals, [row for row in rows if tangled[row]], True
            )
            if (simple := [row for row in rows if not tangled[row]]) or not rows:
                yield from _finished(branch, party, residuals, simple, False)
            continue
        if isinstance(move, OutOfReach) and move.both:
            yield from _rescued(branch, party, residuals, rows)
            continue
        guide = leader or party.guide
        further = branch.after(found, move, values[guide], residuals[sorted({0, guide})])
        if leader and not party.guide:
            further = further.looking_along(values[leader])
        going = replace(party.of_rows(rows), guide=min(guide, 1))
        yield further, going if leader else going.in_doubt(further.basis.rank - branch.basis.rank)


def _rescued(
    branch: Branch, party: _Party, residuals: Floats, rows: list[int]
) -> Iterator[ZFit | tuple[Branch, _Party]]:
    """Curves chase a sharp rule without end, so a large table starts again from its rules, once."""
    for row in rows:
        alone, left = party.of_rows([row]), residuals[[0, row]]
        hopeful = branch.basis.n >= _ROWS_FOR_A_RESTART and not party.restarted
        if hopeful and (ruled := ruling.restarted_from_rules(branch, alone.values)):
            yield ruled, replace(alone, guide=0, doubtful=0, restarted=True)
        else:
            yield alone.fit(branch, left, INSEPARABLE)


def _finished(
    branch: Branch, party: _Party, residuals: Floats, rows: list[int], tangled: bool
) -> Iterator[ZFit]:
    """Each signal tries rules, and one that is `tangled` with the outcome first tries a surface."""
    rest, usual = [], party.short_of(branch) if tangled else party
    with_rules = ruling.rules_of_a_tangle if tangled else ruling.rules_behind_a_link
    for row in rows:
        pair, left = party.values[[0, row]], residuals[[0, row]]
        smooth = branch.as_a_surface(pair, left) if tangled else None
        if smooth and smooth.basis.rank < branch.basis.rank + usual.searched:
            yield replace(party.of_rows([row]), searched=0).fit_on(smooth)
        elif ruled := with_rules(branch, pair, left):
            yield party.of_rows([row]).short_of(ruled).fit_on(ruled)
        else:
            rest.append(row)
    if rest or not (rows or tangled):
        yield usual.of_rows(rest).fit(branch, residuals[[0, *rest]])


def _ways(
    found: Round, tangled: np.ndarray, exhausted: bool
) -> dict[tuple[Move | None, int], list[int]]:
    """The signals' rows by their next move, if any, and by the row that leads, if not the outcome.

    A signal that plainly has a shape of its own goes on alone.
    """
    ways: dict[tuple[Move | None, int], list[int]] = {}
    for row in range(1, len(found.leads)):
        move, plain = found.moves.get(row), found.leads[row] > PLAIN_LEAD
        if exhausted:
            move = _GIVE_UP if plain and tangled[row] and found.leads[0] > 0 else None
        elif isinstance(move, OutOfReach) and not (plain or tangled[row]):
            # Some long ladder of several columns fits one small trial in a hundred by chance.
            move = replace(move, both=move.both and len(move.ladder.positions) == 1)
        alone = plain and move is not None and not isinstance(move, OutOfReach)
        ways.setdefault((move, row if alone else 0), []).append(row)
    return ways or {(None, 0): []}


def _grown(branch: Branch, values: Floats, raised: float) -> Branch:
    """With what any row of `values` shows, each judged alone."""
    values = np.vstack([np.zeros(values.shape[1]), values])
    while not branch.exhausted:
        residuals = residuals_or_zeros(branch.basis, values)
        found = replace(branch, climbing=True).round(
            residuals, 1, raised, np.zeros(len(values), bool)
        )
        if not found.moves:
            break
        best = int(found.leads.argmax())
        branch = branch.after(found, found.moves[best], values[best], residuals[[best]])
    return branch
