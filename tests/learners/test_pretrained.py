"""TabICL's real loading and prediction code, on tiny checkpoints with random weights."""

from importlib.util import find_spec

import numpy as np
import pytest

from simstudy.learners import make_learner
from simstudy.support.errors import InputError

TINY = {
    "num_quantiles": 19, "embed_dim": 16, "col_num_blocks": 1, "col_nhead": 2, "col_num_inds": 4,
    "row_num_blocks": 1, "row_nhead": 2, "row_num_cls": 2, "icl_num_blocks": 1, "icl_nhead": 2,
}  # fmt: skip
X = np.random.default_rng(1).normal(size=(40, 3))
Y = X[:, 0] * 3 + 10


def checkpoint(folder, classes):
    pytest.importorskip("tabicl")
    import torch
    from tabicl._model.tabicl import TabICL

    torch.manual_seed(0)
    config = TINY | {"max_classes": classes}
    weights = {k: v + 0.1 * torch.randn_like(v) for k, v in TabICL(**config).state_dict().items()}
    torch.save({"config": config, "state_dict": weights}, folder / "tiny.ckpt")
    return {"model_path": str(folder / "tiny.ckpt"), "n_estimators": 2}


@pytest.mark.slow
def test_mean_and_median_are_the_packages_own_from_one_loading(tmp_path):
    params = checkpoint(tmp_path, 0)
    from tabicl import TabICLRegressor

    peer = TabICLRegressor(**params, random_state=5).fit(X[:30], Y[:30])
    learner = make_learner("tabicl", params)
    mean = learner.fit_predict(X[:30], Y[:30], X[30:], seed=5)
    (tmp_path / "tiny.ckpt").unlink()
    median = learner.fit_predict(X[:30] + 1e9, Y[:30], X[30:] + 1e9, target="median", seed=5)
    np.testing.assert_allclose(mean, peer.predict(X[30:]), atol=1e-3)
    np.testing.assert_allclose(median, peer.predict(X[30:], "quantiles", [0.5])[:, 0], atol=1e-3)
    assert np.abs(mean - median).max() > 0.01


@pytest.mark.slow
def test_classes_need_a_classifier_checkpoint(tmp_path):
    learner = make_learner("tabicl", checkpoint(tmp_path, 10))
    y = np.digitize(X[:30, 0], [-0.5, 0.5])
    shares = learner.fit_predict(X[:30], y, X[30:], target="probabilities", classes=3, seed=1)
    np.testing.assert_allclose(shares.sum(axis=1), np.ones(10), rtol=1e-5)
    with pytest.raises(InputError, match="regressor checkpoint"):
        learner.refuse_unfit("mean")


def test_a_missing_checkpoint_is_refused():
    with pytest.raises(InputError, match="model_path"):
        make_learner("tabicl", {"model_path": "no-such.ckpt"})


@pytest.mark.skipif(bool(find_spec("tabicl")), reason="the extra is installed")
def test_the_missing_extra_is_named():
    with pytest.raises(InputError, match=r"\[tabicl\]"):
        make_learner("tabicl")
