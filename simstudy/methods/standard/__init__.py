"""The tests that one would use otherwise: regressions, Mantel-Haenszel and the mixed model."""

from simstudy.methods.standard.kinds import cmh, logistic, mixed, poisson, regression

__all__ = ["cmh", "logistic", "mixed", "poisson", "regression"]
