"""A scenario that takes its groups, signals and noise from the user's own table."""

from simstudy.scenarios.pilot.kind import pilot

__all__ = ["pilot"]
