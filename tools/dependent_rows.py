"""Print the tables of docs/dependent-rows.md, or those named. Run with `tests` on the path."""

import sys

import numpy as np
from dependent_data import (
    FURTHER_SERIES,
    SERIES,
    TRIALS,
    UNSEEN_SERIES,
    lots,
    pvalues_by_default,
    results,
    series,
    trial,
)

from simstudy import methods

GCM, AUTO, IGNORING = methods.gcm(), methods.auto(), methods.gcm(dependence="ignore")
FITTING = (methods.pcm, methods.residual_model, methods.per_group_models, methods.model_comparison)


def line(name: str, *hits: np.ndarray) -> None:
    print("|", " | ".join([name, *(f"{hit.mean():.3f}" for hit in hits)]), "|", flush=True)


def in_time() -> None:
    for name, process in (SERIES | FURTHER_SERIES | UNSEEN_SERIES).items():
        null = series(process, 1000, seed=3)
        found = [results(IGNORING, null)["pvalue"], *pvalues_by_default(null, GCM, AUTO)]
        if name in SERIES:
            found += [pvalues_by_default(series(process, 1000, 0.15, seed=4), GCM)]
        line(name, *(pvalues <= 0.05 for pvalues in found))


def loss_on_independent_rows() -> None:
    linked = series(SERIES["independent"], 4000, 0.15, seed=6)
    [looking], trusting = pvalues_by_default(linked, GCM), results(IGNORING, linked)["pvalue"]
    print("results changed:", np.sum(looking != trusting), "of", len(linked))
    print("rejections lost:", np.sum(trusting <= 0.05) - np.sum(looking <= 0.05))


def in_clusters() -> None:
    for name, design in TRIALS.items():
        hits = []
        for baseline in (None, 0.3):
            null, linked = (
                trial(*design, 8000, 0, baseline, 3),
                trial(*design, 8000, 0.2, baseline, 4),
            )
            rows = results(GCM, linked)
            hits += [results(GCM, null)["pvalue"] <= 0.05]
            hits += [results(AUTO, null.sets(0, 2000))["pvalue"] <= 0.05]
            hits += [(rows["low"] <= 0.2) & (rows["high"] >= 0.2)]
        line(name, *hits)


def twelve_signals() -> None:
    tables = (series(process, 100, signals=12, seed=5) for process in SERIES.values())
    hits = [(pvalues_by_default(batch, AUTO) <= 0.05 / 12).any(axis=2) for batch in tables]
    line("any of twelve", np.hstack(hits))


def other_methods() -> None:
    nulls = [
        *(series(SERIES[name], 1000, seed=7) for name in ("AR 0.8", "random walk", "weekly wave")),
        series(lots(20, 0.3), 1000, seed=7, cluster=np.arange(400) // 20, time=None),
        *(trial(*TRIALS["12 uneven"], 1000, 0, baseline, 7) for baseline in (None, 0.3)),
    ]
    chosen = [methods.gcm_per_group(), methods.omnibus(), *(k(learner="linear") for k in FITTING)]
    for method in chosen:
        line(method.name, *(results(method, null)["pvalue"] <= 0.05 for null in nulls))


TABLES = (in_time, loss_on_independent_rows, in_clusters, twelve_signals, other_methods)

if __name__ == "__main__":
    for table in TABLES:
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table()
