"""Tests of conditional independence. Each name here is a `kind` in a study file."""

from simstudy.methods.auto import auto
from simstudy.methods.cci import cci
from simstudy.methods.correlation import correlation
from simstudy.methods.gcm import gcm
from simstudy.methods.gcm_per_group import gcm_per_group
from simstudy.methods.kernel_tests import kci, rcit
from simstudy.methods.model_comparison import model_comparison
from simstudy.methods.omnibus import omnibus
from simstudy.methods.pcm import pcm
from simstudy.methods.per_group_models import per_group_models
from simstudy.methods.permutation_importance import permutation_importance
from simstudy.methods.plugins import plugin
from simstudy.methods.residual_model import residual_model
from simstudy.methods.shap_importance import shap_importance
from simstudy.methods.standard import cmh, logistic, mixed, poisson, regression

__all__ = [
    "auto",
    "cci",
    "cmh",
    "correlation",
    "gcm",
    "gcm_per_group",
    "kci",
    "logistic",
    "mixed",
    "model_comparison",
    "omnibus",
    "pcm",
    "per_group_models",
    "permutation_importance",
    "plugin",
    "poisson",
    "rcit",
    "regression",
    "residual_model",
    "shap_importance",
]
