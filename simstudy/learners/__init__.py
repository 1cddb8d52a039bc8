"""Models that predict a mean, a median or class probabilities, behind one contract."""

from simstudy.learners.contract import Learner, Predict, Target
from simstudy.learners.registry import LEARNERS, LearnerParams, LearnerSetting, make_learner

__all__ = [
    "LEARNERS",
    "Learner",
    "LearnerParams",
    "LearnerSetting",
    "Predict",
    "Target",
    "make_learner",
]
