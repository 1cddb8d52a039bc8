"""Reports: their text, tables and figures. Only this package imports seaborn."""
