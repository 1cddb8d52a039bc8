import numpy as np
import pytest

from simstudy.core.result import Rows
from simstudy.summary.precision import first_stage, next_stage
from simstudy.summary.tally import Tally


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.8])
def test_stopping_by_precision_leaves_the_rate_unbiased(rate):
    rng, target, found = np.random.default_rng(1), 0.01, []
    for _ in range(1000):
        tally, count = Tally(np.array([np.nan]), rate, "none", None), first_stage(target)
        while (more := count - tally.replicates) > 0:
            tally.add(Rows((more, 1), {"pvalue": rng.random((more, 1))}))
            count = next_stage(tally, target)
        found.append(tally.rates["rejection"].value[0])
    assert abs(np.mean(found) - rate) < target / 4
    assert np.std(found) < 1.05 * target
