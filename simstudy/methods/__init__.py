"""Tests of conditional independence. Each name here is a `kind` in a study file."""

from simstudy.methods.correlation import correlation
from simstudy.methods.gcm import gcm
from simstudy.methods.gcm_per_group import gcm_per_group
from simstudy.methods.plugins import plugin

__all__ = [
    "correlation",
    "gcm",
    "gcm_per_group",
    "plugin",
]
