"""Why a measure that was asked for is empty: kept by row, and told to the user once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from simstudy.core.wording import listed
from simstudy.summary.cell_rows import CellRows
from simstudy.summary.own_measures import FunctionFailed
from simstudy.summary.statistics import Unanswerable
from simstudy.support.errors import InputError
from simstudy.support.terminal import note

INTERVAL_LEVEL = "intervals were stored at the study's own alpha, and are judged only there"
_MOST_TOLD = 5


class Remarks:
    def __init__(self) -> None:
        self._by_row: dict[tuple[CellRows, int, float], dict[str, list[str]]] = defaultdict(dict)
        self._failures: dict[str, FunctionFailed] = {}
        self._answered: set[str] = set()

    def add(self, cell: CellRows, place: int, level: float, measure: str, reason: str) -> None:
        """With no `measure`, the reason is a sentence that stands alone."""
        self._by_row[cell, place, level].setdefault(reason, []).append(measure)

    @contextmanager
    def catching(
        self, cell: CellRows, place: int, levels: Iterable[float], measure: str
    ) -> Iterator[None]:
        try:
            yield
            self._answered.add(measure)
        except Unanswerable as reason:
            for level in levels:
                self.add(cell, place, level, measure, str(reason))
            if isinstance(reason, FunctionFailed):
                self._failures.setdefault(measure, reason)
            else:
                self._answered.add(measure)

    def on(self, cell: CellRows, place: int, level: float, only: str = "") -> str | None:
        """All that is said of a row, or of its one measure."""
        said = self._by_row.get((cell, place, level), {})
        if only:
            said = {reason: [only] for reason, measures in said.items() if only in measures}
        return " ".join(_sentences(said)) or None

    def tell(self) -> None:
        """A user's function that worked nowhere is at fault itself, which is an `InputError`."""
        for measure, failure in self._failures.items():
            if measure not in self._answered:
                message = f"Measure {measure!r} fails on every cell: {failure}."
                raise InputError(message) from failure.__cause__
        said: dict[str, list[str]] = defaultdict(list)
        for row in self._by_row.values():
            for reason in (reason for reason in row if reason != INTERVAL_LEVEL):  # no surprise
                said[reason] += [name for name in row[reason] if name not in said[reason]]
        lines = list(_sentences(said))
        for line in lines[:_MOST_TOLD]:
            note(line)
        if len(lines) > _MOST_TOLD:
            note("The column `note` has further reasons.")


def _sentences(measures_by_reason: dict[str, list[str]]) -> Iterator[str]:
    for reason, measures in measures_by_reason.items():
        yield f"No {listed(measures)}: {reason}." if measures[0] else reason
