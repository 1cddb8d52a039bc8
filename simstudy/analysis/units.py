"""What an estimate means, in the table's own names."""

import re
from math import isnan

from simstudy.analysis.running import MethodFinding
from simstudy.core.method import SLOPE, Method
from simstudy.tables import Table


def is_share(table: Table) -> bool:
    """Whether a difference in the outcome is a difference in the share of its event."""
    values = table.outcome_values
    return len(values) == 2 and (table.layout.outcome.categorical or values[1] - values[0] == 1)


def outcome_in_words(table: Table) -> str:
    """Such as "scrap", or "the share with recovered = yes"."""
    name = table.formula.outcome
    return f"the share with {name} = {table.outcome_values[1]}" if is_share(table) else name


def event_in_words(table: Table) -> str:
    """Such as "visits", or "recovered = yes"."""
    name = table.formula.outcome
    return f"{name} = {table.outcome_values[1]}" if table.outcome_values else name


def is_difference(method: Method) -> bool:
    """Whether its estimate is a difference in the outcome itself."""
    return method.unit is not None and method.unit.quantity == SLOPE.quantity


def quantity(method: Method, table: Table) -> str:
    """Such as "difference in scrap". Nothing is assumed of a method that does not say."""
    if method.unit is None:
        return f"estimate of {method.name} (in its own unit)"
    words = {"{outcome}": outcome_in_words(table), "{event}": event_in_words(table)}
    flagged = table.layout.outcome.categorical or list(table.outcome_values) == [0, 1]
    words["{count}"] = words["{event}"] if flagged else table.formula.outcome
    return re.sub("|".join(words), lambda found: words[found[0]], method.unit.quantity)


def step(finding: MethodFinding, table: Table) -> str:
    """The change in the signal that the estimate goes with: "per SD", "drug less placebo" or ""."""
    if finding.method.unit is None or not finding.method.unit.per:
        return ""
    joint = "against" if finding.method.unit.ratio else "less"
    return table.contrast(finding.signal, joint) or f"per {finding.method.unit.per}"


def after_number(finding: MethodFinding, table: Table) -> str:
    """The step as it follows a size: " per SD of x1", or ", drug less placebo"."""
    if not (words := step(finding, table)):
        return ""
    return f", {words}" if table.contrast(finding.signal) else f" {words} of {finding.signal}"


def unit(finding: MethodFinding, table: Table) -> str | None:
    """Such as "difference in scrap per SD of x1"; None where nothing is estimated."""
    if isnan(finding.estimate) and isnan(finding.low):
        return None
    return quantity(finding.method, table) + after_number(finding, table)
