"""Print users' text without letting a terminal obey it."""

import sys

_CONTROL_CHARACTERS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], " ")


def plain(text: object) -> str:
    return str(text).translate(_CONTROL_CHARACTERS)


def note(text: str) -> None:
    """Notes go to stderr, since stdout is for results."""
    print(plain(text), file=sys.stderr)
