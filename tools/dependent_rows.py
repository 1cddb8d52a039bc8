"""Print the tables of docs/dependent-rows.md. Run with `tests` on the path."""

import numpy as np
from dependent_data import (
    FURTHER_SERIES,
    SERIES,
    TRIALS,
    pvalues_by_default,
    results,
    series,
    trial,
)

from simstudy import methods

GCM, AUTO = methods.gcm(), methods.auto()


def line(name: str, *hits: np.ndarray) -> None:
    print("|", " | ".join([name, *(f"{hit.mean():.3f}" for hit in hits)]), "|", flush=True)


def in_time() -> None:
    for name, process in (SERIES | FURTHER_SERIES).items():
        null, linked = series(process, 1000, seed=3), series(process, 1000, 0.15, seed=4)
        line(
            name,
            results(methods.gcm(dependence="ignore"), null)["pvalue"] <= 0.05,
            *pvalues_by_default(null, GCM, AUTO) <= 0.05,
            pvalues_by_default(linked, GCM) <= 0.05,
        )


def in_clusters() -> None:
    for name, design in TRIALS.items():
        hits = []
        for baseline in (None, 0.3):
            null, linked = (
                trial(*design, 4000, 0, baseline, 3),
                trial(*design, 4000, 0.2, baseline, 4),
            )
            rows = results(GCM, linked)
            hits += [results(GCM, null)["pvalue"] <= 0.05]
            hits += [results(AUTO, null.sets(0, 1000))["pvalue"] <= 0.05]
            hits += [(rows["low"] <= 0.2) & (rows["high"] >= 0.2)]
        line(name, *hits)


def twelve_signals() -> None:
    tables = (series(process, 100, signals=12, seed=5) for process in SERIES.values())
    hits = [(pvalues_by_default(batch, AUTO) <= 0.05 / 12).any(axis=2) for batch in tables]
    line("any of twelve", np.hstack(hits))


if __name__ == "__main__":
    in_time()
    in_clusters()
    twelve_signals()
