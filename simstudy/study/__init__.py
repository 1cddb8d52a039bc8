"""The study and its file."""

from simstudy.study.file import load_study
from simstudy.study.study import Study

__all__ = ["Study", "load_study"]
