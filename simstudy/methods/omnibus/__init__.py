"""One test for links of many shapes."""

from simstudy.methods.omnibus.method import omnibus

__all__ = ["omnibus"]
