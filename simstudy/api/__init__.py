"""Run a study, and read what it gave."""

from simstudy.api.results import Results, load_results
from simstudy.api.running import run

__all__ = ["Results", "load_results", "run"]
