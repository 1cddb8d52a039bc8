from itertools import product
from types import SimpleNamespace

import numpy as np
from scipy import stats

from simstudy.core.normals import normals
from simstudy.core.streams import stream


def test_the_series_match_the_maths_library():
    words = stream(1).bit_generator.random_raw(10_000).view(np.int32).reshape(2, -1)
    radius = np.sqrt(-2 * np.log(((words[0] & (2**31 - 1)) + 0.5) / 2**31))
    angle = words[1] * np.pi / 2**31
    expected = [radius * np.cos(angle), radius * np.sin(angle)]
    np.testing.assert_allclose(normals(stream(1), 2, 10_000), expected, atol=5e-6)


def test_draws_are_normal_into_the_tails_and_independent():
    draws = normals(stream(2), 2_000_001)
    assert stats.kstest(draws[:200_000], "norm").pvalue > 0.001
    beyond = int((np.abs(draws) > 4).sum())
    assert stats.binomtest(beyond, len(draws), 2 * stats.norm.sf(4)).pvalue > 0.001
    for power, lag in product((1, 2), (1, 2**14)):  # neighbours, and the two of a pair
        assert abs(np.corrcoef(draws[:-lag] ** power, draws[lag:] ** power)[0, 1]) < 0.003


def test_a_trailing_zero_gives_another_stream():
    assert stream(1, 2).random() == stream(1, 2).random() != stream(1, 2, 0).random()


def test_our_loop_gives_numpys_own_bits_and_leaves_its_stream_where_numpy_would():
    ours, numpys = (np.random.Generator(np.random.SFC64(5)) for _ in range(2))
    plain = SimpleNamespace(random_raw=numpys.bit_generator.random_raw)
    expected = normals(SimpleNamespace(bit_generator=plain), 70_001)
    assert np.array_equal(normals(ours, 70_001), expected)
    assert ours.random() == numpys.random()
