"""Sources of simulated data. Each name here is a `kind` in a study file."""

from simstudy.scenarios.awkward import numeric_z, tied_signals, unequal_spreads
from simstudy.scenarios.continuous import (
    nonlinear_confounders,
    normal_confounders,
    sine,
    three_classes,
)
from simstudy.scenarios.factory.kinds import (
    correlated,
    custom_link,
    interaction,
    linear,
    many_groups,
    null,
    opposite_slopes,
    outliers,
    saturating,
    suppressor,
    threshold,
    u_shaped,
    variance_only,
)
from simstudy.scenarios.pilot import pilot
from simstudy.scenarios.plugins import plugin

__all__ = [
    "correlated",
    "custom_link",
    "interaction",
    "linear",
    "many_groups",
    "nonlinear_confounders",
    "normal_confounders",
    "null",
    "numeric_z",
    "opposite_slopes",
    "outliers",
    "pilot",
    "plugin",
    "saturating",
    "sine",
    "suppressor",
    "three_classes",
    "threshold",
    "tied_signals",
    "u_shaped",
    "unequal_spreads",
    "variance_only",
]
