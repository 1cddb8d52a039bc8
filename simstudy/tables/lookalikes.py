"""Columns that look like a time or a cluster, but only say more about each row.

Signal and outcome do go with a date of birth, a time to death or a grade of the outcome. To allow
for one of those would take out the very link that is asked about.
"""

import re

import numpy as np
import pandas as pd

_EVENT_NAME = re.compile(
    r"(?i:birth|school|model|built|death|discharg|follow|expir)"
    r"|((?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:born|d\.?o\.?b|last|died|exit|due|end)"
)
_DURATION_NAME = re.compile(r"(.*[ _.-])?time([ _.-].*)?", re.I)
_SETTING_NAME = re.compile(
    r"(cond(ition)?|treat(ment)?|trt|combo|combination|version|variant)([ _.-]?(no|nr|code))?", re.I
)
_MOST_SETTINGS = 64
_MOSTLY = 0.65  # the share of steps that go one way, in series of three times or more
_UNEVEN, _MANY_VALUES = 0.15, 25
_LONGEST_DURATION = 1e5
_SAME, _HEAD = 0.995, 1000  # a correlation, and the rows that it is judged in


def describes_its_row(time: pd.Series, outcome: pd.Series) -> bool:
    """Whether it dates an event of the row's own, or is a duration, and so is no clock."""
    name, ordered = str(time.name), _is_followed(time)
    if _EVENT_NAME.search(name):
        return not ordered
    # A table of survival times is often sorted by them.
    unplaced = not ordered or outcome.nunique() == 2
    return bool(_DURATION_NAME.fullmatch(name)) and unplaced and _is_like_a_duration(time)


def restates_a_signal(time: pd.Series, signals: pd.DataFrame) -> bool:
    """As a car's year does its age, in a table whose rows do not follow the years."""
    if _is_followed(time.dropna()):
        return False
    others = signals[:_HEAD].select_dtypes(float).drop(columns=time.name, errors="ignore")
    with np.errstate(divide="ignore", invalid="ignore"):  # a column may be constant here
        return bool((others.corrwith(time[:_HEAD]).abs() > _SAME).any())


def _is_followed(time: pd.Series) -> bool:
    steps = np.diff(time)
    return bool(max(np.sum(steps > 0), np.sum(steps < 0)) >= _MOSTLY * np.count_nonzero(steps))


def _is_like_a_duration(time: pd.Series) -> bool:
    """A clock's readings are spread about evenly over their span, and seldom begin near 0."""
    low, high = time.min(), time.max()
    if time.nunique() < _MANY_VALUES or not 0 <= 2 * low < high < _LONGEST_DURATION:
        return False
    shares = (np.sort(time) - low) / (high - low)
    return bool(np.abs(shares - np.linspace(0, 1, len(shares))).max() > _UNEVEN)


def is_cut_from(labels: pd.Series, outcome: pd.Series) -> bool:
    """Whether the labels are bands of the outcome."""
    if outcome.dtype == "category":
        return False
    ranges = outcome.groupby(labels, observed=True).agg(["min", "max"]).sort_values("min")
    apart = ranges["max"].to_numpy()[:-1] <= ranges["min"].to_numpy()[1:]
    return bool(apart.all() and (ranges["min"] < ranges["max"]).any())


def numbers_settings(labels: pd.Series, variables: pd.DataFrame) -> bool:
    """Whether the labels stand for an experiment's settings, such as the eight of a 2 x 2 x 2.

    They are named so, or are the cells in which some `variables` cross. Those are no sample.
    """
    if _SETTING_NAME.fullmatch(str(labels.name)):
        return True
    count, head = len(labels.cat.categories), variables[:_HEAD]
    if count > _MOST_SETTINGS:
        return False
    by_label = head.groupby(labels[:_HEAD], observed=True)
    settings, crossed, cells = by_label.first(), list[str](), 1
    for name in head.columns[by_label.nunique().max() == 1]:
        levels = settings[name].nunique()
        if levels < count and len(settings[[*crossed, name]].drop_duplicates()) == cells * levels:
            crossed, cells = [*crossed, name], cells * levels
    return cells == count
