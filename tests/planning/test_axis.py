import pytest

from simstudy import methods, scenarios
from simstudy.engine.driving import drive
from simstudy.engine.runner import Engine
from simstudy.planning.answer import Answer
from simstudy.planning.axis import Axis
from simstudy.planning.effort import effort_for
from simstudy.planning.positions import Positions
from simstudy.planning.question import Question
from simstudy.planning.solve import solve
from simstudy.planning.trials import Trials


def test_the_search_runs_along_a_setting_that_costs_power():
    """400 rows detect 0.0844 at an SD of 0.6, and only the ratio of the two matters."""
    scenario, method = scenarios.linear(effect=0.2, signals=1), methods.gcm()
    axis, effort = Axis.around("sd", 0.6, -1), effort_for(scenario, method, 0.03, None, None)
    question = Question(scenario, method, "x1", 0.8, 0.05, "none", None, 400, 1, axis, effort, {})
    with Engine(workers=0, progress=False) as engine:
        solution = drive(engine, solve(Trials(engine, question, Positions(question))))
    found = solution.solved
    assert found.low < found.value < found.high
    assert found.value == pytest.approx(0.6 * 0.2 / 0.0844, rel=0.05)
    assert "needs sd = 1.4" in Answer(solution).text
