import numpy as np
import pytest

from simstudy.core.result import Rows
from simstudy.summary.precision import first_stage, next_stage


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.8])
def test_stopping_by_precision_leaves_the_rate_unbiased(rate):
    rng, target, found = np.random.default_rng(1), 0.01, []
    for _ in range(1000):
        pvalues, count = np.empty((0, 1)), first_stage(target)
        while (more := count - len(pvalues)) > 0:
            pvalues = np.vstack([pvalues, rng.random((more, 1))])
            count = next_stage([Rows(pvalues.shape, {"pvalue": pvalues})], rate, target)
        found.append(np.mean(pvalues <= rate))
    assert abs(np.mean(found) - rate) < target / 4
    assert np.std(found) < 1.05 * target
