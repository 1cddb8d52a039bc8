"""A recommendation in plain sentences."""

from typing import Any

from simstudy.core.wording import duration, listed, percent

_FEWEST_REPLICATES = 20  # with fewer, even a test of several times its size may pass as sound


def answer(choice: Any) -> list[str]:
    """The method to use, and those that cannot be told from it."""
    return [_leader(choice), *_rivals(choice)]


def advice(choice: Any) -> list[str]:
    """The answer, then what qualifies it."""
    lines = [*answer(choice), *_cover(choice)]
    lines += [f"{name} is excluded because {why}." for name, why in choice.excluded.items()]
    if choice.coarse:
        lines.append(
            f"With so few permutations, {listed(choice.coarse)} cannot pass a correction over all "
            "signals, and so can find nothing on this footing."
        )
    if choice.unchecked:
        lines.append(
            f"Size is unchecked on {listed(choice.unchecked)}: add a null like it to the study."
        )
    return lines


def _too_few(choice: Any) -> bool:
    return choice.ranking[0].replicates < _FEWEST_REPLICATES


def _leader(choice: Any) -> str:
    if not choice.ranking:
        return f"At n = {choice.n:,}, no method can be recommended."
    leader = choice.ranking[0]
    power = leader.worst_text
    if _too_few(choice):
        return (
            f"At n = {choice.n:,}, the replicates are too few to tell which method to use. With "
            f"only {leader.replicates}, {leader.method} leads at a worst-case power of {power}."
        )
    cost = f", at {duration(leader.cpu_ms / 1000)} a data set" if leader.cpu_ms > 0 else ""
    if not choice.best:
        broadest = max(choice.ranking, key=lambda entry: entry.mean_power)
        return (
            f"At n = {choice.n:,}, no method can be recommended for every link: the best "
            f"worst-case power is {power}. {broadest.method} has the most power on average, "
            f"{percent(broadest.mean_power, 0)}."
        )
    return (
        f"At n = {choice.n:,}, the recommended method is {leader.method}. After correcting for the "
        f"number of signals, its worst-case power is {power}, on {leader.worst_link}{cost}."
    )


def _rivals(choice: Any) -> list[str]:
    if not choice.best:
        return []
    leader, lines = choice.ranking[0].method, []
    if tied := [entry.method for entry in choice.ranking if entry.standing == "tied"]:
        lines.append(f"{listed([leader, *tied])} tie, so cost or convenience can decide.")
    if unsure := [entry.method for entry in choice.ranking if entry.standing.startswith("too few")]:
        lines.append(f"The replicates are too few to tell {leader} from {listed(unsure)}.")
    return lines


def _cover(choice: Any) -> list[str]:
    if not choice.ranking or _too_few(choice):
        return []
    which = "the other links" if choice.uncovered else "every link"
    lines = []
    if choice.uncovered:
        lines.append(f"No method covers {listed(choice.uncovered)} with 80% power at this n.")
    if len(choice.cover) == 1:
        lines.append(f"{choice.cover[0]} alone covers {which} with at least 80% power.")
    elif choice.cover:
        lines.append(
            f"The smallest set that covers {which} with at least 80% power is "
            f"{listed(choice.cover)}, each run at alpha / {len(choice.cover)}."
        )
    return lines
