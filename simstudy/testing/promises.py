"""What a method promises in a cell, and the evidence for and against it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.rates import Rate, SizeWord, covers, rejects, size_word
from simstudy.core.result import Rows
from simstudy.core.wording import percent, rate_with_interval
from simstudy.testing.cases import TRUE_NULLS, Case
from simstudy.testing.findings import Finding
from simstudy.testing.sequential import CheckVerdict, Limits, SequentialTest, worst

# Counting a failed replicate as a fault is not enough: a test that withholds half of its
# rejections would keep its size. So the share of failures is on trial too.
FAILURE_LIMITS = Limits(0.002, 0.02)
_FAILURE_SHARE = 0.1  # of a promise's chance of a false alarm


@dataclass(frozen=True)
class Promise:
    """One output's size, blind-spot size or power at `level`; or its coverage."""

    case: Case
    output: int
    check: str
    level: float
    limits: Limits

    @property
    def wants_hits(self) -> bool:
        """A hit is a rejection, or an interval that covers."""
        return self.check not in TRUE_NULLS

    @property
    def act(self) -> str:
        """A hit, in words."""
        if self.check != "coverage":
            return "It rejects"
        truth = self.case.true_values.fixed[self.output]
        return f"Its interval covers the true {'value' if np.isnan(truth) else f'{truth:g}'}"

    def hits(self, rows: Rows) -> Floats:
        if self.check != "coverage":
            return rejects(rows["pvalue"][:, self.output], self.level)
        return covers(rows, self.case.true_values.at(rows))[:, self.output]


def size_promises(case: Case) -> Iterator[Promise]:
    """A level below the method's smallest p-value needs no checking."""
    options, smallest = case.options, case.method.smallest_pvalue
    for output, reading in enumerate(case.readings):
        for level in dict.fromkeys(options.levels or [options.alpha]):
            if reading in TRUE_NULLS and smallest is not None and level >= smallest:
                yield Promise(case, output, reading, level, options.limits(level))


def power_promises(case: Case) -> Iterator[Promise]:
    """On every linked signal, so that a blind spot fails."""
    options = case.options
    for output, reading in enumerate(case.readings):
        if reading in ("power", "blind_spot") and options.at_least:
            limits = options.limits(1 - options.at_least)
            yield Promise(case, output, "power", options.alpha, limits)


def coverage_promises(case: Case) -> Iterator[Promise]:
    options, level = case.options, case.cell.alpha
    limits = options.limits(level if options.at_least is None else 1 - options.at_least)
    for output, truth in enumerate(case.true_values.fixed):
        if case.true_values.drawn or not np.isnan(truth):
            yield Promise(case, output, "coverage", level, limits)


class Hearing:
    """A promise's replicates so far. One that gives no answer counts against the method.

    A false alarm may come from any of the `judged` promises, so they share its chance. A miss needs
    the broken one itself to pass, so each has the whole of `miss`. Neither asks for independence.
    """

    def __init__(self, promise: Promise, judged: int) -> None:
        self.promise, self._judged, options = promise, judged, promise.case.options
        # A size can fail early or when the budget is spent, and each way has half of the chance.
        self._share = (1 - _FAILURE_SHARE) / (1 if promise.wants_hits else 2)
        chance = options.false_alarm / judged
        self._faults = SequentialTest(promise.limits, chance * self._share, options.miss)
        self._failures = SequentialTest(FAILURE_LIMITS, chance * _FAILURE_SHARE, options.miss)
        self.replicates, self.rate, self.errors = 0, Rate(), Counter[str]()

    def add(self, rows: Rows) -> None:
        hits = self.promise.hits(rows)
        self._faults.add(hits != self.promise.wants_hits)
        self._failures.add(np.isnan(hits))
        self.replicates += len(rows)
        self.rate += Rate.of(hits)
        if rows.errors is not None:
            self.errors.update(filter(None, rows.errors[:, self.promise.output]))

    @property
    def promised(self) -> bool:
        """False for a method that runs but gives no such thing: no interval, say."""
        return self.rate.count > 0 or self.errors.total() == self.replicates

    def size_word(self, share: float = 1) -> SizeWord:
        """What a study would call this rate, with this `share` of the chance of a false alarm."""
        promise, chance = self.promise, self.promise.case.options.false_alarm * share
        if promise.wants_hits:
            return ""
        return size_word(self.rate, promise.level, self._judged, promise.limits.allowed, chance)

    @property
    def verdict(self) -> CheckVerdict:
        """An inflated size never passes. Only at the budget is its test one of fixed size."""
        verdict = worst([self._faults.verdict, self._failures.verdict])
        spent = self.replicates >= self.promise.case.budget
        if spent and self.size_word(self._share) == "inflated":
            return "fail"
        return "inconclusive" if verdict == "pass" and self.size_word() == "inflated" else verdict

    def finding(self) -> Finding:
        promise, most = self.promise, self.promise.limits.allowed
        allowed = (
            f"at least {percent(1 - most)}" if promise.wants_hits else f"at most {percent(most)}"
        )
        return promise.case.finding(
            promise.case.cell.outputs[promise.output],
            promise.check,
            self.verdict,
            self.rate,
            level=promise.level,
            replicates=self.replicates,
            failed=self.replicates - self.rate.count,
            allowed=allowed,
            reason=" ".join(self._sentences(allowed)),
        )

    def _sentences(self, allowed: str) -> Iterator[str]:
        if word := self.size_word():
            yield f"Its size is {word}."
        if self.rate.count:
            yield f"{self.promise.act} in {rate_with_interval(self.rate)}; allowed: {allowed}."
        if (failed := Rate(self.rate.count, self.replicates).misses).hits:
            commonest = "".join(f" Commonest: {text}." for text, _ in self.errors.most_common(1))
            yield (
                f"It failed in {rate_with_interval(failed)}, which count against it; "
                f"allowed: at most {percent(FAILURE_LIMITS.allowed)}.{commonest}"
            )
        if self.verdict == "inconclusive":
            yield "That is too few replicates to decide. Allow more."
