"""Run methods on the user's own table, and say what the results mean."""

from simstudy.analysis.result import Analysis
from simstudy.analysis.steps import analyze

__all__ = ["Analysis", "analyze"]
