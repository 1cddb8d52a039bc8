"""What a method promises in a cell, and the evidence for and against it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simstudy.core.result import Rows
from simstudy.core.wording import percent
from simstudy.testing.cases import TRUE_NULLS, Case
from simstudy.testing.findings import Finding, measured, rate_text
from simstudy.testing.options import Options
from simstudy.testing.sequential import Limits, SequentialTest, Verdict, worst

# Counting a failed replicate as a fault is not enough: a test that withholds half of its
# rejections would keep its size. So the share of failures is on trial too.
FAILURE_LIMITS = Limits(0.002, 0.02)
_FAILURE_SHARE = 0.1  # of a claim's chance of a false alarm

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Claim:
    """One output's size, blind-spot size or power at `level`; or its coverage of `truth`."""

    case: Case
    output: int
    check: str
    level: float
    limits: Limits
    truth: float | None = None

    @property
    def wants_hits(self) -> bool:
        """A hit is a rejection, or an interval that covers."""
        return self.check not in TRUE_NULLS

    def answers_and_hits(self, rows: Rows) -> tuple[Flags, Flags]:
        if self.truth is None:
            pvalues = rows["pvalue"][:, self.output]
            return ~np.isnan(pvalues), pvalues <= self.level
        low, high = rows["low"][:, self.output], rows["high"][:, self.output]
        return ~np.isnan(low), (low <= self.truth) & (self.truth <= high)


def size_claims(case: Case, options: Options) -> Iterator[Claim]:
    """A level below the method's smallest p-value needs no checking."""
    smallest = case.cell.method.smallest_pvalue
    for output, reading in enumerate(case.readings):
        for level in dict.fromkeys(options.levels or [options.alpha]):
            if reading in TRUE_NULLS and smallest is not None and level >= smallest:
                yield Claim(case, output, reading, level, options.limits(level))


def power_claims(case: Case, options: Options) -> Iterator[Claim]:
    """On every linked signal, so that a blind spot fails."""
    for output, reading in enumerate(case.readings):
        if reading in ("power", "blind_spot") and options.at_least:
            yield Claim(case, output, "power", options.alpha, options.limits(1 - options.at_least))


def coverage_claims(case: Case, options: Options) -> Iterator[Claim]:
    level = case.cell.alpha
    limits = options.limits(level if options.at_least is None else 1 - options.at_least)
    for output, truth in enumerate(case.true_values):
        if truth is not None:
            yield Claim(case, output, "coverage", level, limits, truth)


class Evidence:
    """A claim's replicates so far. One that gives no answer counts against the method."""

    def __init__(self, claim: Claim, false_alarm: float, miss: float) -> None:
        self.claim = claim
        self._rate = SequentialTest(claim.limits, false_alarm * (1 - _FAILURE_SHARE), miss)
        self._failures = SequentialTest(FAILURE_LIMITS, false_alarm * _FAILURE_SHARE, miss)
        self.replicates = self.answers = self.hits = 0
        self.errors: Counter[str] = Counter()

    def add(self, rows: Rows) -> None:
        answered, hits = self.claim.answers_and_hits(rows)
        self._rate.add(~hits if self.claim.wants_hits else hits | ~answered)
        self._failures.add(~answered)
        self.replicates += len(rows)
        self.answers += int(answered.sum())
        self.hits += int(hits.sum())
        if rows.errors is not None:
            self.errors.update(filter(None, rows.errors[:, self.claim.output]))

    @property
    def promised(self) -> bool:
        """False for a method that runs but gives no such thing: no interval, say."""
        return self.answers > 0 or self.errors.total() == self.replicates

    @property
    def verdict(self) -> Verdict:
        return worst([self._rate.verdict, self._failures.verdict])

    def finding(self) -> Finding:
        claim = self.claim
        return Finding(
            **claim.case.place(claim.case.cell.outputs[claim.output]),
            **measured(self.hits, self.answers),
            check=claim.check,
            level=claim.level,
            verdict=self.verdict,
            replicates=self.replicates,
            failed=self.replicates - self.answers,
            allowed=self._allowed,
            reason=" ".join(self._sentences()),
        )

    @property
    def _allowed(self) -> str:
        allowed = self.claim.limits.allowed
        if self.claim.wants_hits:
            return f"at least {percent(1 - allowed)}"
        return f"at most {percent(allowed)}"

    def _sentences(self) -> Iterator[str]:
        if self.answers:
            truth = self.claim.truth
            act = "It rejects" if truth is None else f"Its interval covers the true {truth:g}"
            yield f"{act} in {rate_text(self.hits, self.answers)}; allowed: {self._allowed}."
        if failed := self.replicates - self.answers:
            commonest = "".join(f" Commonest: {text}." for text, _ in self.errors.most_common(1))
            yield (
                f"It failed in {rate_text(failed, self.replicates)}, which count against it; "
                f"allowed: at most {percent(FAILURE_LIMITS.allowed)}.{commonest}"
            )
        if self.verdict == "inconclusive":
            yield "That is too few replicates to decide. Allow more."
