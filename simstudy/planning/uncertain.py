"""A scenario whose effect is drawn anew for each data set, so that its power is the average."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.core.data import Batch, Floats
from simstudy.core.scenario import Scenario
from simstudy.planning.settings import changed
from simstudy.support.errors import InputError

_SCORES = np.linspace(-4, 4, 41)  # an even grid averages a smooth curve all but exactly
_MOST_IMPOSSIBLE = 0.025


def with_uncertain_effect(scenario: Scenario, sd: float) -> Scenario:
    """The effect is normal about the scenario's own, less any thin tail that it cannot hold."""
    name, mean, parts = scenario.effect_setting, scenario.effect or 0.0, {}
    for score in _SCORES.tolist():
        with suppress(InputError):
            parts[score] = changed(scenario, name, mean + sd * score)
    chances = np.exp(-(np.array(list(parts)) ** 2) / 2)
    if (lost := 1 - chances.sum() / np.exp(-(_SCORES**2) / 2).sum()) > _MOST_IMPOSSIBLE:
        raise InputError(
            f"With an SD of {sd:g} about {mean:g}, `{name}` is impossible here {lost:.0%} of the "
            "time. Lower --effect-sd (`effect_sd`), which is in the same unit."
        )
    draws = tuple(part.draw for part in parts.values())
    return replace(scenario, draw=_Mixture(draws, chances / chances.sum()))


@dataclass(frozen=True)
class _Mixture:
    draws: tuple[Callable[[int, int, np.random.Generator], Batch], ...]
    chances: Floats

    def __call__(self, n: int, sets: int, rng: np.random.Generator) -> Batch:
        counts = zip(self.draws, rng.multinomial(sets, self.chances).tolist(), strict=True)
        batches = [draw(n, count, rng) for draw, count in counts if count]
        if len(batches) == 1:
            return batches[0]
        order = rng.permutation(sets)  # since a search may use only the first few
        present = [
            k for k in ("x", "y", "z", "cluster", "time") if getattr(batches[0], k) is not None
        ]
        return replace(batches[0], **{name: _joined(batches, name, order) for name in present})


def _joined(batches: list[Batch], name: str, order: np.ndarray) -> Any:
    """What all sets share stays shared, which methods use to work faster."""
    arrays = [getattr(batch, name) for batch in batches]
    if name not in ("x", "y") and all(len(a) == 1 and np.array_equal(a, arrays[0]) for a in arrays):
        return arrays[0]
    each = zip(arrays, batches, strict=True)
    return np.concatenate([np.broadcast_to(a, (len(b), *a.shape[1:])) for a, b in each])[order]
