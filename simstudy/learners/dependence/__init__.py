"""Rows that depend on one another: finding that, measuring it, and regressing in spite of it."""

from simstudy.learners.dependence.detector import Found, find_dependence, find_shared_levels
from simstudy.learners.dependence.examination import ROW_ORDER
from simstudy.learners.dependence.measures import cluster_shares, persistence, rows_worth
from simstudy.learners.dependence.regression import plain_fit

__all__ = [
    "ROW_ORDER",
    "Found",
    "cluster_shares",
    "find_dependence",
    "find_shared_levels",
    "persistence",
    "plain_fit",
    "rows_worth",
]
