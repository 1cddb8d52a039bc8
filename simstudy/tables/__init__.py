"""The one reader of users' tables: files as people save them, and DataFrames."""

from simstudy.tables.reading import read_table
from simstudy.tables.table import Table

__all__ = ["Table", "read_table"]
