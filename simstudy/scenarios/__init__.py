"""Sources of simulated data. Each name here is a `kind` in a study file."""

from simstudy.scenarios.continuous import (
    nonlinear_confounders,
    normal_confounders,
    numeric_z,
    sine,
    three_classes,
)
from simstudy.scenarios.factory import (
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
    tied_signals,
    u_shaped,
    unequal_spreads,
    variance_only,
)
from simstudy.scenarios.pilot import pilot
from simstudy.scenarios.plugins import plugin
from simstudy.scenarios.trials import trial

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
    "trial",
    "u_shaped",
    "unequal_spreads",
    "variance_only",
]
