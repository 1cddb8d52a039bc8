"""What a study protocol must state: the effect with its unit, the design, and the analysis."""

import re
from math import isclose
from os.path import relpath

from simstudy.core.data import Column
from simstudy.core.formula import as_categories, as_name, as_term
from simstudy.core.method import Method
from simstudy.core.time_names import is_derived
from simstudy.core.wording import counted, nominal, number
from simstudy.methods.plugins import PluginTest
from simstudy.planning.headcount import Headcount
from simstudy.planning.question import Question
from simstudy.support.terminal import shell_word

_NAMED_EFFECTS = {
    "cohens_d": "a difference of {:g} SDs of {outcome} between the arms (Cohen's d)",
    "odds_ratio": "an odds ratio of {:g} for {outcome}, treated against control",
    "risk_ratio": "a ratio of {:g} in the mean of {outcome}, treated against control",
}


def effect_words(question: Question, count: Headcount) -> str:
    """Of a question whose every setting has its value."""
    scenario, signal = question.scenario, question.signal
    effect, layout, truth = scenario.effect, scenario.layout, scenario.truth
    if question.method.joint:
        signal = next(iter(truth.linked), "")
    if effect is None or effect == scenario.no_effect or signal not in truth.signals:
        return "the link of that scenario"
    straight = isclose(truth.value("beta", signal) or 0, effect, rel_tol=1e-6)
    if question.axis.setting == scenario.effect_setting:
        effect = float(f"{effect:.4g}")  # the rest is simulation error
    outcome, given = layout.outcome.name, " given Z" * bool(layout.conditions)
    risk = layout.outcome.classes == 2 or scenario.settings.get("outcome") == "binary"
    change = f"{effect:g} in the {'risk' if risk else 'mean'} of {outcome}"
    change += f" ({100 * effect:g} percentage points)" if risk else ", in its own units,"
    if scenario.effect_setting in _NAMED_EFFECTS:
        return _NAMED_EFFECTS[scenario.effect_setting].format(effect, outcome=outcome)
    if count.treated is not None and (straight or scenario.effect_setting == "difference"):
        return f"a difference of {change} between the two values of {signal}"
    if straight:
        return f"a change of {change} for each SD of {signal}{given}"
    if scenario.batched and truth.signals[signal].alone.mean:
        return f"a link to {signal} that accounts for an SD of {change}".rstrip(",")
    return f"a link to {signal} of effect = {effect:g}, as that scenario defines it"


def margin_unit(question: Question, count: Headcount) -> list[str]:
    """A sentence on what the margin measures, if there is one and the method says."""
    if not question.margin or (unit := question.method.unit) is None:
        return []
    outcome = question.scenario.layout.outcome.name
    quantity = re.sub(r"\{(outcome|event|count)\}", lambda _: outcome, unit.quantity)
    per = f"for each {unit.per}" if count.treated is None else "between the two values"
    return [f"The margin is for the {quantity}{f' {per} of {question.signal}' * bool(unit.per)}."]


def design(question: Question, count: Headcount) -> list[str]:
    """Sentences on what is to be recruited, where that is more than a number of rows."""
    lines, (least, most) = [], count.sizes
    if count.clusters:
        each = counted(most, "row") if least == most else f"{least:,} to {most:,} rows"
        lines.append(f"That is {counted(count.clusters, 'cluster')} of {each}.")
    treated, total, unit = count.treated_clusters, count.clusters, "cluster"
    if treated is None and count.fixed:
        treated, total, unit = count.treated or 0, count.rows, "row"
    if treated and total:
        arms = f"{counted(treated, unit)} treated and {total - treated:,} control"
        if unit == "cluster" and count.fixed:
            rows = count.treated or 0
            arms += f", with {rows:,} and {count.rows - rows:,} rows"
        odd = total % 2 and question.scenario.settings.get("treated") == 0.5
        lines.append(f"The arms have {arms}{f'; equal arms take {total + 1:,}' * odd}.")
    if count.kept < count.rows:
        lines.append(
            f"The {count.rows:,} rows are those to recruit: {count.kept:,} are left after "
            f"{nominal(question.scenario.dropout)} drop out."
        )
    if question.prices:
        prices = ", ".join(f"{key} = {number(v)}" for key, v in question.prices.items())
        lines.append(f"It costs {number(count.cost(question.prices))}, at {prices}.")
    return lines


def command(question: Question) -> str:
    """The `analyze` command that makes the very decision that was simulated.

    A pattern that has no column in the user's table is left for `analyze` to find again.
    """
    method, layout = question.method, question.scenario.layout
    alone = method.null.scope == "each" and question.tests == 1 and not method.signals
    signals = [s for s in layout.signals if not alone or s.name == question.signal]
    structure = [t for t in (("cluster", layout.cluster), ("time", layout.time)) if t[1]]
    named = [as_term(kind, name) for kind, name in structure if name and not is_derived(name)]
    conditions = filter(_has_a_column, layout.conditions)
    given = [*map(_term, conditions), *named]
    formula = f"{_term(layout.outcome)} ~ {' + '.join(map(_term, signals))} | "
    options = {"--method": _spec(method)}
    if len(given) == len(layout.conditions) + len(structure):
        options["--dependence"] = "declared"
    if len(signals) > 1:
        options["--adjust"] = (
            "bonferroni" if question.tests > 1 and question.margin else question.adjust
        )
    if question.alpha != 0.05:
        options["--alpha"] = repr(question.alpha)
    if question.margin:
        options["--margin"] = repr(question.margin)
    words = ["data.csv", formula + (" + ".join(given) or "1"), *sum(options.items(), ())]
    return "simstudy analyze " + " ".join(map(shell_word, words))


def _has_a_column(condition: Column) -> bool:
    return not (condition.derived or (condition.found and is_derived(condition.name)))


def _term(column: Column) -> str:
    """Numbers that are codes of categories must be marked, since a file does not say so."""
    coded = column.classes > 2 and not column.quantity
    if coded and not all(
        isinstance(level, str) and not level.isdigit() for level in column.levels or ()
    ):
        return as_categories(column.name)
    return as_name(column.name)


def _spec(method: Method) -> str:
    """A plug-in goes by its file too."""
    if not isinstance(method.test, PluginTest):
        return method.spec
    code = getattr(method.test.function, "__code__", None)
    file = relpath(code.co_filename) if code and code.co_filename.endswith(".py") else "FILE.py"
    return f"{file}:{method.spec}"
