"""Computes the rows that cells lack, here or on Dask, and keeps them."""

from simstudy.engine.runner import Engine

__all__ = ["Engine"]
