"""A smooth surface in place of what a search found, where rows are too few to pay for a search.

Its terms are the leading eigenvectors of a Gaussian kernel. How many are needed follows from one
number, the surface's size, so there is next to no choice for chance to mislead.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.evidence import of_directions
from simstudy.learners.adaptive.variables import Shapes, numeric_columns
from simstudy.learners.features import standardised

_MOST_ROWS = 250
_COLUMNS = range(2, 5)
_SIZES = 3.0 ** np.arange(-2, 8, 0.5)[:, None]
_FAINT = 0.35  # a direction stays in the data if the surface adds less than this to its noise


@dataclass(frozen=True)
class Surfaces:
    """Those that could be added to an `additive` basis. Signals share the work on Z."""

    additive: Basis

    def better_than(self, rival: float, pair: Floats) -> Shapes | None:
        """The surface that two residuals follow, if its evidence is above the `rival`'s.

        It must also beat a rougher kernel, or it would leave peaks and edges behind. With a factor
        in Z there is none, since each level may have a surface of its own.
        """
        n, groups = self.additive.n, self.additive.count
        if n > _MOST_ROWS or groups > 1 or len(self._columns) not in _COLUMNS:
            return None
        smooth, excess = self._weighed(self._smooth, pair)
        if smooth <= rival or smooth <= self._weighed(self._rough, pair)[0]:
            return None
        return Shapes.of(self._smooth[1].T[excess > _FAINT] * np.sqrt(n), "inert")

    def _weighed(self, spectrum: tuple[Floats, Floats], pair: Floats) -> tuple[float, Floats]:
        """The evidence at the likeliest size, and what that adds to the noise in each direction."""
        variances, directions = spectrum
        excess = _SIZES * np.maximum(variances, 0)
        evidence = of_directions(excess, pair @ directions, self.additive.n - self.additive.rank)
        return evidence.max(), excess[evidence.argmax()]

    @cached_property
    def _columns(self) -> list[Floats]:
        return [curve.values for curve in numeric_columns(self.additive.variables)]

    @cached_property
    def _squared_distances(self) -> Floats:
        z = standardised(np.column_stack(self._columns)).T
        return ((z[:, None] - z[:, :, None]) ** 2).mean(axis=0)

    @cached_property
    def _smooth(self) -> tuple[Floats, Floats]:
        return self._spectrum(np.exp(-self._squared_distances))

    @cached_property
    def _rough(self) -> tuple[Floats, Floats]:
        return self._spectrum(1 / (1 + self._squared_distances))

    def _spectrum(self, kernel: Floats) -> tuple[Floats, Floats]:
        return np.linalg.eigh(self.additive.without(self.additive.without(kernel).T))
