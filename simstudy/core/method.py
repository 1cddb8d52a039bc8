"""The record that describes a test, and the context in which it is called."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal

import numpy as np

from simstudy.core.data import Batch, Layout
from simstudy.core.formula import as_categories
from simstudy.core.result import Rows
from simstudy.core.streams import stream
from simstudy.core.truth import JOINT_SIGNAL, Null
from simstudy.support.errors import InputError, unknown
from simstudy.support.limits import refuse_writing_out

# A categorical column with two levels is a column of 0 and 1, which every method takes.
Capability = Literal[
    "continuous_z",
    "categorical_signals",
    "categorical_outcome",
    "clusters",
    "time",
    "time_in_clusters",
    "counts",
]
DEPENDENT_ROWS: frozenset[Capability] = frozenset({"clusters", "time"})
COUNTS: frozenset[Capability] = frozenset({"counts"})
# Every kind of column. Dependent rows are declared apart, since few methods can allow for them.
EVERYTHING: frozenset[Capability] = frozenset(
    {"continuous_z", "categorical_signals", "categorical_outcome"}
)
Dependence = Literal["allow", "ignore"]
ModelFamily = Literal["line", "trees", "local", "other"]
MethodRole = Literal["test", "approximate", "comparison", "unadjusted", "importance"]
# The `details` of each exhibit hold "learner", and:
Exhibit = Literal[
    "four_models",  # "errors" and "fold_differences"
    "predictions",  # "actual", "predicted" and "skill"
    "skill_by_group",  # "skill_by_group"
    "rise_in_error",  # nothing more: the estimates are shown
    "shares",  # "z_share"
    "null_scores",  # "null_scores", "null_mean", "null_sd", "metric", "tail" and "sample_share"
]


def _unwatched(replicate: int, output: int) -> str | None:
    return None


@dataclass(frozen=True)
class Context:
    """What a method knows besides the data.

    `tested` lists the signals to test, by position. `stream_name` and `first` (the replicate
    number of the batch's first data set) fix the random streams. `level` is the error rate of
    intervals. In a study `stop_above` is the level beyond which a p-value cannot matter, so a
    permutation test may stop early; for a user's own table it is None, `detailed` is set and
    `threads` may exceed 1. `watch` is told of each test before it starts, and answers with a
    message if that test is known to kill its process. `reraise` lets exceptions through.
    """

    tested: tuple[int, ...]
    stream_name: str = ""
    first: int = 0
    level: float = 0.05
    stop_above: float | None = None
    detailed: bool = False
    threads: int = 1
    reraise: bool = False
    watch: Callable[[int, int], str | None] = _unwatched

    def rng(self, index: int, signal: str) -> np.random.Generator:
        """The stream of one signal of the batch's data set `index`."""
        return stream(self.stream_name, "method", self.first + index, signal)


def _accept(layout: Layout, n: int) -> None:
    return None


@dataclass(frozen=True)
class Unit:
    """What an estimate is, in words: a `quantity`, `per` so much of the signal.

    "{outcome}" in `quantity` stands for the outcome. `per` is empty where the signal's scale
    plays no part. A `ratio` is the log of one. It has "{event}" for the outcome or its event, or
    "{count}" if two numbers other than 0 and 1 keep their own scale.
    """

    quantity: str
    per: str = ""
    ratio: bool = False


SLOPE = Unit("difference in {outcome}", per="SD")


@dataclass(frozen=True)
class Method:
    """A test of conditional independence, with all that studies and analyses need to know of it.

    Make one with a kind in `simstudy.methods`. A kind builds it from the attributes up to
    `is_plugin`, and the others are then filled in.

    Attributes
    ----------
    test : callable
        Takes a `Batch` and a `Context`, and returns `Rows`. It must pickle by reference: a
        function at the top of a module, or a `functools.partial` of one.
    null : Null
        The hypothesis that it tests.
    estimand : str or None
        The name of the true value with which a study compares the estimate.
    takes : frozenset of str
        What the data may hold besides numbers and groups in independent rows: "continuous_z",
        "categorical_signals", "categorical_outcome", "clusters" and "time". With
        "time_in_clusters" it takes time only beside clusters.
        With "counts" it weighs counted cells itself, and is otherwise given their rows.
    check : callable
        Takes a `Layout` and n, and raises `InputError` for what `takes` does not rule out.
    smallest_pvalue : float or None
        0 unless p-values are coarse, and None for a method that gives none.
    stops_early : bool
        Whether it reads `Context.stop_above`.
    unit : Unit or None
        What the estimate is, in words; None if that is not known.
    cost : float
        Roughly its time with default settings on a few hundred rows, as a multiple of `gcm`'s.
        It is infinite if it is not known.
    role : str
        Its part in a verdict. A "test" decides one. An "approximate" test is exact only in
        groups, a "comparison" is only shown beside the others, an "unadjusted" one ignores Z, and
        "importance" describes a model.
    exhibit : str or None
        What its results' `details` hold for a report to show; see `Exhibit`.
    fits : {"line", "trees", "local", "other"} or None
        The family of the learner that it fits, if any.
    suited_by : mapping
        The settings that make a built-in scenario draw the type of data that it needs.
    outcomes : tuple of str
        The types of outcome that it takes, as scenarios name them, if not all.
    most_values : int or None
        The most values that a numeric signal may have.
    additive_z : bool
        Whether a continuous Z enters as it stands, so that it is as quick with one as with groups.
    is_plugin : bool
        Whether it runs the user's own function.
    kind, name, spec : str
        The kind's name, the label in results, and the text that makes this method again.
    settings, swept : mapping
        Every setting, and those that tell it from its namesakes in a study.
    signals : tuple of str or None
        The signals to test, if not all.
    replicates : int or None
        Its own number of replicates in a study.
    skip, only : tuple of str
        The scenarios of a study on which it does not run; and those on which it does, if not all.
    max_n : int or None
        The largest n of a study at which it runs.
    dependence : str
        "allow", or "ignore" if it treats rows in clusters or in time as independent.

    Examples
    --------
    >>> from simstudy import methods
    >>> method = methods.gcm(interval="delta")
    >>> method.spec, method.null.aspect, method.estimand
    ("gcm(interval='delta')", 'average_covariance', 'beta')
    """

    test: Callable[[Batch, Context], Rows]
    null: Null = field(default_factory=Null)
    estimand: str | None = None
    takes: frozenset[Capability] = frozenset({"continuous_z"})
    check: Callable[[Layout, int], None] = _accept
    smallest_pvalue: float | None = 0.0
    stops_early: bool = False
    unit: Unit | None = None
    cost: float = inf
    role: MethodRole = "test"
    exhibit: Exhibit | None = None
    fits: ModelFamily | None = None
    suited_by: Mapping[str, Any] = field(default_factory=dict)
    outcomes: tuple[str, ...] = ()
    most_values: int | None = None
    additive_z: bool = False
    is_plugin: bool = False
    kind: str = ""
    name: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    swept: Mapping[str, Any] = field(default_factory=dict)
    spec: str = ""
    signals: tuple[str, ...] | None = None
    replicates: int | None = None
    skip: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    max_n: int | None = None
    dependence: Dependence = "allow"

    def __repr__(self) -> str:
        return self.spec

    @property
    def joint(self) -> bool:
        """Whether it gives one result for all signals together."""
        return self.null.scope == "joint"

    def skips(self, scenario: str) -> bool:
        """Whether `skip` or `only` keeps it from a scenario.

        Parameters
        ----------
        scenario : str
            The scenario's name.

        Returns
        -------
        bool

        Examples
        --------
        >>> from simstudy import methods
        >>> methods.gcm(skip=["sine"]).skips("sine")
        True
        """
        return scenario in self.skip or scenario not in (self.only or (scenario,))

    def tested(self, layout: Layout) -> tuple[int, ...]:
        """The positions of the signals that this method tests."""
        names = layout.signal_positions
        for name in self.signals or ():
            if name not in names:
                raise InputError(f"Method {self.name!r}: {unknown('signal', name, names)}")
        if not self.signals:
            return tuple(range(len(layout.signals)))
        return tuple(sorted({names[name] for name in self.signals}))

    def outputs(self, layout: Layout) -> tuple[str, ...]:
        """The `signal` of each result that one data set gives."""
        if self.joint:
            return (JOINT_SIGNAL,)
        return tuple(layout.signal_names[i] for i in self.tested(layout))

    def takes_dependence(self, layout: Layout) -> bool:
        """Whether it runs on rows that depend on one another as `layout` says, if they do.

        Parameters
        ----------
        layout : Layout
            What the arrays of the data mean.

        Returns
        -------
        bool

        Examples
        --------
        >>> from simstudy import methods, scenarios
        >>> layout = scenarios.linear(autocorrelation=0.5).layout
        >>> methods.gcm().takes_dependence(layout), methods.cci().takes_dependence(layout)
        (True, False)
        """
        return all(need in self.takes for need, _ in _dependence_demands(layout, self))

    def refuse_unfit(self, layout: Layout, n: int, alpha: float) -> None:
        """Raise `InputError` unless this method can test such data at level `alpha`."""
        for capability, complaint in _demands(layout, self):
            if capability not in self.takes:
                raise InputError(f"Method {self.name!r} {complaint}")
        if "counts" not in self.takes:
            refuse_writing_out(n, 1, f"Method {self.name!r}")
        if self.smallest_pvalue and self.smallest_pvalue > alpha:
            raise InputError(
                f"Method {self.name!r} can never reject at alpha = {alpha:g}: its smallest p-value "
                f"is {self.smallest_pvalue:.3g}. Use at least {permutations_needed(alpha)} "
                "permutations."
            )
        try:
            self.check(layout, n)
        except InputError as error:
            raise InputError(f"Method {self.name!r}: {error}") from None


def permutations_needed(level: float) -> int:
    """The fewest permutations whose smallest p-value, 1 / (B + 1), is at most `level`."""
    return int(np.ceil(round(1 / level, 9))) - 1


def _dependence_demands(layout: Layout, method: Method) -> list[tuple[Capability, str]]:
    valid = "residual_model" if method.joint else "auto or gcm"
    mend = f'Use {valid}, which can allow for that, or set dependence="ignore" to run it anyway.'
    needs = "needs independent rows" + " or clusters" * ("clusters" in method.takes)
    covered = layout.cluster is not None and "time_in_clusters" in method.takes
    kinds: list[tuple[Capability, str | None, str]] = [
        ("clusters", layout.cluster, "come in clusters by"),
        ("time", None if covered else layout.time, "depend on their neighbours in"),
    ]
    return [
        (capability, f"{needs}, but these {how} {name!r}. {mend}")
        for capability, name, how in kinds
        if name is not None
    ]


def _demands(layout: Layout, method: Method) -> list[tuple[Capability, str]]:
    """What the data ask of a method, each with the complaint if the method cannot do it."""
    demands = [] if layout.doubtful else _dependence_demands(layout, method)
    # A number that was found splits none of the user's groups.
    for i in (i for i in layout.continuous_z if i not in layout.found_numbers):
        name = layout.conditions[i].name
        mend = f"Use gcm, which takes that, or write {as_categories(name)} if it holds categories."
        demands.append(("continuous_z", f"needs groups, but {name!r} is continuous. {mend}"))
    used = method.tested(layout) if method.null.scope == "each" else range(len(layout.signals))
    for signal in (layout.signals[i] for i in used if layout.signals[i].classes > 2):
        fault = f"needs numeric signals, but {signal.name!r} has {signal.classes} categories."
        demands.append(("categorical_signals", f"{fault} Use auto, or leave that signal out."))
    if layout.outcome.classes > 2:
        fault = f"{layout.outcome.name!r} has {layout.outcome.classes} categories"
        demands.append(("categorical_outcome", f"needs a numeric outcome, but {fault}. Use auto."))
    return demands
