"""What clusters and time cost: in a whole study of `gcm`, and in the analysis of a million rows."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import simstudy
from benchmarks.measure import Row, cpu_seconds
from simstudy import methods, scenarios

N, ROUNDS = 400, 11
STRUCTURES = {
    "in time": ({"autocorrelation": 0.8}, "time(time)"),
    "with a drift": ({"drift": 0.36}, "time(time)"),
    "in clusters of 20": ({"cluster_size": 20, "icc": 0.1, "signal_icc": 0.3}, "cluster(cluster)"),
}


def study_seconds(signals: int, replicates: int, **structure: float) -> float:
    """For one data set: drawing, testing, storing and summarising."""
    scenario = scenarios.linear(signals=signals, **structure)
    study = simstudy.Study(scenario, methods.gcm(), N, replicates)
    seconds = cpu_seconds(lambda: simstudy.run(study, workers=0, progress=False).summary(), 2)
    return seconds / replicates


def rows() -> Iterator[Row]:
    for signals, replicates in ((1, 20_000), (12, 5_000)):
        structures = [{}, *(structure for structure, _ in STRUCTURES.values())]
        # They take turns, since the machine's speed drifts by more than the margin of the goal.
        rounds = [
            [study_seconds(signals, replicates, **s) for s in structures] for _ in range(ROUNDS)
        ]
        plain, *others = map(median, zip(*rounds, strict=True))
        for name, dependent in zip(STRUCTURES, others, strict=True):
            job = f"a study of `gcm`, n = {N}, {signals} signal{'s' * (signals > 1)}, a data set"
            yield Row(job, plain, f"the same {name}", dependent)
    for name, (structure, term) in STRUCTURES.items():
        table = scenarios.linear(signals=1, **structure).sample(1_000_000).to_frame()
        for how, formula in (("declared", f"y ~ x1 | z + {term}"), ("found", "y ~ x1 | z")):
            seconds = cpu_seconds(partial(simstudy.analyze, table, formula), warm_up=False)
            yield Row(f"`analyze` of a million rows {name}, {how}", seconds)
