"""The record that describes a source of simulated data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.core.data import Batch, Data, Layout
from simstudy.core.settings import Sizes, checked
from simstudy.core.streams import stream
from simstudy.core.truth import Truth
from simstudy.support.errors import InputError
from simstudy.support.limits import refuse_oversized

# A block shares one generator. Large enough to hide Python's overhead, small enough for the cache.
_BLOCK_VALUES = 2**19
_BLOCK_SETS = 512


@dataclass(frozen=True)
class Scenario:
    """A way to draw data whose truth is known. Make one with a kind in `simstudy.scenarios`.

    Attributes
    ----------
    draw : callable
        `draw(n, sets, rng)` gives a `Batch`. It must pickle by reference: a function at the top
        of a module, or a `functools.partial` of one.
    layout : Layout
        The names and levels of its columns.
    truth : Truth
        Which signals are linked to the outcome, in what way, and their true values.
    min_rows : int
        The smallest n that it can draw.
    dropout : float
        The share of those n rows that it loses.
    effect_setting : str
        The setting that holds the size of its link, such as "effect" or "odds_ratio".
    no_effect : float
        That setting's value where there is no link: 0, or 1 for a ratio.
    outcome_type : str or None
        "continuous", "binary", "count" or "ordinal", if that is known before anything is drawn.
    batched : bool
        If False, `draw` is asked for one data set at a time.
    without_link : callable or None
        Gives the matching null, where that is not just this scenario at `no_effect`.
    only : callable or None
        Gives the scenario cut down to the named signals, whose joint law with the outcome and Z
        is unchanged. It may answer None.
    notes : tuple of str
        Cautions for the report.
    example : Data or None
        A data set for the report to show, where one is at hand already.
    signature : str
        Changes with anything outside `draw` that changes its data, such as a file that it reads.
    kind, name : str
        What made it, and what results call it.
    settings : mapping
        The value of every setting.
    spec : str
        The text that makes it again, with the settings that are not at their defaults.
    stream_name : str
        Decides its random numbers, together with the seed. It does not depend on `name`.
    remake : callable or None
        Makes it again with some settings changed.
    n : tuple of int
        Its own sample sizes in a study, if it has any. `with_n` sets them.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenario = scenarios.u_shaped(effect=0.2, signals=2, covariates=1)
    >>> scenario.truth.linked, scenario.matching_null
    (['x1'], null(signals=2, covariates=1))
    """

    draw: Callable[[int, int, np.random.Generator], Batch]
    layout: Layout
    truth: Truth
    min_rows: int = 4
    batched: bool = True
    without_link: Callable[[], "Scenario"] | None = None
    only: Callable[[tuple[str, ...]], "Scenario | None"] | None = None
    notes: tuple[str, ...] = ()
    example: Data | None = None
    signature: str = ""
    kind: str = ""
    name: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    spec: str = ""
    stream_name: str = ""
    remake: Callable[..., "Scenario"] | None = None
    n: tuple[int, ...] = ()
    dropout: float = 0.0
    effect_setting: str = "effect"
    no_effect: float = 0.0
    outcome_type: str | None = None

    def __repr__(self) -> str:
        return self.spec

    @property
    def effect(self) -> float | None:
        """The value of its `effect_setting`, if it has one."""
        effect = self.settings.get(self.effect_setting)
        if effect is None and self.effect_setting != "effect":
            return self.no_effect
        return float(effect) if isinstance(effect, int | float) else None

    def with_settings(self, **changes: Any) -> "Scenario":
        """The same kind of scenario, under the same name, with some settings changed.

        Parameters
        ----------
        **changes
            New values for any of the kind's settings.

        Returns
        -------
        Scenario

        Examples
        --------
        >>> from simstudy import scenarios
        >>> scenarios.linear(signals=3).with_settings(effect=0.2)
        linear(effect=0.2, signals=3)
        """
        if self.remake is None:
            raise InputError(f"Scenario {self.name!r} has no settings to change.")
        return replace(self.remake(**changes), n=self.n)

    def with_n(self, n: int | Sequence[int]) -> "Scenario":
        """This scenario with sample sizes of its own, which a study uses in place of its `n`.

        Parameters
        ----------
        n : int or list of int
            The sample sizes.

        Returns
        -------
        Scenario

        Examples
        --------
        >>> from simstudy import Study, scenarios
        >>> rare = scenarios.null(outcome="binary", means=[0.01, 0.02, 0.03]).with_n(2000)
        >>> [cell.n for cell in Study([scenarios.null(name="plain"), rare], "gcm", n=100).cells]
        [100, 2000]
        """
        return replace(self, n=checked("n", n, Sizes))

    @cached_property
    def matching_null(self) -> "Scenario | None":
        """This scenario with its link taken out, or None if that cannot be done."""
        if self.without_link is not None:
            return self.without_link()
        if self.truth.is_null:
            return self
        declared = self.truth.joint.distribution and self.effect is not None
        return self.with_settings(**{self.effect_setting: self.no_effect}) if declared else None

    def refuse_unfit(self, n: int) -> None:
        """Raise `InputError` unless a data set of `n` rows can be drawn and tested."""
        if n < self.min_rows:
            parts = "clusters" if self.layout.cluster else "groups"
            raise InputError(
                f"Scenario {self.name!r} needs at least {self.min_rows} rows for its {parts} and "
                f"conditions, but n is {n}. Raise n."
            )
        refuse_oversized(n, len(self.layout.signals))

    def block_size(self, n: int) -> int:
        """How many consecutive replicates share a stream. Depends on the data's shape alone."""
        values = n * (len(self.layout.signals) + 1)
        return max(1, min(_BLOCK_SETS, _BLOCK_VALUES // values)) if self.batched else 1

    def block(self, seed: int, n: int, number: int) -> Batch:
        """The data sets of one block of replicates."""
        rng = stream(seed, "data", self.stream_name, n, number)
        return self.draw(n, self.block_size(n), rng)

    def sample(self, n: int, seed: int = 1, replicate: int = 0) -> Data:
        """The data set that a study with this seed draws for this replicate.

        Parameters
        ----------
        n : int
            The number of rows, before any are lost.
        seed : int
            The study's seed.
        replicate : int
            Which of its data sets, from 0.

        Returns
        -------
        Data
            Its `to_frame()` gives a table.

        Examples
        --------
        >>> from simstudy import scenarios
        >>> scenarios.linear(signals=2, dropout=0.1).sample(200).to_frame().shape
        (180, 4)
        """
        self.refuse_unfit(n)
        number, index = divmod(replicate, self.block_size(n))
        return self.block(seed, n, number).dataset(index)
