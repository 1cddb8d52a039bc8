"""A randomised trial with two arms."""

from simstudy.scenarios.trials.kind import trial

__all__ = ["trial"]
