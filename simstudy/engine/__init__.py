"""Computes the rows that cells lack, here or on Dask, and keeps them.

Nothing is imported here, so that a worker loads only its own part.
"""
