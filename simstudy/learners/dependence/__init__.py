"""Rows that depend on one another: finding that, measuring it, and regressing in spite of it."""

from simstudy.learners.dependence.detector import Found, find_dependence
from simstudy.learners.dependence.examination import FEWEST_EXAMINED, ROW_ORDER
from simstudy.learners.dependence.marks import Calendar, Part
from simstudy.learners.dependence.measures import cluster_shares, persistence, rows_worth
from simstudy.learners.dependence.regression import plain_fit
from simstudy.learners.dependence.series import steps_along
from simstudy.learners.dependence.shared import Course, SharedLevels
from simstudy.learners.dependence.waves import Wave

__all__ = [
    "FEWEST_EXAMINED",
    "ROW_ORDER",
    "Calendar",
    "Course",
    "Found",
    "Part",
    "SharedLevels",
    "Wave",
    "cluster_shares",
    "find_dependence",
    "persistence",
    "plain_fit",
    "rows_worth",
    "steps_along",
]
