"""Errors whose message is written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message gives the cause and the mend; commands exit with status 2.

    Examples
    --------
    >>> import simstudy
    >>> try:
    ...     simstudy.Study("lineer", "gcm", n=100)
    ... except simstudy.InputError as error:
    ...     print(error)
    Unknown scenario 'lineer'. Did you mean 'linear'?
    """


class RunError(RuntimeError):
    """The input was fine but the run could not finish; commands exit with status 1.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study("null", lambda x, y, z, rng: 1 / 0, n=50, replicates=10**8)
    >>> try:
    ...     simstudy.run(study, workers=0)
    ... except simstudy.RunError as error:
    ...     print(error)
    Every trial replicate failed, so the study was stopped. ...
    """


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, pointing at the nearest valid one."""
    by_case = {option.casefold(): option for option in valid}
    nearest = get_close_matches(str(name).casefold(), by_case, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"Unknown {what} {name!r}. Did you mean {by_case[nearest[0]]!r}?")
    options = list(by_case.values())
    if not options:
        return InputError(f"Unknown {what} {name!r}. Remove it.")
    listed = ", ".join(options[:20]) + (", ..." if len(options) > 20 else "")
    return InputError(f"Unknown {what} {name!r}. Use one of: {listed}.")
