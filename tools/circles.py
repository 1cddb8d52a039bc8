"""Fail if modules import each other in a circle, be it inside a function.

import-linter's contract compares siblings, so it misses a circle through a package's __init__.
"""

import sys
from graphlib import CycleError, TopologicalSorter

import grimp

graph = grimp.build_graph("simstudy", cache_dir=None)
imported = {name: graph.find_modules_directly_imported_by(name) - {name} for name in graph.modules}
try:
    TopologicalSorter(imported).prepare()
except CycleError as error:
    sys.exit(f"An import circle: {' -> '.join(reversed(error.args[1]))}")
