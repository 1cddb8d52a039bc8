"""Plumbing that knows nothing of statistics: errors, files, the terminal and the compiler."""
