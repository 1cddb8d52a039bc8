"""Measures over stored rows: the summary, and the recommendation that follows from it."""
