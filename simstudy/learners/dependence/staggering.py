"""The periods of a crossover or a stepped wedge whose table has dates and no column for them."""

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.groups import group_means

_MOST_CUTS, _FEWEST_SWITCHES, _ROWS_PER_UNIT = 16, 3, 4
_LEAST_LEFT = 0.2  # the share of a signal's variance that its periods must leave


def periods_between_switches(signal: Floats, units: Floats, times: Floats) -> Floats | None:
    """Each row's period, if units switch a yes/no signal once, and rows have dates of their own.

    Any of the three may have gaps. Units that switch both ways are a crossover, whose periods are
    before and after. Otherwise they are a wedge, whose periods end where some unit switches.
    """
    known = np.flatnonzero(~np.isnan(signal + units + times))
    order = known[np.lexsort((times[known], units[known]))]
    inside = np.diff(units[order]) == 0
    changes = inside & (np.diff(signal[order]) != 0)
    switches, later = order[1:][changes], np.diff(times[order])[changes] > 0
    if not (later.all() and _FEWEST_SWITCHES <= len(np.unique(units[switches])) == len(switches)):
        return None
    if np.ptp(signal[switches]):
        own = switches[np.searchsorted(units[switches], units).clip(max=len(switches) - 1)]
        periods = 1 * ((units[own] == units) & (times >= times[own]))
    elif len(order) >= _ROWS_PER_UNIT * np.count_nonzero(~inside):
        cuts = np.unique(times[switches])
        places = np.linspace(0, len(cuts) - 1, min(len(cuts), _MOST_CUTS)).round().astype(int)
        periods = np.searchsorted(cuts[places], times, side="right")
    else:
        return None
    codes = np.unique(periods[known], return_inverse=True)[1]
    left = signal[known] - group_means(signal[known], codes)
    kept = left.var() >= _LEAST_LEFT * signal[known].var()
    return np.where(np.isnan(times), np.nan, periods) if kept else None
