"""Run methods on the user's own table, and say what the results mean."""

from simstudy.analysis.discovery import register_with_causal_learn
from simstudy.analysis.result import Analysis
from simstudy.analysis.single import test
from simstudy.analysis.steps import analyze

__all__ = ["Analysis", "analyze", "register_with_causal_learn", "test"]
