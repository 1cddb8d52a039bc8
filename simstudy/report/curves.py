"""Which figures of measures a report draws: one along n, and one along each swept setting."""

from simstudy.core.wording import listed
from simstudy.report.document import Document
from simstudy.report.glossary import title_of
from simstudy.report.measure_figure import measure_figure
from simstudy.report.points import Point
from simstudy.report.roles import plot_roles
from simstudy.report.view import View

_MOST_PANELS = 24
_MOST_LINES = 39
_MOST_SETTINGS = 3
_FEW_PANELS = 6  # with more, a figure along a setting shows one n


def add_power(document: Document, view: View, n: int) -> None:
    view = view.only(lambda point: point.known)
    links = view.only(lambda point: point.row["reading"] != "size")
    _add_all(document, "power", links, _sweeps(view, links), n, "Rejection rate", "alpha or 80%")


def add_sizes(document: Document, view: View, n: int) -> None:
    nulls = view.only(lambda point: point.known and point.row["reading"] == "size")
    for setting, swept in _sweeps(nulls, nulls).items():
        _add(document, "size", _at_few_sizes(swept, setting, n), setting, "Size", "alpha")


def add_estimates(document: Document, view: View, n: int) -> None:
    first, *others = (title_of(group[0].measure) for group in view.groups(["measure"]))
    what = listed([first, *(name.lower() if name.istitle() else name for name in others)])
    ideal = "no bias, or the interval's level"
    _add_all(document, "estimates", view, _sweeps(view, view), n, what, ideal)


def _add_all(
    document: Document, name: str, view: View, sweeps: dict[str, View], n: int, *words: str
) -> None:
    """With a single n, whatever no setting's figure has is shown as a list."""
    if view.is_swept("n"):
        _add(document, name, view, "n", *words)
    for setting, swept in sweeps.items():
        _add(document, name, _at_few_sizes(swept, setting, n), setting, *words)
    drawn = {point for swept in sweeps.values() for point in swept.points}
    left = view.only(lambda point: point not in drawn)
    if not view.is_swept("n") and len(left.points) > left.count(["measure"]):
        _add(document, name, left, None, *words)


def _sweeps(view: View, shown: View) -> dict[str, View]:
    """The numeric settings that deserve an axis, each with the scenarios that sweep it.

    Those are the one with most values, and others with more than two. An effect's curve starts at
    none, which `view` has.
    """
    named = {name for p in shown.points for record in p.records.values() for name in record.own}
    found = []
    for setting in filter(named.__contains__, shown.settings):
        if (own := _sweeping(shown, setting)).is_numeric(setting):
            if any(_is_effect(point, setting) for point in own.points):
                own = _sweeping(view, setting)
            found.append((own.count([setting]), setting, own))
    found.sort(key=lambda entry: -entry[0])
    chosen = [entry for place, entry in enumerate(found) if place == 0 or entry[0] > 2]
    return {setting: own for _, setting, own in chosen[:_MOST_SETTINGS]}


def _sweeping(view: View, setting: str) -> View:
    cases = view.groups(["scenario"], [setting])
    swept = [case for case in cases if len({p.levels.get(setting) for p in case} - {None}) > 1]
    return view.only({point for case in swept for point in case}.__contains__)


def _is_effect(point: Point, setting: str) -> bool:
    keys = point.records["scenario"].keys
    return "effect" in keys and keys.get(setting) == keys["effect"]


def _at_few_sizes(view: View, setting: str, n: int) -> View:
    roles = plot_roles(view, setting)
    at_n = view.only(lambda point: point.levels["n"] == n)
    few = view.count(roles.panels, roles.placed) <= _FEW_PANELS
    return view if few or not at_n.points else at_n


def _add(document: Document, name: str, view: View, x: str | None, what: str, dashed: str) -> None:
    roles = plot_roles(view, x)
    cases = [factor for factor in roles.panels if factor != "measure"]
    shown = view.thinned(cases, roles.placed, _MOST_PANELS // view.count(["measure"]))
    shown = shown.thinned([roles.x] if roles.sideways else roles.lines, roles.placed, _MOST_LINES)
    along = "sample size" if x == "n" else roles.x
    caption = f"{what} by {along}, with 95% Monte Carlo intervals. Any dashed line marks {dashed}."
    if len(shown.points) < len(view.points):
        caption += " Not all fit, so an even selection is shown; summary.csv has the rest."
    document.figure(f"{name}-by-{roles.x}", measure_figure(shown, roles), caption)
