"""How many rows a study needs, or what effect its rows can detect."""

from simstudy.planning.answer import Answer, Plan
from simstudy.planning.request import plan

__all__ = ["Answer", "Plan", "plan"]
