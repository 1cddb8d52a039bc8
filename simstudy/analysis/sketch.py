"""Quick runs of the model-based methods, to illustrate a report that has none of its own."""

from dataclasses import replace

import numpy as np

from simstudy import methods
from simstudy.analysis.choice import fitted_to
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.running import run_method
from simstudy.core.streams import stream

MOST_SIGNALS = 40
FEWEST_ROWS = 30
_MOST_ROWS = 1000
_FOREST = {"n_estimators": 100}


def sketch(evidence: Evidence) -> Evidence | None:
    """Evidence of its own, so that it reaches no verdict and no row. None if none can be had."""
    table, settings = evidence.table.in_rows(), evidence.settings
    rows = np.flatnonzero(table.complete(table.formula.signals))
    if len(table.formula.signals) > MOST_SIGNALS or len(rows) < FEWEST_ROWS:
        return None
    rows = stream(f"analyze {settings.seed}", "sketch").permutation(rows)[:_MOST_ROWS]
    table = replace(table, frame=table.frame.iloc[np.sort(rows)])
    wanted = (
        methods.model_comparison(learner_params=_FOREST),
        methods.residual_model(learner_params=_FOREST),
        methods.per_group_models(learner_params=_FOREST),
        methods.shap_importance("rf", _FOREST, rows=50)
        if table.layout.continuous_z  # which has no groups to shuffle within
        else methods.permutation_importance(learner_params=_FOREST, permutations=39),
        methods.cci(learner_params=_FOREST, permutations=99, signals=evidence.leading_signals(1)),
    )
    # Their decisions are not used, so the user's level, however strict, does not bind them.
    settings = replace(settings, alpha=0.05)
    chosen = [fit for method in wanted if (fit := fitted_to(method, table, settings.alpha)[0])]
    findings = [finding for method in chosen for finding in run_method(method, table, settings)]
    if all(finding.error for finding in findings):
        return None
    return Evidence(table, evidence.formula, settings, chosen, findings, ())
