"""simstudy beside its peers. `python -m benchmarks [TOPIC ...]` prints the tables."""
