"""A method called on one data set at a time, with an eye on what it does to its inputs."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from warnings import catch_warnings

import numpy as np

from simstudy.core.data import Data, Floats
from simstudy.core.gaps import test_available
from simstudy.methods.plugins import PluginTest
from simstudy.testing.cases import Case


@dataclass(frozen=True)
class Reply:
    """Each output's p-value or, from a method that gives none, its estimate. NaN if it failed."""

    values: Floats
    tests: bool
    error: str | None

    def agrees_with(self, other: "Reply") -> bool:
        """Loose enough for an optimiser that stops a step sooner."""
        return np.allclose(self.values, other.values, rtol=1e-3, atol=1e-9, equal_nan=True)

    def __str__(self) -> str:
        numbers = ", ".join(f"{value:.4g}" for value in self.values[:3])
        return f"no result ({self.error})" if self.error else numbers


class Subject:
    """`spoilt` collects the names of the inputs that the method has changed."""

    def __init__(self, case: Case) -> None:
        self.case, self.spoilt = case, set[str]()
        self._answers: dict[int, Reply] = {}
        self._data: dict[int, Data] = {}
        self._method = case.method
        if isinstance(test := case.method.test, PluginTest):
            # A plug-in is handed copies, so it must be watched from closer by.
            watched = replace(test, function=partial(self._watch, test))
            self._method = replace(case.method, test=watched)

    def data(self, replicate: int) -> Data:
        if replicate not in self._data:
            case = self.case
            self._data[replicate] = _copy(case.scenario.sample(case.n, case.cell.seed, replicate))
        return self._data[replicate]

    def usual(self, replicate: int) -> Reply:
        """The answer that a study would store."""
        if replicate not in self._answers:
            self._answers[replicate] = self.answer(self.data(replicate), replicate)
        return self._answers[replicate]

    def answer(self, data: Data, stream: int) -> Reply:
        """With the random stream of the replicate numbered `stream`."""
        handed, context = _copy(data), self.case.cell.context(first=stream)
        with redirect_stdout(sys.stderr), catch_warnings(action="ignore"):
            rows = test_available(self._method, handed.as_batch(), context)
        self.spoilt |= {
            part
            for part in "xyz"
            if not np.array_equal(getattr(handed, part), getattr(data, part), equal_nan=True)
        }
        tests = "pvalue" in rows.values
        error = next(filter(None, rows.messages[0]), None)
        return Reply(rows["pvalue" if tests else "estimate"][0], tests, error)

    def _watch(self, test: PluginTest, /, *arguments: Any, **keywords: Any) -> Any:
        handed = dict(zip(test.fixed, arguments, strict=True))
        x, y, z = (handed[part] for part in "xyz")
        x_before, y_before, z_before = x.copy(), y.copy(), z.copy()
        answer = test.function(*arguments, **keywords)
        kept = np.array_equal(x, x_before), np.array_equal(y, y_before), z.equals(z_before)
        self.spoilt |= {part for part, same in zip("xyz", kept, strict=True) if not same}
        return answer


def _copy(data: Data) -> Data:
    return replace(data, x=data.x.copy(), y=data.y.copy(), z=data.z.copy())
