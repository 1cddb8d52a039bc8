"""Guard a test of conditional independence in your own test suite, with stated error rates."""

from simstudy.testing.assertions import (
    assert_calibrated,
    assert_coverage,
    assert_power,
    assert_valid_pvalues,
    check_method,
)
from simstudy.testing.findings import CheckFailed, Finding, Inconclusive, Report
from simstudy.testing.studies import check_study

__all__ = [
    "CheckFailed",
    "Finding",
    "Inconclusive",
    "Report",
    "assert_calibrated",
    "assert_coverage",
    "assert_power",
    "assert_valid_pvalues",
    "check_method",
    "check_study",
]
