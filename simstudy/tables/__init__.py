"""The one reader of users' tables: files as people save them, and DataFrames."""

from simstudy.tables.table import Table, read_table

__all__ = ["Table", "read_table"]
