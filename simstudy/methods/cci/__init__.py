"""The computational test of conditional independence."""

from simstudy.methods.cci.method import cci

__all__ = ["cci"]
