"""Run one replicate again in this process, to see why it failed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simstudy.core import gaps
from simstudy.core.data import Data
from simstudy.core.result import Rows
from simstudy.engine.identity import Identities
from simstudy.engine.inputs import Inputs
from simstudy.engine.store import stored_in
from simstudy.study import Study
from simstudy.study.cells import Cell
from simstudy.support.errors import unknown


@dataclass(frozen=True)
class Replay:
    cell: Cell
    replicate: int
    signal: str | None

    def __str__(self) -> str:
        cell = self.cell
        return (
            f"{cell.method.name} on {cell.scenario.spec}, n = {cell.n}, replicate {self.replicate}"
        )

    def data(self) -> Data:
        return self.cell.scenario.sample(self.cell.n, self.cell.seed, self.replicate)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._narrowed.outputs

    def test(self, data: Data) -> Rows:
        """Lets the method's exception through."""
        context = self._narrowed.context(first=self.replicate, reraise=True)
        return gaps.test_available(self.cell.method, data.as_batch(), context)

    @property
    def _narrowed(self) -> Cell:
        if self.signal is None or self.cell.method.joint:
            return self.cell
        return replace(self.cell, method=replace(self.cell.method, signals=(self.signal,)))


def find_replay(
    study: Study,
    folder: Path,
    where: Mapping[str, object],
    replicate: int | None,
    signal: str | None,
) -> Replay:
    """The first failure in `folder` among the cells that match `where`, unless `replicate` says.

    `where` may give the `scenario` and `method` by name, the `effect` and `n`.
    """
    cells = _matching(study.cells, where)
    if signal is not None:
        tested = [name for cell in cells for name in cell.outputs]
        if not (cells := [cell for cell in cells if signal in cell.outputs]):
            raise unknown("signal", signal, tested)
    if replicate is not None:
        return Replay(cells[0], replicate, signal)
    store = stored_in(folder)
    store.timeout, identities = study.timeout, Identities(Inputs(store.folder))
    for cell in cells:
        key, count = identities.key(cell), study.most_replicates(cell.method, cell.scenario)
        for first, rows in store.pieces(key, 0, count):
            for index, output in np.argwhere(rows.failed):
                if signal in (None, cell.outputs[output]):
                    return Replay(cell, first + int(index), cell.outputs[output])
    return Replay(cells[0], 0, signal)


def _matching(cells: list[Cell], where: Mapping[str, object]) -> list[Cell]:
    for key, wanted in where.items():
        if wanted is not None:
            values = [_coordinates(cell)[key] for cell in cells]
            cells = [cell for cell, value in zip(cells, values, strict=True) if value == wanted]
            if not cells:
                raise unknown(key, wanted, map(str, values))
    return cells


def _coordinates(cell: Cell) -> dict[str, object]:
    names = {"scenario": cell.scenario.name, "method": cell.method.name}
    return {**names, "effect": cell.scenario.effect, "n": cell.n}
